"""Gathering what the report shows about a classifier on some labelled texts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxnlp.classify.scores import Evaluation, score
from jaxnlp.files.streams import PathLike
from jaxnlp.files.writing import write_text

if TYPE_CHECKING:
    from jaxnlp.classify.classifier import Classifier

MISTAKES, NGRAMS = 25, 8


@dataclass(frozen=True, repr=False)
class Report:
    """One page that needs no other file, no script and no network. A notebook shows it too."""

    scores: Evaluation
    body: str

    @property
    def html(self) -> str:
        from jaxnlp.plots import pages

        return pages.whole_page("Classifier report", self.body)

    def _repr_html_(self) -> str:
        return self.body

    def save(self, path: PathLike) -> None:
        with write_text(path) as file:
            file.write(self.html)


def make_report(model: "Classifier", texts: list[str], labels: list[Any]) -> Report:
    from jaxnlp.plots import pages

    logits, known = model.logits(texts)
    label_set = model.label_set
    probabilities, decisions = label_set.probabilities(logits), label_set.decide(logits)
    scores, (targets, _) = (
        score(probabilities, decisions, known, labels, label_set),
        label_set.encode(labels),
    )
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
            "explanation": model.explain(
                texts[i], label=label_set.names[confidence[i].argmax()], top=60
            ),
        }
        for i in worst
    ]
    body = pages.fragment(
        "report",
        scores=scores,
        model=f"{model.architecture.name} model, {len(model.features):,} features",
        training=model.training,
        ngrams=model.top_ngrams(NGRAMS),
        mistakes=mistakes,
    )
    return Report(scores, body)
