"""Why a text got its label, and which n-grams speak for each label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify.architectures import Layered
from jaxnlp.classify.evaluation.words import merge_characters, share_by_leaving_out
from jaxnlp.classify.features import ngrams_of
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
_LEFT_OUT = "the encoder's part is shared among the words by leaving out each in turn"


@dataclass(frozen=True)
class Contribution:
    """What one feature, or the features of one kind within a word, add to a score.

    Attributes:
        ngram: The n-gram or the word.
        kind: "word" for a word n-gram, "character" for character n-grams, or "encoder" for a
            share of the sentence vector.
        value: What it adds.
    """

    ngram: str
    kind: str
    value: float

    def __str__(self) -> str:
        return f"{self.value:+8.3f}  {self.kind:9}  {printable(repr(self.ngram))}"


@dataclass(frozen=True)
class WordContribution:
    """All that a word, or a run of words, adds to a score.

    Attributes:
        word: The word or the words.
        value: What it adds.
        by_kind: The parts of that value, by `Contribution.kind`.
    """

    word: str
    value: float
    by_kind: dict[str, float]


@dataclass(frozen=True)
class Explanation:
    """Why a text got its score for a label. `print` shows it as a table of `words`.

    `score = bias + the contributions' values + remainder + error`, and likewise with `words` and
    `words_remainder`.

    Attributes:
        text: What was explained.
        label: The label in question. A positive value speaks for it.
        probability: That label's probability.
        score: Its logit minus the mean of the others'. With two labels, or several to a text,
            that is its log-odds, before any `LabelSet.noise`.
        bias: The score of an empty text.
        contributions: One for each word and kind of feature, the largest first, whatever their
            sign. Character n-grams are merged into the words that they came from.
        remainder: The sum of those that are not listed.
        words: The contributions with each word's kinds added up, the largest first.
        words_remainder: The sum of those that are not listed.
        known_ngrams: How many different n-grams of the text the model knows. A sentence vector
            counts as one.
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
    words: list[WordContribution]
    words_remainder: float
    known_ngrams: int
    method: str
    error: float

    @property
    def kinds(self) -> list[str]:
        """The kinds of feature that `words` has parts of."""
        kinds = "word", "character", "encoder"
        return [kind for kind in kinds if any(kind in each.by_kind for each in self.words)]

    def _repr_html_(self) -> str:
        from jaxnlp.plots import pages

        return pages.fragment("explanation", explanation=self)

    def __str__(self) -> str:
        lines = [f"{printable(str(self.label))} (probability {self.probability:.3f})"]
        if not self.known_ngrams:
            lines.append("No n-gram of this text is known, so the bias alone decides.")
        kinds = self.kinds if len(self.kinds) > 1 else []

        def add_line(value: float, parts: dict[str, float], name: str) -> None:
            cells = [f"{parts[kind]:+.3f}" if kind in parts else "" for kind in kinds]
            lines.append(f"{value:+8.3f}{''.join(f'{cell:>11}' for cell in cells)}  {name}")

        if kinds:
            lines.append(f"   total{''.join(f'{kind:>11}' for kind in kinds)}")
        for each in self.words:
            add_line(each.value, each.by_kind, printable(repr(each.word)))
        if self.words_remainder:
            add_line(self.words_remainder, {}, "the other words")
        add_line(self.bias, {}, "bias")
        add_line(self.score, {}, "score")
        if self.method != _EXACT:
            lines.append(f"Method: {self.method}. Error {self.error:.0e}.")
        return "\n".join(lines)


