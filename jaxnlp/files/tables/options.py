"""How to read a table: what the user says, and what a model remembers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from jaxnlp.errors import JaxnlpError, require_choice

Format = Literal["csv", "tsv", "json", "excel", "parquet", "fasttext", "lines"]


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """How to find the rows and columns in a file, where the file itself does not make that plain.

    Attributes:
        format: Told from the file's name and start by default.
        separator: The character between columns; detected by default. A space parts only the
            first word, such as a label, from the rest of the line.
        header: Whether a row names the columns; detected by default.
        quotes: Whether a quotation mark can enclose a field; detected by default.
        sheet: The name of a workbook's sheet.
        records: The dotted path to the list of records, in a JSON file that has several.
    """

    format: Format | None = None
    separator: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None
    records: str | None = None

    def __post_init__(self) -> None:
        if self.format is not None:
            require_choice("format", self.format, get_args(Format))
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise JaxnlpError(f"the separator must be one character, not {self.separator!r}")


@dataclass(frozen=True, kw_only=True)
class TableOptions(FormatOptions):
    """How to find the texts in a file.

    Attributes:
        encoding: Such as utf-8 or cp1252; detected by default.
        text_column: The column of texts: its name, its number from 1, or a dotted path into
            JSON. The texts of several columns are joined.
    """

    encoding: str | None = None
    text_column: Sequence[str] | None = None

    @property
    def text_columns(self) -> list[str]:
        """The chosen columns of texts, as a list."""
        return _as_list(self.text_column)

    @property
    def label_columns(self) -> list[str]:
        """The chosen columns of labels, as a list."""
        return []


@dataclass(frozen=True, kw_only=True)
class LabelOptions(TableOptions):
    """How to find the texts and their labels in a file.

    Attributes:
        label_column: The column of labels: its name, its number from 1, or a dotted path. Several
            columns give a text several labels; those that hold 0 or 1 each stand for one.
        label_separator: Splits a cell into several labels, such as "|". An empty one keeps
            every cell whole.
        keep_label_case: Treat labels that differ only in letter case as different.
        skip_bad_rows: Skip and count rows that are malformed or lack a text or a label.
    """

    label_column: Sequence[str] | None = None
    label_separator: str | None = None
    keep_label_case: bool = False
    skip_bad_rows: bool = False

    @property
    def label_columns(self) -> list[str]:
        """The chosen columns of labels, as a list."""
        return _as_list(self.label_column)


def _as_list(columns: Sequence[str] | None) -> list[str]:
    if isinstance(columns, str | int):
        return [str(columns)]
    return [] if columns is None else list(map(str, columns))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How an earlier table was read. It settles what neither a file nor the options settle.

    Attributes:
        columns: All the columns that it had.
        text_columns: Those that held the texts.
        label_columns: Those that held the labels.
        separator: The character between them.
        header: False if they had no names.
        quotes: As in `TableOptions`.
        label_separator: As in `LabelOptions`.
        keep_label_case: As in `LabelOptions`.
        multi_label: Whether each text had a list of labels.
    """

    columns: list[str] = field(default_factory=list)
    text_columns: list[str] = field(default_factory=list)
    label_columns: list[str] = field(default_factory=list)
    separator: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    label_separator: str | None = None
    keep_label_case: bool = False
    multi_label: bool = False

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any] | None) -> "Reading":
        """Returns the reading that a model stored, ignoring keys that it does not know."""
        known = {each.name for each in fields(cls)}
        return cls(**{key: value for key, value in (stored or {}).items() if key in known})
