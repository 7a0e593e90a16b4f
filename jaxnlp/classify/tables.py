"""Labelling a whole table, row for row, in memory that does not grow with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from jaxnlp.classify.classifier import Classifier
from jaxnlp.classify.labels import Label, LabelSet
from jaxnlp.errors import JaxnlpError, notify, require_count
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.columns import fold
from jaxnlp.files.tables.json_files import keys_of
from jaxnlp.files.tables.output import OutputFormat, output_format, write_table
from jaxnlp.files.tables.table import Row, Table
from jaxnlp.files.tables.unlabelled import blocks_of_texts


class Choice(NamedTuple):
    labels: list[Label]
    fields: dict[str, Any]  # under `Selection.field_names`


@dataclass(frozen=True)
class Selection:
    """Which of a text's labels to give.

    Attributes:
        top: At most this many, the likeliest first.
        threshold: Only those at least this probable.
    """

    top: int | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        require_count("top", 1 if self.top is None else self.top)
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise JaxnlpError(f"threshold must be from 0 to 1; got {self.threshold}")

    def field_names(self, labels: LabelSet) -> list[str]:
        if labels.is_multiple:
            return ["labels", "probabilities", "known_ngrams"]
        ranks = ["", *(f"_{rank}" for rank in range(2, min(self.top or 1, len(labels)) + 1))]
        pairs = [f"{name}{rank}" for rank in ranks for name in ("label", "probability")]
        return [*pairs, "known_ngrams"]

    def choose(self, labels: LabelSet, logits: np.ndarray, known: np.ndarray) -> Iterator[Choice]:
        lowest = self.threshold
        if lowest is None:
            lowest = 0 if self.top else labels.threshold or 0
        probabilities = labels.probabilities(logits)
        most = self.top or (max((probabilities >= lowest).sum(1)) if labels.is_multiple else 1)
        ids = (
            logits.argmax(1)[:, None] if most == 1 else np.argsort(-logits, kind="stable")[:, :most]
        )
        ranked = np.take_along_axis(probabilities, ids, 1)
        names = self.field_names(labels)
        columns = ids, ranked.round(6), (ranked >= lowest).sum(1), known
        for order, values, count, known_ngrams in zip(*(c.tolist() for c in columns), strict=True):
            chosen = [labels.names[i] for i in order[:count]]
            fields: list[Any] = [chosen, values[:count]]
            if not labels.is_multiple:
                # Below the threshold the label is left empty, and the probability shows why.
                fields = [x for pair in zip_longest(chosen, values) for x in pair]
            yield Choice(chosen, dict(zip(names, [*fields, known_ngrams], strict=True)))


def label_rows(
    model: Classifier, table: Table, column: str, selection: Selection
) -> Iterator[tuple[Row, Choice]]:
    unrecognised, first = 0, ""
    for rows, texts in blocks_of_texts(table, column):
        logits, known = model.logits(texts)
        unrecognised += int(np.sum(known == 0))
        first = first or ("" if known.all() else table.place(rows[int(known.argmin())]))
        yield from zip(rows, selection.choose(model.label_set, logits, known), strict=True)
    if unrecognised:
        notify(
            f"texts with no known n-gram, whose labels are guesses: {unrecognised:,} "
            f"(the first: {first})"
        )


def write_labelled(
    model: Classifier,
    table: Table,
    column: str,
    selection: Selection,
    path: PathLike,
    kind: OutputFormat | None = None,
) -> None:
    """Writes the table with the predictions beside its own columns, none of which is replaced."""
    kind = output_format(path, kind)
    # A first pass, because a late row may have a column that the first rows lack.
    columns = list(dict.fromkeys([*table.columns, *keys_of(table.rows())]))
    names, taken, prefix = selection.field_names(model.label_set), set(map(fold, columns)), ""
    while any(prefix + name in taken for name in names):
        prefix += "predicted_"
    names = [prefix + name for name in names]
    with write_table(path, kind, [*columns, *names], table.separator) as write:
        for row, choice in label_rows(model, table, column, selection):
            added = list(choice.fields.values())
            if kind != "jsonl":
                added = ["|".join(map(str, v)) if isinstance(v, list) else v for v in added]
            write(row.cells | dict(zip(names, added, strict=True)))
