"""Finding the examples whose label is probably wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnlp.classify.labels import LabelSet


@dataclass(frozen=True)
class Suspect:
    """An example whose label is doubted by a model that was trained without it.

    Attributes:
        index: Its place among the texts, from 0.
        label: The label that it has, or its list of labels.
        predicted: The one that the model gives it, or the list.
        probability: The probability of `predicted`. With lists, that of the likeliest correction:
            one label added or removed.
        label_probability: The probability of `label`, by which suspects are sorted. With lists,
            one minus `probability`.
    """

    index: int
    label: Any
    predicted: Any
    probability: float
    label_probability: float


def find_suspects(
    probabilities: np.ndarray, decisions: np.ndarray, labels: list[Any], label_set: LabelSet
) -> list[Suspect]:
    """Returns the examples whose label is probably wrong, the least probable label first.

    A wrong prediction is not enough, since most of those are the model's fault. The text must also
    speak against its label: make it less probable than its share of all the examples.

    Args:
        probabilities: From models that were trained without the example, [texts, labels].
        decisions: As `LabelSet.decide` gives them.
        labels: The labels in question, all of which are in `label_set`.
        label_set: Names the columns.
    """
    targets, _ = label_set.encode(labels)
    rows, shares = np.arange(len(labels)), label_set.count(targets) / len(labels)
    if label_set.is_multiple:
        # Each label's presence or absence is judged alone, and the most doubtful stands for all.
        as_given = np.where(targets, probabilities, 1 - probabilities)
        expected = np.minimum(np.where(targets, shares, 1 - shares), 0.5)
        is_doubted = (decisions != targets) & (as_given < expected)
        of_label = np.where(is_doubted, as_given, 1).min(1)
        of_prediction, is_suspect = 1 - of_label, is_doubted.any(1)
    else:
        of_label, of_prediction = probabilities[rows, targets], probabilities[rows, decisions]
        is_suspect = (decisions != targets) & (of_label < shares[targets])
    ranked = rows[is_suspect][np.argsort(of_label[is_suspect], kind="stable")]
    return [
        Suspect(i, labels[i], predicted, float(of_prediction[i]), float(of_label[i]))
        for i, predicted in zip(ranked.tolist(), label_set.decode(decisions[ranked]), strict=True)
    ]