def explain(
    architecture: Layered,
    params: Any,
    features: Any,
    labels: LabelSet,
    text: str,
    label: Label | None,
    top: int | None,
) -> Explanation:
    """Returns what each word adds to a label's score, as `Classifier.explain` does.

    `features` is a `Tfidf`, or `NgramsAndVectors` that hold one.
    """
    tfidf = ngrams_of(features)
    rows = features.transform([text, ""])
    logits = logits_of(architecture, params, rows).astype(np.float64)
    chosen = int(logits[0].argmax()) if label is None else labels.require(label)
    direction = _direction(labels, chosen)
    layers = architecture.layers(params)
    slopes = _secant_slopes(architecture, layers, rows)
    table, on_table = np.asarray(layers[0].weight), _back_to_table(layers, direction, slopes)
    columns = rows.indices  # ascending: words, then characters, then any vector
    values = rows.data * (table[columns] @ on_table)

    word_columns = len(tfidf.vocabularies[0]) if tfidf.config.words else 0
    words_end, ngrams_end = columns.searchsorted([word_columns, len(tfidf)]).tolist()
    names = map(tfidf.names.__getitem__, columns[:words_end].tolist())
    fragments = slice(words_end, ngrams_end)
    parts = {
        "word": dict(zip(names, values[:words_end].tolist(), strict=True)),
        "character": merge_characters(tfidf, text, columns[fragments], values[fragments]),
    }
    method, has_vector = _RESCALED if slopes else _EXACT, ngrams_end < len(columns)
    if has_vector:
        weights = table[len(tfidf) : rows.shape[1]] @ on_table
        parts["encoder"] = share_by_leaving_out(
            text,
            float(values[ngrams_end:].sum()),
            lambda texts: features.transform(texts)[:, len(tfidf) :] @ weights,
            tfidf.config.lowercase,
        )
        method = f"{method}; {_LEFT_OUT}"

    contributions, remainder = _largest_contributions(parts, top)
    words, words_remainder = _largest_words(parts, top)
    score, bias = (logits @ direction).tolist()
    return Explanation(
        text=text,
        label=labels.names[chosen],
        probability=float(labels.probabilities(logits)[0, chosen]),
        score=score,
        bias=bias,
        contributions=contributions,
        remainder=remainder,
        words=words,
        words_remainder=words_remainder,
        known_ngrams=ngrams_end + int(has_vector),
        method=method,
        error=float(score - bias - values.sum()),
    )


def _largest_contributions(
    parts: dict[str, dict[str, float]], top: int | None
) -> tuple[list[Contribution], float]:
    """Returns the `top` values of any kind and word, and the sum of the rest."""
    names = [(name, kind) for kind, found in parts.items() for name in found]
    values = np.array([value for found in parts.values() for value in found.values()])
    chosen = _highest(np.abs(values), top)
    listed = [Contribution(names[i][0], names[i][1], float(values[i])) for i in chosen.tolist()]
    return listed, float(np.delete(values, chosen).sum())


def _largest_words(
    parts: dict[str, dict[str, float]], top: int | None
) -> tuple[list[WordContribution], float]:
    """Returns the `top` words with their kinds added up, and the sum of the rest."""
    totals: Counter[str] = Counter()
    for found in parts.values():
        totals.update(found)
    names, values = list(totals), np.array(list(totals.values()), float)
    chosen = _highest(np.abs(values), top)
    listed = []
    for i in chosen.tolist():
        by_kind = {kind: found[names[i]] for kind, found in parts.items() if names[i] in found}
        listed.append(WordContribution(names[i], float(values[i]), by_kind))
    return listed, float(np.delete(values, chosen).sum())


def top_ngrams(
    layers: Sequence[Linear], tfidf: Tfidf, labels: LabelSet, top: int
) -> dict[Label, list[Contribution]]:
    """Returns for each label the n-grams with the highest weights for it."""
    table, columns = np.asarray(layers[0].weight)[: len(tfidf)], np.arange(len(tfidf))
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
    chosen = _highest(by, top)
    pairs = zip(columns[chosen].tolist(), values[chosen].tolist(), strict=True)
    return [Contribution(tfidf.names[i], tfidf.kind(i), value) for i, value in pairs]


def _highest(values: np.ndarray, top: int | None) -> np.ndarray:
    """Returns the places of the `top` highest values, or of all, the highest first."""
    chosen = np.arange(len(values))
    if top is not None:
        require_count("top", top)
        if top < len(values):
            chosen = np.sort(np.argpartition(-values, top)[:top])
    return chosen[np.argsort(-values[chosen], kind="stable")]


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
