"""Labelled texts, with a record of where each came from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxnlp.errors import some_of


class Place(NamedTuple):
    """Where an example is: its file, and the number of its "line", "row" or "record" there."""

    file: str
    unit: str
    number: int | str

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"


@dataclass(frozen=True)
class Source:
    """What was read from one file.

    Attributes:
        name: The file's name, and for a workbook the sheet's.
        encoding: That of a text file.
        text_columns: The columns that held the texts.
        label_columns: The columns that held the labels.
        unit: What `numbers` count: "line", "row" or "record"; or "file", in a folder.
        numbers: One for each example, from 1.
        skipped: How many rows were left out, by reason.
        spreadsheet_rows: For CSV or TSV, the row in which a spreadsheet shows each example. Below
            a text with a line break, it differs from the line.
    """

    name: str
    encoding: str | None
    text_columns: list[str]
    label_columns: list[str]
    unit: str
    numbers: list[int | str]
    skipped: dict[str, int]
    spreadsheet_rows: list[int] | None = None

    def __str__(self) -> str:
        encoding = "" if self.encoding in (None, "utf-8") else f" ({self.encoding})"
        line = (
            f"Read {len(self.numbers):,} rows from {self.name}{encoding}: texts from "
            f"{some_of(self.text_columns)}, labels from {some_of(self.label_columns)}"
        )
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
        return f"{line}\nSkipped rows: {reasons}" if reasons else line


class _Pair(NamedTuple):
    texts: list[str]
    labels: list[Any]


class LabelledTexts(_Pair):
    """A pair of texts and labels, which also knows how it was read.

    Attributes:
        texts: A string for each example.
        labels: A string for each example, or a list of strings for each.
        weights: A number for each example, if a column of weights was named.
        sources: What was read from each file.
        reading: The columns and options used, for `Classifier.reading` and `read_labelled`.
    """

    weights: list[float] | None = None
    sources: Sequence[Source] = ()
    reading: Mapping[str, Any] = {}

    def place(self, index: int) -> Place:
        """Returns the file and the row of the example with this index, which counts from 0."""
        source, within = self._source_of(index)
        return Place(source.name, source.unit, source.numbers[within])

    def locate(self, index: int) -> dict[str, int | str]:
        """Returns what finds an example in its file, such as `{"row": 7, "line": 9}`.

        If several files were read, "source" comes first and names the file.
        """
        source, within = self._source_of(index)
        found: dict[str, int | str] = {"source": source.name} if len(self.sources) > 1 else {}
        if source.spreadsheet_rows is not None:
            found["row"] = source.spreadsheet_rows[within]
        return found | {source.unit: source.numbers[within]}

    def describe_place(self, index: int) -> str:
        """Returns `locate` in words, such as "row 7, line 9"; only "row 7" where they agree."""
        found = self.locate(index)
        if "line" in found and found["line"] == found.get("row"):
            del found["line"]
        names = "source", "file"
        words = (str(value) if key in names else f"{key} {value}" for key, value in found.items())
        return ", ".join(words)

    def _source_of(self, index: int) -> tuple[Source, int]:
        within = index
        for source in self.sources:
            if 0 <= within < len(source.numbers):
                return source, within
            within -= len(source.numbers)
        raise IndexError(f"example {index} was not read from a file")

    def summary(self) -> str:
        """Returns a few lines on the files, the columns, the rows skipped and the labels."""
        is_nested = bool(self.labels) and isinstance(self.labels[0], list)
        counts = Counter([n for names in self.labels for n in names] if is_nested else self.labels)
        shown = [f"{some_of([name])} ({count:,})" for name, count in counts.most_common(10)]
        line = f"{len(counts):,} labels: {', '.join(shown)}"
        if len(counts) > len(shown):
            line += f" and {len(counts) - len(shown):,} more"
        if is_nested:
            line += f"; a text may have several, and {self.labels.count([]):,} have none"
        return "\n".join([*map(str, self.sources), line])
