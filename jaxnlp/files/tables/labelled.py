"""Reading texts with their labels, from tables of any format."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, compress
from typing import Any

from jaxnlp.errors import FileError, JaxnlpError, notify, option, some_of
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.columns import choose_columns, find_column
from jaxnlp.files.tables.examples import LabelledTexts, Source
from jaxnlp.files.tables.formats import open_table
from jaxnlp.files.tables.headers import are_single_words
from jaxnlp.files.tables.labels import (
    Cell,
    interpret,
    label_cell,
    label_cells,
    merge_case,
    report_lookalikes,
)
from jaxnlp.files.tables.names import LABEL_NAMES, TEXT_NAMES, are_flags, fold
from jaxnlp.files.tables.options import LabelOptions, Reading
from jaxnlp.files.tables.table import Table, cell_text, joined_text, value_at

_REFUSALS = ("reject", "ignore")  # under "answer", in an annotation tool's export


def read_labelled(
    path: PathLike | Iterable[PathLike],
    options: LabelOptions | None = None,
    *,
    like: Mapping[str, Any] | None = None,
    weight_column: str | None = None,
) -> LabelledTexts:
    """Reads one table or several, and returns their texts and labels.

    Labels are strings, as written but for the spaces around them. If any text has a list of
    labels, every text gets a list.

    Args:
        path: A table, a folder with a folder for each label, `-` for standard input, or a list
            of these.
        options: What the files do not make plain.
        like: A classifier's `reading`, to use the columns and options that it was trained with.
        weight_column: A column of numbers, 0 or more, to return as `weights`.

    >>> from pathlib import Path
    >>> _ = Path("mail.csv").write_text("subject,body,tags\\nHi,Late again,delay|anger\\n")
    >>> options = LabelOptions(text_column=["subject", "body"], label_separator="|")
    >>> examples = read_labelled("mail.csv", options)
    >>> examples.texts, examples.labels
    (['Hi\\nLate again'], [['delay', 'anger']])
    >>> print(examples.place(0))
    mail.csv, line 2
    """
    options, earlier = options or LabelOptions(), Reading.from_dict(like)
    files: list[_File] = []
    for each in as_paths(path):
        with open_table(each, options, labelled=True, earlier=earlier) as table:
            files.append(_File.read(table, options, earlier, weight_column))
        reading = files[0].remember(options, earlier)
        if not like:  # later files are read as the first was
            earlier = reading

    counts = Counter(chain.from_iterable(file.cells for file in files))
    meanings = interpret(counts, reading.label_separator, ", ".join(f.table.name for f in files))
    multi_label = reading.multi_label or any(isinstance(each, tuple) for each in meanings.values())
    if multi_label:
        meanings = {cell: _as_tuple(each) for cell, each in meanings.items()}
    for file in files:
        file.drop_bad_rows(meanings, counts, options)
    report_lookalikes(meanings.values())

    texts = list(chain.from_iterable(file.texts for file in files))
    labels: list[Any] = [meanings[cell] for file in files for cell in file.cells]
    if multi_label:
        labels = list(map(list, labels))
    examples = LabelledTexts(texts, labels if reading.keep_label_case else merge_case(labels))
    if weight_column is not None:
        examples.weights = [weight for file in files for weight in file.weights]
    examples.sources = [file.source() for file in files]
    examples.reading = asdict(replace(reading, multi_label=multi_label))
    return examples


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """Returns one path or several as a list."""
    found = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not found:
        raise JaxnlpError("name at least one file of labelled texts")
    return found


def _as_tuple(labels: Cell) -> Cell:
    if isinstance(labels, str):
        return (labels,) if labels else ()
    return labels


def _as_weight(cell: Any) -> float | None:
    try:
        weight = float(cell_text(cell) or "")
    except ValueError:
        return None
    return weight if 0 <= weight < math.inf else None


@dataclass
class _File:
    """One table's rows while they are checked.

    Attributes:
        bad: The number of each bad row, the reason it is counted under, and the full cause.
    """

    table: Table
    text_columns: list[str]
    label_columns: list[str]
    weight_column: str | None = None
    numbers: list[int | str] = field(default_factory=list)
    ordinals: list[int] = field(default_factory=list)  # among all the rows, from 0
    texts: list[str] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    bad: list[tuple[int | str, str, str]] = field(default_factory=list)

    @classmethod
    def read(
        cls, table: Table, options: LabelOptions, earlier: Reading, weight_column: str | None
    ) -> "_File":
        if not (options.label_columns or earlier.label_columns):
            _refuse_annotation_export(table)
        file = cls(table, *choose_columns(table, options, earlier))
        if weight_column is not None:
            file.weight_column = name = find_column(table, weight_column)
            if name in (*file.text_columns, *file.label_columns):
                raise FileError(f"{table.name}: {name!r} holds the texts or labels, not weights")
        if table.titles:
            file.skipped["above the header"] = table.titles
        file._read_rows()
        return file

    def _read_rows(self) -> None:
        table, texts, labels = self.table, self.text_columns, self.label_columns
        weights, weight = self.weight_column, None
        flags = len(labels) > 1 and are_flags([v for name in labels for v in table.sample(name)])
        answers = set() if "answer" in (*texts, *labels) else set(table.sample("answer"))
        is_judged = bool(answers) and answers <= {"accept", *_REFUSALS}
        for ordinal, (number, cells, fault, filler) in enumerate(table.every_row()):
            if filler:
                self.skipped[filler] += 1
            elif fault:
                self.bad.append((number, "malformed", fault))
            elif is_judged and cells.get("answer") in _REFUSALS:
                cause = f"its annotator's answer is {cells['answer']!r}, so its label is not true"
                self.bad.append((number, "not accepted", cause))
            elif (text := joined_text(cells, texts)) is None:
                self.bad.append((number, "without a text", f"no text in {some_of(texts)}"))
            elif weights and (weight := _as_weight(value_at(cells, weights))) is None:
                cause = f"{weights!r} must hold a number, 0 or more, written like 2 or 1.5"
                self.bad.append((number, "without a weight", cause))
            else:
                if weight is not None:
                    self.weights.append(weight)
                self.numbers.append(number)
                self.ordinals.append(ordinal)
                self.texts.append(text)
                if len(labels) > 1:
                    self.cells.append(label_cells({n: value_at(cells, n) for n in labels}, flags))
                elif isinstance(cell := cells.get(labels[0]), str):
                    self.cells.append(cell)
                else:
                    self.cells.append(label_cell(value_at(cells, labels[0])))

    def remember(self, options: LabelOptions, earlier: Reading) -> Reading:
        """Returns how this table was read, with the earlier options where none were given."""
        separator = options.label_separator
        return Reading(
            columns=self.table.columns,
            text_columns=self.text_columns,
            label_columns=self.label_columns,
            separator=self.table.separator,
            header=self.table.header,
            quotes=options.quotes,
            label_separator=earlier.label_separator if separator is None else separator,
            keep_label_case=options.keep_label_case or earlier.keep_label_case,
            multi_label=earlier.multi_label,
        )

    def drop_bad_rows(
        self, meanings: dict[Cell, Cell], counts: Counter[Cell], options: LabelOptions
    ) -> None:
        """Raises for the first bad row or, if the options allow, leaves them out and says so."""
        if faults := list(self._label_faults(meanings, counts, options.header)):
            keep = [True] * len(self.texts)
            for index, reason, cause in faults:
                keep[index] = False
                self.bad.append((self.numbers[index], reason, cause))
            self.numbers = list(compress(self.numbers, keep))
            self.ordinals = list(compress(self.ordinals, keep))
            self.weights = list(compress(self.weights, keep))
            self.texts = list(compress(self.texts, keep))
            self.cells = list(compress(self.cells, keep))
        name, unit, bad = self.table.name, self.table.unit, sorted(self.bad)
        if bad and not (self.texts and options.skip_bad_rows):
            number, _, cause = bad[0]
            advice = "No row can be used"
            if self.texts:
                rows = "it" if len(bad) == 1 else f"the {len(bad):,} bad rows"
                advice = f"Correct {rows}, or pass {option('skip_bad_rows', True)}"
            raise FileError(f"{name}, {unit} {number}: {cause}. {advice}")
        if not self.texts:
            raise FileError(f"{name} has no rows of data")
        if bad:
            self.skipped.update(reason for _, reason, _ in bad)
            numbers = [number for number, _, _ in bad]
            notify(f"{name}: skipped {len(bad):,} bad rows, at {unit} {some_of(numbers)}")
        if repeats := self.skipped["repeating the header"]:
            notify(f"{name}: skipped {repeats} repeats of the header row")
        if empty := self.texts.count("") + sum(map(str.isspace, self.texts)):
            notify(f"{name}: {empty:,} of the {len(self.texts):,} texts are empty")

    def _label_faults(
        self, meanings: dict[Cell, Cell], counts: Counter[Cell], header: bool | None
    ) -> Iterator[tuple[int, str, str]]:
        """Yields the index, reason and cause of each row with no label, or with a header's."""
        doubtful = {cell for cell in counts if meanings[cell] in ("", None) or counts[cell] == 1}
        is_lone_oddity = self.table.header is False and len(doubtful) == 1 and len(self.texts) > 5
        columns = some_of(self.label_columns)
        for index in compress(range(len(self.cells)), map(doubtful.__contains__, self.cells)):
            cell = self.cells[index]
            if meanings[cell] is None:
                form = "0 or 1" if len(self.label_columns) > 1 else "a label or a list of labels"
                yield index, "without a label", f"{columns} must hold {form}"
            elif meanings[cell] == "":
                yield index, "without a label", f"no label in {columns}"
            elif (index or header is None) and self._may_be_header(index, str(cell)):
                text = self.texts[index]
                named = fold(text) in TEXT_NAMES, fold(str(cell)) in LABEL_NAMES
                cause = f"{text!r} and {cell!r} seem to be a header among the rows"
                if all(named) or (any(named) and not self.table.header):
                    yield index, "like a header", cause
                elif header is None and is_lone_oddity:
                    yield (
                        index,
                        "like a header",
                        f"{cause} (if not, pass {option('header', False)})",
                    )

    def _may_be_header(self, index: int, label: str) -> bool:
        """Returns whether a row that has a label to itself is worded like a header."""
        is_grid = self.table.separator is not None or self.table.unit == "row"
        text = self.texts[index]
        return is_grid and len(text) <= 30 and are_single_words([text, label])

    def source(self) -> Source:
        """Returns the record of what was read."""
        table, columns = self.table, (self.text_columns, self.label_columns)
        rows = None
        if table.first_row is not None:
            rows = [table.first_row + ordinal for ordinal in self.ordinals]
        skipped = dict(self.skipped)
        return Source(table.name, table.encoding, *columns, table.unit, self.numbers, skipped, rows)


def _refuse_annotation_export(table: Table) -> None:
    """Raises for records whose labels lie in a list of annotations, each by another person."""
    for name in {"annotations", "completions"}.intersection(table.columns):
        if any(value_at(row.cells, f"{name}.0.result") is not None for row in table.head):
            raise FileError(
                f"{table.name} is an annotation tool's full export, such as Label Studio's; "
                "export it as CSV, with a column of texts and a column of labels"
            )
