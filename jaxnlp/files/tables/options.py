"""How to read a file, where the file itself does not make that plain."""

from dataclasses import dataclass
from typing import Literal, get_args

from jaxnlp.errors import JaxnlpError, require_choice

Format = Literal["csv", "tsv", "json", "excel", "parquet", "fasttext", "lines"]


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to find the texts in a file.

    Attributes:
        text_column: The name of the column of texts, or its number from 1.
        encoding: Such as utf-8 or cp1252; detected by default.
        format: Told from the file's name and start by default.
        separator: The character between columns; detected by default.
        header: Whether a row names the columns; detected by default.
        quotes: Whether a quotation mark can enclose a field; detected by default.
        sheet: The name of a workbook's sheet.
    """

    text_column: str | None = None
    encoding: str | None = None
    format: Format | None = None
    separator: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.format is not None:
            require_choice("format", self.format, get_args(Format))
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n '):
            raise JaxnlpError(f"the separator must be one character, not {self.separator!r}")


@dataclass(frozen=True, kw_only=True)
class LabelOptions(TableOptions):
    """How to find the texts and their labels in a file.

    Attributes:
        label_column: The name of the column of labels, or its number from 1.
        label_separator: Splits a cell into several labels, such as "|".
        keep_label_case: Treat labels that differ only in letter case as different.
        skip_bad_rows: Skip and count rows that are malformed or lack a text or a label.
    """

    label_column: str | None = None
    label_separator: str | None = None
    keep_label_case: bool = False
    skip_bad_rows: bool = False
