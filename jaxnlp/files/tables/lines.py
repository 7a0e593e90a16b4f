"""Files with an example on each line: plain, in fastText's format, or with the label first."""

import re
from collections.abc import Iterator

from jaxnlp.files.streams import InputFile
from jaxnlp.files.tables.names import LABEL_NAMES, TEXT_NAMES, fold
from jaxnlp.files.tables.table import Row, Table

# A comma between two labels belongs to neither.
FASTTEXT_LABEL = re.compile(r"(?<![^\s,;])__label__(\S*?)(?:[,;](?=__label__)|[,;]?(?!\S))")


def read_lines(source: InputFile) -> Table:
    """Returns a table with a text for each line, blank ones too."""

    def rows() -> Iterator[Row]:
        for number, line in enumerate(source.lines(), start=1):
            yield Row(number, {"text": line.rstrip("\r\n")})

    return Table(source.name, ["text"], rows)


def read_fasttext(source: InputFile) -> Table:
    """Returns a table of lines in which each label is marked by `__label__`."""

    def rows() -> Iterator[Row]:
        for number, line in enumerate(source.lines(), start=1):
            labels = FASTTEXT_LABEL.findall(line)
            label = labels if len(labels) > 1 else labels[0] if labels else None
            cells = {"text": FASTTEXT_LABEL.sub("", line).strip(), "label": label}
            yield Row(number, cells, filler="blank" if line.isspace() else None)

    return Table(source.name, ["text", "label"], rows)


def read_label_first(source: InputFile, header: bool | None) -> Table:
    """Returns a table of lines that each hold a label, white space and a text."""

    def rows() -> Iterator[Row]:
        for number, line in enumerate(source.lines(), start=1):
            cells = dict(zip(["label", "text"], line.strip().split(maxsplit=1), strict=False))
            if number > 1 or not (_names_columns(cells) if header is None else header):
                yield Row(number, cells, filler=None if cells else "blank")

    return Table(source.name, ["label", "text"], rows, separator=" ")


def _names_columns(cells: dict[str, str]) -> bool:
    return fold(cells.get("label", "")) in LABEL_NAMES and fold(cells.get("text", "")) in TEXT_NAMES
