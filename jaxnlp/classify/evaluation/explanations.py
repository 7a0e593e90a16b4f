"""Why a text got its label, and which n-grams speak for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify.architectures import Layered
from jaxnlp.classify.inference import logits_of
from jaxnlp.classify.labels import Label, LabelSet
from jaxnlp.errors import require_count
from jaxnlp.files.tables.output import printable
from jaxnlp.models.logistic import Linear
from jaxnlp.models.mlp import ACTIVATIONS
from jaxnlp.text import Tfidf

_EXACT = "coefficient times feature value, which is exact"
_RESCALED = (
    "DeepLIFT's rescale rule against the empty text: the parts add up, but what n-grams do "
    "only together is shared among them"
)


@dataclass(frozen=True)
class Contribution:
    """What one n-gram adds to a score; `kind` is "word" or "character"."""

    ngram: str
    kind: str
    value: float

    def __str__(self) -> str:
        return f"{self.value:+8.3f}  {self.kind:9}  {printable(repr(self.ngram))}"


@dataclass(frozen=True)
class Explanation:
    """Why a text got its score for a label.

    `score = bias + the contributions' values + remainder + error`.

    Attributes:
        text: What was explained.
        label: The label in question. A positive value speaks for it.
        probability: That label's probability.
        score: Its logit minus the mean of the others'. With two labels, or several to a text,
            that is its log-odds, before any `LabelSet.noise`.
        bias: The score of an empty text.
        contributions: The largest first, whatever their sign.
        remainder: The sum of those that are not listed.
        known_ngrams: How many different n-grams of the text the model knows.
        method: How the score was divided.
        error: What that method left over, which is only rounding.
    """

    text: str
    label: Label
    probability: float
    score: float
    bias: float
    contributions: list[Contribution]
    remainder: float
    known_ngrams: int
    method: str
    error: float

    def _repr_html_(self) -> str:
        from jaxnlp.plots import pages

        return pages.fragment("explanation", explanation=self)

    def __str__(self) -> str:
        lines = [f"{printable(str(self.label))} (probability {self.probability:.3f})"]
        if not self.known_ngrams:
            lines.append("No n-gram of this text is known, so the bias alone decides.")
        lines += map(str, self.contributions)
        if unlisted := self.known_ngrams - len(self.contributions):
            lines.append(f"{self.remainder:+8.3f}  {unlisted:,} more n-grams")
        lines += [f"{self.bias:+8.3f}  bias", f"{self.score:+8.3f}  score"]
        if self.method != _EXACT:
            lines.append(f"Method: {self.method}. Error {self.error:.0e}.")
        return "\n".join(lines)


def explain(
    architecture: Layered,
    params: Any,
    tfidf: Tfidf,
    labels: LabelSet,
    text: str,
    label: Label | None,
    top: int | None,
) -> Explanation:
    """Returns what each n-gram adds to a label's score, as `Classifier.explain` does."""
    rows = tfidf.transform([text, ""])
    logits = logits_of(architecture, params, rows).astype(np.float64)
    chosen = int(logits[0].argmax()) if label is None else labels.require(label)
    direction = _direction(labels, chosen)
    layers = architecture.layers(params)
    slopes = _secant_slopes(architecture, layers, rows)
    table = np.asarray(layers[0].weight)[rows.indices]
    values = rows.data * (table @ _back_to_table(layers, direction, slopes))
    listed = strongest(tfidf, rows.indices, values, top, by=np.abs(values))
    remainder = float(values.sum() - sum(each.value for each in listed))
    score, bias = (logits @ direction).tolist()
    return Explanation(
        text=text,
        label=labels.names[chosen],
        probability=float(labels.probabilities(logits)[0, chosen]),
        score=score,
        bias=bias,
        contributions=listed,
        remainder=remainder if len(listed) < len(values) else 0.0,
        known_ngrams=len(values),
        method=_RESCALED if slopes else _EXACT,
        error=float(score - bias - values.sum()),
    )


def top_ngrams(
    layers: Sequence[Linear], tfidf: Tfidf, labels: LabelSet, top: int
) -> dict[Label, list[Contribution]]:
    """Returns for each label the n-grams with the highest weights for it."""
    table, columns = np.asarray(layers[0].weight), np.arange(len(tfidf))
    found = {}
    for start in range(0, len(labels), 32):  # bounds the memory with thousands of labels
        ids = range(start, min(start + 32, len(labels)))
        directions = np.stack([_back_to_table(layers, _direction(labels, i)) for i in ids])
        for i, weights in zip(ids, directions.astype(table.dtype) @ table.T, strict=True):
            found[labels.names[i]] = strongest(tfidf, columns, weights, top, by=weights)
    return found


def strongest(
    tfidf: Tfidf, columns: np.ndarray, values: np.ndarray, top: int | None, *, by: np.ndarray
) -> list[Contribution]:
    """Returns the `top` columns that rank highest `by` some measure, with their values."""
    chosen = np.arange(len(by))
    if top is not None:
        require_count("top", top)
        if top < len(by):
            chosen = np.sort(np.argpartition(-by, top)[:top])
    chosen = chosen[np.argsort(-by[chosen], kind="stable")]
    pairs = zip(columns[chosen].tolist(), values[chosen].tolist(), strict=True)
    return [Contribution(tfidf.names[i], tfidf.kind(i), value) for i, value in pairs]


def _direction(labels: LabelSet, chosen: int) -> np.ndarray:
    """Returns the score as weights on the logits. Under a softmax only differences matter."""
    direction = np.full(len(labels), 0 if labels.is_multiple else -1 / (len(labels) - 1), float)
    direction[chosen] = 1
    return direction


def _back_to_table(
    layers: Sequence[Linear], direction: np.ndarray, slopes: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Returns the score as weights on the first layer's outputs: the later matrices' product."""
    for depth in reversed(range(1, len(layers))):
        direction = np.asarray(layers[depth].weight) @ direction
        if slopes:
            direction *= slopes[depth - 1]
    return direction


def _secant_slopes(
    architecture: Layered, layers: Sequence[Linear], rows: csr_array
) -> list[np.ndarray]:
    """Returns each hidden unit's change of output over that of input, from empty text to text."""
    activation = getattr(architecture, "activation", "identity")
    if activation == "identity":
        return []
    slopes = []
    for depth in range(1, len(layers)):
        before = logits_of(architecture, architecture.from_layers(layers[:depth]), rows)
        after = np.asarray(ACTIVATIONS[activation](before), np.float64)
        change = before[0].astype(np.float64) - before[1]
        slopes.append((after[0] - after[1]) / np.where(change == 0, 1, change))
    return slopes
