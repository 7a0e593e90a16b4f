"""Gathering what the report shows about a classifier on some labelled texts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from jaxnlp.classify.evaluation.explanations import Explanation
from jaxnlp.classify.evaluation.scores import Evaluation, score
from jaxnlp.classify.labels import Label, LabelSet
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.streams import PathLike
from jaxnlp.files.writing import write_text

WEAKEST_LABELS, MISTAKES_PER_LABEL = 5, 6
CONFIDENT_MISTAKES = 20
WORDS_PER_MISTAKE = 60  # that are highlighted
NGRAMS = 8  # for each label


@dataclass(frozen=True, repr=False)
class Report:
    """One HTML page that needs no other file, no script and no network. A notebook shows it too.

    Attributes:
        scores: The scores that it shows.
        body: Its HTML without the surrounding document.
    """

    scores: Evaluation
    body: str

    @property
    def html(self) -> str:
        """The whole document."""
        from jaxnlp.plots import pages

        return pages.whole_page("Classifier report", self.body)

    def _repr_html_(self) -> str:
        return self.body

    def save(self, path: PathLike) -> None:
        """Writes the page to a file."""
        with write_text(path) as file:
            file.write(self.html)


def make_report(
    probabilities: np.ndarray,
    decisions: np.ndarray,
    known_ngrams: np.ndarray,
    labels: list[Any],
    label_set: LabelSet,
    explain: Callable[[int, Label, int], Explanation],
    texts: Sequence[str],
    places: Sequence[object] | None,
    **about_model: Any,
) -> Report:
    """Returns the report on some predictions.

    Args:
        probabilities: [texts, labels].
        decisions: As `LabelSet.decide` gives them.
        known_ngrams: [texts].
        labels: The true labels.
        label_set: The model's labels.
        explain: From a text's index, a label and a number of words, explains that text.
        texts: As for `score`.
        places: Where each text is, such as its row number; None for its index.
        **about_model: Values for the template.
    """
    from jaxnlp.plots import pages

    if places is not None and len(places) != len(labels):
        raise JaxnlpError(f"there are {len(labels):,} texts but {len(places):,} places")
    scores = score(probabilities, decisions, known_ngrams, labels, label_set, texts)
    targets, _ = label_set.encode(labels)
    if label_set.is_multiple:
        is_true, is_given = targets[:, : len(label_set)], decisions
        confidence = np.where(is_given != is_true, abs(probabilities - is_true), 0)
    else:
        numbers = np.arange(len(label_set))
        is_true, is_given = targets[:, None] == numbers, decisions[:, None] == numbers
        confidence = np.where(is_given & ~is_true, probabilities, 0)

    @cache
    def mistake(row: int, column: int) -> dict[str, Any]:
        return {
            "place": f"index {row}" if places is None else places[row],
            "truth": labels[row],
            "is_missed": bool(is_true[row, column]),
            "explanation": explain(row, label_set.names[column], WORDS_PER_MISTAKE),
        }

    def most_confident(rows: np.ndarray, top: int, column: int | None = None) -> list[Any]:
        """Each mistake is explained for `column`, or else for the label that is most wrong."""
        columns = confidence[rows].argmax(1) if column is None else np.full(len(rows), column)
        order = np.argsort(-confidence[rows, columns], kind="stable")[:top]
        return list(map(mistake, rows[order].tolist(), columns[order].tolist()))

    weakest = []
    for label in _weakest_labels(scores, label_set):
        column = label_set.require(label)
        rows = np.flatnonzero(is_true[:, column] != is_given[:, column])
        found = most_confident(rows, MISTAKES_PER_LABEL, column if label_set.is_multiple else None)
        missed = int(is_true[rows, column].sum())
        weakest.append(
            {"label": label, "missed": missed, "wrongly_given": len(rows) - missed, "shown": found}
        )
    mistakes = most_confident(np.flatnonzero(confidence.any(1)), CONFIDENT_MISTAKES)
    values = {"scores": scores, "weakest": weakest, "mistakes": mistakes}
    return Report(scores, pages.fragment("report", **values, **about_model))


def _weakest_labels(scores: Evaluation, label_set: LabelSet) -> list[Label]:
    """Returns the model's labels of lowest F1, among those that occur and have a mistake."""
    known = {label: scores.per_class[label] for label in label_set.names}
    flawed = [label for label, each in known.items() if each.support and each.f1 < 1]
    flawed.sort(key=lambda label: (known[label].f1, -known[label].support))
    return flawed[:WEAKEST_LABELS]
