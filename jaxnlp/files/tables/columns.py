"""Telling which columns hold the texts and which the labels.

In order, the evidence is the user's choice, the columns that a model was trained on, a usual
name, and being the only column left that could serve. Without any, the error lists the columns.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import Any

from jaxnlp.errors import FileError, notify, option, some_of
from jaxnlp.files.tables.names import (
    ID_NAME,
    LABEL_NAMES,
    TEXT_NAMES,
    UNNAMED,
    are_flags,
    are_numbers,
    fold,
    prediction_columns,
)
from jaxnlp.files.tables.options import Reading, TableOptions
from jaxnlp.files.tables.table import Table, value_at


def find_column(table: Table, chosen: str) -> str:
    """Returns the column that a user named by its name, its number from 1 or a dotted path."""
    if chosen in table.columns:
        return chosen
    matches = [name for name in table.columns if fold(name) == fold(chosen)]
    if len(matches) == 1:
        return matches[0]
    if chosen.isdecimal() and 0 < int(chosen) <= len(table.columns):
        return table.columns[int(chosen) - 1]
    if any(value_at(row.cells, chosen) is not None for row in table.head):
        return chosen
    raise FileError(f"{table.name} has no column {chosen!r}; {_listing(table)}")


def choose_text_columns(table: Table, options: TableOptions, earlier: Reading) -> list[str]:
    """Returns the columns of texts, in a table that need not have labels."""
    texts = [find_column(table, name) for name in options.text_columns]
    if texts := texts or _as_before(table, earlier.text_columns, earlier):
        return texts
    if not (texts := _by_name(table, "text", taken=())):
        texts = [name for name in _candidates(table, ()) if fold(name) not in LABEL_NAMES]
        if len(table.columns) > 1:
            texts = [name for name in texts if not are_numbers(table.sample(name))]
        if len(texts) != 1:
            raise _unclear(table, "text")
        if len(table.columns) > 1:
            notify(f"{table.name}: taking the texts from {texts[0]!r}")
    _compare(table, "text", texts, earlier.text_columns, earlier)
    return texts


def choose_columns(
    table: Table, options: TableOptions, earlier: Reading
) -> tuple[list[str], list[str]]:
    """Returns the columns of texts and the columns of labels."""
    texts = [find_column(table, name) for name in options.text_columns]
    labels = [find_column(table, name) for name in options.label_columns]
    if both := set(texts) & set(labels):
        raise FileError(f"{table.name}: {some_of(both)} cannot hold both the texts and the labels")
    if len(table.columns) == 1 and len(_paths(table)) <= 1:
        raise _lacks_labels(table)
    texts = texts or _as_before(table, earlier.text_columns, earlier, taken=labels)
    labels = labels or _as_before(table, earlier.label_columns, earlier, taken=texts)
    new_texts, new_labels = not texts, not labels
    texts = texts or _by_name(table, "text", taken=labels)
    labels = labels or _by_name(table, "label", taken=texts)
    if not (texts and labels):
        texts, labels = _by_elimination(table, texts, labels)
        notify(
            f"{table.name}: taking the texts from {some_of(texts)} and the labels from "
            f"{some_of(labels)}"
        )
    if new_texts:
        _compare(table, "text", texts, earlier.text_columns, earlier)
    if new_labels:
        _compare(table, "label", labels, earlier.label_columns, earlier)
    return texts, labels


def _as_before(
    table: Table, wanted: list[str], earlier: Reading, taken: Collection[str] = ()
) -> list[str]:
    """Returns the table's columns of the earlier names, if it has them all."""
    if earlier.header is False:
        # A column's number means the same only in a table of the same shape.
        has_texts = not any(are_numbers(table.sample(name)) for name in earlier.text_columns)
        if table.columns != earlier.columns or not has_texts:
            return []
    names = {fold(name): name for name in table.columns if name not in wanted}
    found = [names.get(fold(name), name) for name in wanted]
    unusable = {*taken, *prediction_columns(table.columns)}
    are_there = all(name in table.columns or table.sample(name) for name in found)
    return found if are_there and unusable.isdisjoint(found) else []


def _compare(
    table: Table, role: str, found: list[str], wanted: list[str], earlier: Reading
) -> None:
    """Reports a choice that is not the earlier one, and refuses a column passed over then."""
    if not (wanted and table.header and earlier.header):
        return
    lack = f"{table.name}: cannot take the {role}s from {some_of(wanted)} as before"
    if fold(found[0]) in map(fold, earlier.columns):
        raise FileError(f"{lack}; {_listing(table)}. Choose one with {option(f'{role}_column')}")
    notify(f"{lack}; taking them from {found[0]!r}")


