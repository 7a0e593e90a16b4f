"""From the cells of a table's label columns to labels: one for each text, or a list for each."""

import re
import unicodedata
from ast import literal_eval
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

from jaxnlp.errors import FileError, notify, option, some_of
from jaxnlp.files.tables.names import NO, YES, fold
from jaxnlp.files.tables.table import cell_text

# One label, a tuple of any number, "" for a blank cell, or None for a cell that holds no labels.
Cell: TypeAlias = str | tuple[str, ...] | None

_QUOTED = r"""u?'(?:[^'\\]|\\.)*'|u?"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"{_QUOTED}|-?[\d.]+(?=[\s\d.-]*(?:,|$))|[^,\s][^,]*")
_BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(.*\)", re.DOTALL)
# As Python, NumPy, JSON and PostgreSQL write lists. A label such as "[deleted]" is none.
_CLEARLY_A_LIST = re.compile(
    r"""[\[({]\s*u?['"].*[\])}]|[\[{][^,]*,.*[\]}]|\[[-\d\s.]*\]""", re.DOTALL
)


def label_cell(value: Any) -> Cell:
    """Returns the labels in a value of any type, as text that is not yet tidied."""
    if isinstance(value, list):
        names = tuple(cell_text(part) or "" for part in value)
        return names if all(map(_tidy, names)) else None
    return None if isinstance(value, dict | bytes) else cell_text(value) or ""


def label_cells(values: dict[str, Any], are_flags: bool) -> Cell:
    """Returns the labels of a row that has several label columns, given its values by column."""
    names: list[str] = []
    for column, value in values.items():
        cell = label_cell(value)
        if cell is None or (are_flags and fold(str(cell)) not in YES | NO):
            return None
        if not are_flags:
            names += [cell] if isinstance(cell, str) else cell
        elif fold(str(cell)) in YES:
            names.append(column)
    return tuple(names)


def interpret(cells: Collection[Cell], separator: str | None, source: str) -> dict[Cell, Cell]:
    """Returns the tidied labels that each distinct cell stands for.

    Args:
        cells: The distinct cells of a table.
        separator: Splits a cell. None reads lists in brackets, and "" keeps every cell whole.
        source: The table's name, for messages.
    """
    texts = {cell: _tidy(cell) for cell in cells if isinstance(cell, str)}
    has_lists = separator != "" and any(map(_CLEARLY_A_LIST.fullmatch, texts.values()))

    def labels(cell: Cell) -> Cell:
        if isinstance(cell, str):
            cell = texts[cell]
            if has_lists and _BRACKETED.fullmatch(cell):
                cell = _parse_list(cell)
            elif separator:
                cell = tuple(cell.split(separator))
        return tuple(filter(None, map(_tidy, cell))) if isinstance(cell, tuple) else cell

    meanings = {cell: labels(cell) for cell in cells}
    if separator is None:
        _refuse_joined({each for each in meanings.values() if isinstance(each, str)}, source)
    _refuse_vectors([each for each in meanings.values() if isinstance(each, tuple)], source)
    return meanings


@lru_cache(maxsize=1 << 14)
def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label).replace("\xa0", " ").strip(" \t\r\n\0\u200b\ufeff")


def _parse_list(text: str) -> Cell:
    """Returns the items between two brackets, or None if they are not plain values."""
    items = _ITEM.findall(text[1:-1])
    if any(item.startswith(("[", "{", "(", ":")) for item in items):
        return None
    return tuple(map(_unquote, items))


def _unquote(item: str) -> str:
    if re.fullmatch(_QUOTED, item):
        with suppress(SyntaxError, ValueError):
            return str(literal_eval(item))
    return item


def _refuse_joined(labels: Collection[str], source: str) -> None:
    """Raises if many labels with some character in them are other labels, joined by it."""
    characters = set().union(*labels)
    for separator in filter(characters.__contains__, "|;,#+/&\n "):
        split = {label: list(filter(None, map(_tidy, label.split(separator)))) for label in labels}
        joined = {label: parts for label, parts in split.items() if len(parts) > 1}
        # A phrase shares words with others by chance, so there each part must be a label itself.
        leading = labels if separator == " " else {parts[0] for parts in split.values() if parts}
        uses = Counter(part for parts in split.values() for part in set(parts))
        combined = [
            label
            for label, (first, second, *_) in joined.items()
            if first != second and uses[first] > 1 and first in leading and second in leading
        ]
        if combined and 3 * len(combined) >= len(joined):
            raise FileError(
                f"{source}: cells such as {some_of(sorted(combined)[:2])} seem to hold several "
                f"labels. Pass {option('label_separator', separator)} to split them, or "
                f"{option('label_separator', '')} to keep them whole"
            )


def _refuse_vectors(lists: Sequence[tuple[str, ...]], source: str) -> None:
    """Raises for lists such as [0, 1, 0], which would be read as the labels 0 and 1."""
    are_bits = {name for names in lists for name in names} <= {"0", "1", "0.0", "1.0"}
    if lists and are_bits and len(set(map(len, lists))) == 1 and len(lists[0]) > 1:
        raise FileError(
            f"{source}: the labels are vectors of 0 and 1, which name no label; save each place "
            "in a column of its own, or list the labels that apply"
        )


def report_lookalikes(labels: Collection[Cell]) -> None:
    """Notes labels that are another but for a full stop or the width of their letters."""
    names = {name for each in labels for name in ([each] if isinstance(each, str) else each or ())}
    plain = {name: unicodedata.normalize("NFKC", name).rstrip(".") for name in sorted(names)}
    if alike := {name: other for name, other in plain.items() if name != other and other in names}:
        notify(f"keeping the labels {some_of(alike)} apart from {some_of(alike.values())}")


def merge_case(labels: list[Any]) -> list[Any]:
    """Returns the labels, with those that differ only in case spelled in their commonest way."""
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
        f"{sum(counts[name] for name in changed):,} rows; {option('keep_label_case', True)} keeps "
        "them apart"
    )
    if is_nested:
        return [[changed.get(name, name) for name in names] for names in labels]
    return [changed.get(name, name) for name in labels]
