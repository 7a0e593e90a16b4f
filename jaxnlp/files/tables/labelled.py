"""Texts with their labels, from a table of any format."""

import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.columns import choose_columns
from jaxnlp.files.tables.formats import open_table
from jaxnlp.files.tables.options import LabelOptions
from jaxnlp.files.tables.table import cell_text


class LabelledTexts(NamedTuple):
    texts: list[str]
    labels: list[Any]  # a string for each text, or a list of strings for each


def read_labelled(path: PathLike, options: LabelOptions | None = None) -> LabelledTexts:
    """Reads a table, a folder of a folder for each label, or `-` for standard input.

    Labels are strings, as written but for the spaces around them. If any text has a list of
    labels, every text gets a list.
    """
    options = options or LabelOptions()
    texts: list[str] = []
    labels: list[Any] = []
    skipped = []
    with open_table(path, options, labelled=True) as table:
        text_column, label_column = choose_columns(table, options.text_column, options.label_column)
        for row in table.rows():
            text = cell_text(row.cells.get(text_column))
            label = _label(row.cells.get(label_column), options.label_separator)
            if row.fault is None and text is not None and label is not None:
                texts.append(text)
                labels.append(label)
            elif options.skip_bad_rows:
                skipped.append(row.number)
            else:
                missing = (
                    f"text in {text_column!r}" if text is None else f"label in {label_column!r}"
                )
                raise FileError(
                    f"{table.place(row)}: {row.fault or f'no {missing}'}. "
                    "Correct it, or pass --skip-bad-rows"
                )
    if skipped:
        notify(
            f"{table.name}: skipped {len(skipped):,} bad rows, at {table.unit} {some_of(skipped)}"
        )
    if not texts:
        raise FileError(f"{table.name} has no rows of data")
    if empty := sum(not text or text.isspace() for text in texts):
        notify(f"{table.name}: {empty:,} of the {len(texts):,} texts are empty")
    if any(isinstance(label, list) for label in labels):
        labels = [label if isinstance(label, list) else [label] for label in labels]
    return LabelledTexts(texts, labels if options.keep_label_case else _merge_case(labels))


def _label(cell: Any, separator: str | None) -> str | list[str] | None:
    """None for a label that is missing. An empty list is a text to which no label applies."""
    if separator and not isinstance(cell, list | dict):
        cell = [part for part in (cell_text(cell) or "").split(separator) if part.strip()]
    if isinstance(cell, list):
        names = [_tidy(cell_text(part) or "") for part in cell]
        return names if all(names) else None
    return _tidy(cell_text(cell) or "") or None


@lru_cache(maxsize=1 << 14)
def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label).replace("\xa0", " ").strip(" \t\r\n\0\u200b\ufeff")


def _merge_case(labels: list[Any]) -> list[Any]:
    """Writes labels that differ only in letter case in their commonest way, and says so."""
    is_nested = isinstance(labels[0], list)
    counts = Counter([name for names in labels for name in names] if is_nested else labels)
    commonest: dict[str, str] = {}
    for name, _ in counts.most_common():
        commonest.setdefault(name.casefold(), name)
    changed = {n: commonest[n.casefold()] for n in counts if commonest[n.casefold()] != n}
    if not changed:
        return labels
    notify(
        f"read the labels {some_of(changed)} as {some_of(changed.values())} in "
        f"{sum(counts[name] for name in changed):,} rows; --keep-label-case keeps them apart"
    )
    if is_nested:
        return [[changed.get(name, name) for name in names] for names in labels]
    return [changed.get(name, name) for name in labels]