def _by_name(table: Table, role: str, taken: Collection[str]) -> list[str]:
    """Returns the one column that has a usual name for its role, or none."""
    usual = TEXT_NAMES if role == "text" else LABEL_NAMES
    # A repeated name was given a number when the header was read.
    names = {name: re.sub(r" \(\d+\)$", "", fold(name)) for name in _candidates(table, taken)}
    matches = [name for name in names if names[name] in usual]
    if len(matches) <= 1:
        return matches
    plain = [name for name in matches if names[name] == "text"]
    if len(plain) != 1:
        raise _unclear(table, role)
    matches.remove(plain[0])
    notify(f"{table.name}: taking the texts from {plain[0]!r}, not from {some_of(matches)}")
    return plain


def _by_elimination(
    table: Table, texts: list[str], labels: list[str]
) -> tuple[list[str], list[str]]:
    """Gives the columns that are left to the roles that are open, if only one way fits."""
    left = _candidates(table, [*texts, *labels])
    if not texts and not labels and len(left) == 2:
        for one, other in (left, left[::-1]):
            if _are_labels_of(table.sample(one), table.sample(other)):
                return [other], [one]
    elif labels:
        left = [name for name in left if not are_numbers(table.sample(name))]
        if len(left) == 1:
            return left, labels
    elif texts and len(left) == 1:
        values = table.sample(left[0])
        if len(values) < 20 or len(set(values)) < 0.9 * len(values):  # labels repeat
            return texts, left
    flags = [name for name in left if are_flags(table.sample(name))]
    raise _unclear(table, "label" if texts or (len(flags) > 1 and not labels) else "text", flags)


def _are_labels_of(labels: Sequence[str], texts: Sequence[str]) -> bool:
    """Returns whether one column is both more repetitive and shorter than another."""
    if not 0 < len(set(labels)) < len(set(texts)) or are_numbers(texts):
        return False
    return fmean(map(len, labels)) < fmean(map(len, texts))


def _candidates(table: Table, taken: Collection[str]) -> list[str]:
    """Returns the columns that are not taken, ids, predictions or, beside named ones, unnamed."""
    names = [name for name in _paths(table) if not ID_NAME.fullmatch(fold(name))]
    names = [name for name in names if not UNNAMED.fullmatch(name)] or names
    unusable = {*taken, *prediction_columns(names)}
    return [name for name in names if name not in unusable]


def _paths(table: Table) -> list[str]:
    """Returns the columns, with the dotted paths into those that hold objects in their place."""

    def leaves(path: str, value: Any) -> Iterator[str]:
        if isinstance(value, dict) and path.count(".") < 10:
            for key, inner in value.items():
                yield from leaves(f"{path}.{key}", inner)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield from leaves(f"{path}.0", value[0])
        else:
            yield path

    def first_value(name: str) -> Any:
        return next(filter(None, (row.cells.get(name) for row in table.head)), None)

    return [path for name in table.columns for path in leaves(name, first_value(name))]


def _listing(table: Table) -> str:
    listing = f"its columns are {some_of(_paths(table), 30)}"
    if table.header is False and table.head:
        return f"{listing}, beginning with {some_of(table.head[0].cells.values(), 30)}"
    return listing


def _unclear(table: Table, role: str, flags: Sequence[str] = ()) -> FileError:
    message = (
        f"{table.name}: cannot tell which column holds the {role}s; {_listing(table)}. "
        f"Choose one with {option(f'{role}_column')}"
    )
    if role == "label" and len(flags) > 1:
        message += f", or if each column of 0 and 1 is a label, {option('label_column', flags)}"
    if role == "label" and (predictions := prediction_columns(table.columns)):
        message += f". {predictions[0]!r} seems to hold a model's predictions"
    return FileError(message)


def _lacks_labels(table: Table) -> FileError:
    starts = [text.split()[0] for text in table.sample(table.columns[0])]
    advice = "save the examples as a CSV file with a column of texts and a column of labels"
    if table.separator and len(set(starts)) < len(starts):
        advice = f"if each line starts with its label, pass {option('separator', ' ')}; or {advice}"
    return FileError(f"{table.name} has only one column, so it holds no labels; {advice}")
