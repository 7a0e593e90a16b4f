"""Telling which column holds the texts and which the labels."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from statistics import fmean

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.tables.table import HEAD_ROWS, Table, cell_text


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# The first of each is preferred to the others. Accents and letter case do not count.
TEXT_NAMES = _words(
    "text texts sentence review reviews comment comments message content body document tweet "
    "utterance question query description feedback texto textos frase comentario comentarios "
    "mensaje resena opinion descripcion texte commentaire testo tekst kommentar текст 文本"
)
LABEL_NAMES = _words(
    "label labels class category categories target sentiment intent topic topics tag tags "
    "etiqueta etiquetas clase categoria sentimiento tema classe categorie etiquette etichetta "
    "kategorie klasse метка категория 标签"
)
_ID_NAME = re.compile(
    r"(.*[\W_])?(id|idx|index|no|nr|num|row|uuid)|#|n|n[o°]"
    r"|unnamed: \d+|__index_level_\d+__"  # pandas' index, in CSV and in Parquet
)
_UNNAMED = re.compile(r"column \d+")


def fold(name: str) -> str:
    parts = unicodedata.normalize("NFKD", name.strip().casefold())
    return "".join(part for part in parts if not unicodedata.combining(part))


def names_for(chosen: str | None, usual: Sequence[str]) -> Sequence[str]:
    """The header cells, folded, by which a column may be recognised."""
    return usual if chosen is None or str(chosen).isdigit() else (fold(chosen), *usual)


def choose_text_column(table: Table, chosen: str | None) -> str:
    """The column of texts, in a table that need not have labels."""
    found = _by_name(table, chosen, TEXT_NAMES, "text")
    others = [name for name in _informative(table) if fold(name) not in LABEL_NAMES]
    if found is None and len(others) != 1:
        raise _unclear(table, "text")
    return others[0] if found is None else found


def choose_columns(table: Table, text: str | None, label: str | None) -> tuple[str, str]:
    """The columns of texts and of labels: as chosen, by their names, or as all that is left."""
    if label is not None:
        label = _by_name(table, label, (), "label")
    text = _by_name(table, text, TEXT_NAMES, "text", taken=label)
    if label is None:
        label = _by_name(table, None, LABEL_NAMES, "label", taken=text)
    if text is not None and label is not None:
        return text, label
    others = [name for name in _informative(table) if name not in (text, label)]
    if text is None and label is None and len(others) == 2:
        head = [row.cells for row in islice(table.rows(), HEAD_ROWS)]
        values = [[cell_text(cells.get(name)) or "" for cells in head] for name in others]
        if (which := label_like(*values)) is not None:
            label = others.pop(which)
    if len(others) != 1 or (text is None and label is None):
        raise _unclear(table, "text" if text is None else "label")
    text, label = others[0] if text is None else text, others[0] if label is None else label
    notify(f"{table.name}: taking the texts from {text!r} and the labels from {label!r}")
    return text, label


def label_like(first: Sequence[str], second: Sequence[str]) -> int | None:
    """Which of two columns looks like labels: shorter than the other, and more repetitive."""
    for which, (labels, texts) in enumerate([(first, second), (second, first)]):
        if len(set(labels)) < len(set(texts)) and fmean(map(len, labels)) < fmean(map(len, texts)):
            return which
    return None


def _informative(table: Table) -> list[str]:
    """The columns that are neither ids nor, beside named ones, unnamed."""
    names = [name for name in table.columns if not _ID_NAME.fullmatch(fold(name))]
    return [name for name in names if not _UNNAMED.fullmatch(name)] or names


def _by_name(
    table: Table, chosen: str | None, usual: Sequence[str], role: str, taken: str | None = None
) -> str | None:
    columns = [name for name in table.columns if name != taken]
    if chosen is not None:
        chosen = str(chosen)
        matches = [chosen] if chosen in columns else [c for c in columns if fold(c) == fold(chosen)]
        if not matches and chosen.isdecimal() and int(chosen) > 0:
            matches = [name for name in table.columns[int(chosen) - 1 :][:1] if name != taken]
        if len(matches) != 1:
            raise FileError(
                f"{table.name} has no column {chosen!r} to take the {role}s from; its columns "
                f"are {some_of(table.columns, 30)}"
            )
        return matches[0]
    for wanted in (usual[:1], usual):
        matches = [name for name in columns if re.sub(r" \(\d+\)$", "", fold(name)) in wanted]
        if len(matches) > 1:
            raise _unclear(table, role)
        if matches:
            return matches[0]
    return None


def _unclear(table: Table, role: str) -> FileError:
    return FileError(
        f"{table.name}: cannot tell which column holds the {role}s; its columns are "
        f"{some_of(table.columns, 30)}. Choose one with --{role}-column"
    )
