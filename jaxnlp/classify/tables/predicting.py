"""Labelling a whole table, row for row, in memory that does not grow with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxnlp.classify.classifier import Classifier, Predictions
from jaxnlp.classify.tables.evaluating import open_model
from jaxnlp.errors import JaxnlpError, notify, require_count
from jaxnlp.files import TableOptions
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.json_files import keys_of
from jaxnlp.files.tables.names import fold
from jaxnlp.files.tables.output import OutputFormat, write_table
from jaxnlp.files.tables.output import output_format as format_of
from jaxnlp.files.tables.table import Row, Table
from jaxnlp.files.tables.unlabelled import blocks_of_texts, open_texts
from jaxnlp.files.writing import require_separate


class RowPrediction(NamedTuple):
    """What a classifier says of one row.

    Attributes:
        labels: Those given, the likeliest first; none for a blank row or under the threshold.
        fields: The values that `predict_table` adds to the row, by column.
    """

    labels: list[Any]
    fields: dict[str, Any]


def predict_rows(
    model: Classifier | PathLike,
    source: PathLike | tuple[str, ...],
    options: TableOptions | None = None,
    *,
    top: int | None = None,
    threshold: float | None = None,
) -> Iterator[RowPrediction]:
    """Yields a prediction for every row of a table. The arguments are as for `predict_table`."""
    selection = _Selection(open_model(model), top, threshold)
    with open_texts(source, options, selection.model.reading) as (table, columns):
        for _, prediction in _label_rows(table, columns, selection):
            yield prediction


def predict_table(
    model: Classifier | PathLike,
    source: PathLike | tuple[str, ...],
    output: PathLike,
    options: TableOptions | None = None,
    *,
    top: int | None = None,
    threshold: float | None = None,
    output_format: OutputFormat | None = None,
) -> None:
    """Writes a table again, row for row, with predictions beside its own columns.

    Args:
        model: A classifier, or the folder of one.
        source: A table, a file with a text on each line, a folder, `-`, or a tuple of texts.
        output: A .csv, .tsv, .jsonl or .xlsx file, or `-`. It may be the source itself only if
            nothing that the source holds would be lost.
        options: How to read the source, where it differs from the model's training data.
        top: Give this many of the likeliest labels.
        threshold: Give no label whose probability is below this, and add each row's best guess.
        output_format: Told from the output's name by default.
    """
    kind = format_of(output, output_format)
    selection = _Selection(open_model(model, output), top, threshold)
    with open_texts(source, options, selection.model.reading) as (table, texts):
        if not isinstance(source, tuple):
            is_in_place = str(source) != "-" and Path(source).resolve() == Path(output).resolve()
            if not (is_in_place and table.lossless_format == kind):
                require_separate([output], [source])
        # A first pass, because a late row may have a column that the first rows lack.
        columns = list(dict.fromkeys([*table.columns, *keys_of(table.every_row())]))
        names, taken = selection.field_names(), set(map(fold, columns))
        while taken.intersection(names):
            names = [f"predicted_{name}" for name in names]
        with write_table(output, kind, [*columns, *names], table.separator) as write:
            for row, prediction in _label_rows(table, texts, selection):
                added = list(prediction.fields.values())
                if kind != "jsonl":
                    added = ["|".join(map(str, v)) if isinstance(v, list) else v for v in added]
                write(row.cells | dict(zip(names, added, strict=True)))


@dataclass(frozen=True)
class _Selection:
    """Which of a model's labels to give a text: at most `top`, and none below `threshold`."""

    model: Classifier
    top: int | None
    threshold: float | None

    def __post_init__(self) -> None:
        require_count("top", 1 if self.top is None else self.top)
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise JaxnlpError(f"threshold must be from 0 to 1; got {self.threshold}")

    def field_names(self) -> list[str]:
        if self.model.label_set.is_multiple:
            names = ["labels", "probabilities"]
        else:
            names = ["label", "probability"]
            for rank in range(2, min(self.top or 1, len(self.model.labels)) + 1):
                names += [f"label_{rank}", f"probability_{rank}"]
        if self.threshold is not None:
            names += ["best_guess", "best_guess_probability"]
        return [*names, "known_ngrams"]

    def _rank(self, found: Predictions) -> tuple[np.ndarray, np.ndarray]:
        """Returns each text's best labels' numbers [texts, ranks], and how many of them to give."""
        probabilities, label_set = found.probabilities, self.model.label_set
        if self.top is None and self.threshold is None:  # the model's own decisions
            decisions, _ = label_set.encode(found.labels)
            if not label_set.is_multiple:
                return decisions[:, None], np.ones(len(decisions), int)
            counts = decisions.sum(1)
            return _highest(probabilities + decisions, counts.max()), counts
        counts = (probabilities >= (self.threshold or 0)).sum(1)
        most = self.top or (counts.max() if label_set.is_multiple else 1)
        return _highest(probabilities, most), np.minimum(counts, most)

    def predict(self, texts: list[str]) -> Iterator[RowPrediction]:
        found, labels = self.model.classify(texts), self.model.labels
        is_multiple, names = self.model.label_set.is_multiple, self.field_names()
        ids, counts = self._rank(found)
        ranked = np.take_along_axis(found.probabilities, ids, 1)
        columns = ids, ranked.round(6), counts, found.known_ngrams
        for order, values, count, known in zip(*(c.tolist() for c in columns), strict=True):
            chosen = [labels[i] for i in order[:count]]
            fields: list[Any] = [chosen, values[:count]]
            if not is_multiple:
                # Below the threshold the label is left empty, and the probability shows why.
                fields = [x for pair in zip_longest(chosen, values) for x in pair]
            if self.threshold is not None:
                fields += [labels[order[0]], values[0]]
            yield RowPrediction(chosen, dict(zip(names, [*fields, known], strict=True)))


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """Returns the columns of each row's `count` highest scores, and always of the highest."""
    if count <= 1:  # much faster than sorting
        return scores.argmax(1)[:, None]
    return np.argsort(-scores, kind="stable")[:, :count]


def _label_rows(
    table: Table, columns: list[str], selection: _Selection
) -> Iterator[tuple[Row, RowPrediction]]:
    """Yields every row with its prediction, which is empty for a row that holds no data."""
    guesses, first = 0, ""
    for rows, texts in blocks_of_texts(table, columns):
        for row, prediction in zip(rows, selection.predict(texts), strict=True):
            if row.filler:
                prediction = RowPrediction([], dict.fromkeys(prediction.fields))
            elif prediction.fields["known_ngrams"] == 0:
                guesses, first = guesses + 1, first or table.place(row)
            yield row, prediction
    if guesses:
        notify(
            f"texts with no known n-gram, whose labels are guesses: {guesses:,} "
            f"(the first: {first})"
        )
