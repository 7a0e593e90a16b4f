"""Gathering what the report shows about a classifier on some labelled texts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnlp.classify.evaluation.explanations import Explanation
from jaxnlp.classify.evaluation.scores import Evaluation, score
from jaxnlp.classify.labels import Label, LabelSet
from jaxnlp.files.streams import PathLike
from jaxnlp.files.writing import write_text

MISTAKES, NGRAMS_PER_MISTAKE, NGRAMS = 25, 60, 8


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
    **about_model: Any,
) -> Report:
    """Returns the report on some predictions. The first five arguments are as for `score`.

    `explain(place, label, top)` explains a text, and `about_model` goes to the template.
    """
    from jaxnlp.plots import pages

    scores = score(probabilities, decisions, known_ngrams, labels, label_set)
    targets, _ = label_set.encode(labels)
    if label_set.is_multiple:
        truth = targets[:, : len(label_set)]
        confidence = np.where(decisions != truth, abs(probabilities - truth), 0)
    else:
        confidence = probabilities * (decisions != targets)[:, None]
    worst = [
        i for i in np.argsort(-confidence.max(1), kind="stable")[:MISTAKES] if confidence[i].any()
    ]
    mistakes = [
        {
            "truth": labels[i],
            "predicted": label_set.decode(decisions[i : i + 1])[0],
            "explanation": explain(i, label_set.names[confidence[i].argmax()], NGRAMS_PER_MISTAKE),
        }
        for i in worst
    ]
    return Report(scores, pages.fragment("report", scores=scores, mistakes=mistakes, **about_model))
