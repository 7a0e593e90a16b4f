"""Labels and weights: checking them, numbering them, and turning logits back into labels."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal, TypeAlias

import numpy as np

from jaxnlp.errors import JaxnlpError, notify, require_number, some_of
from jaxnlp.text.inputs import as_list, as_texts

Label: TypeAlias = str | int | float
ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None

MOST_LABELS = 10_000
_COLLECTIONS = list, tuple, set, frozenset, np.ndarray
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")


def as_examples(texts: Iterable[str], labels: Iterable[Any]) -> tuple[list[str], list[Any]]:
    """Returns the texts and labels as checked lists. Either no label is a list, or all are."""
    texts, labels = as_texts(texts), as_list(labels, "labels")
    if len(texts) != len(labels):
        raise JaxnlpError(f"there are {len(texts):,} texts but {len(labels):,} labels")
    if not texts:
        raise JaxnlpError("there are no examples")
    if set(map(type, labels)) in ({str}, {int}) and "" not in labels:
        return texts, labels
    is_nested = isinstance(labels[0], _COLLECTIONS)
    for i, item in enumerate(labels):
        if isinstance(item, _COLLECTIONS) != is_nested:
            raise JaxnlpError(
                f"labels[0] is {labels[0]!r} but labels[{i}] is {item!r}; give every text one "
                "label, or every text a list"
            )
        labels[i] = [_plain(label, i) for label in item] if is_nested else _plain(item, i)
    return texts, labels


def _plain(label: Any, place: int) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    is_number = isinstance(label, int | float) and math.isfinite(label)
    if not (is_number or (isinstance(label, str) and label)):
        raise JaxnlpError(
            f"labels[{place}] is {label!r}; a label must be a number or a string that is not empty"
        )
    return label


def as_weights(sample_weight: Iterable[float] | None, count: int) -> np.ndarray:
    """Returns a checked weight for each of `count` examples; ones by default."""
    if sample_weight is None:
        return np.ones(count)
    weights = np.array(as_list(sample_weight, "sample_weight"))
    if weights.shape != (count,):
        raise JaxnlpError(f"there are {count:,} texts but sample_weight has shape {weights.shape}")
    if weights.dtype.kind not in "biuf" or not (np.isfinite(weights) & (weights >= 0)).all():
        raise JaxnlpError("sample_weight must hold finite numbers, 0 or more")
    if not weights.any():
        raise JaxnlpError("sample_weight is zero for every text")
    return weights.astype(float)


def _loosely(label: Label) -> str:
    """Returns a label without what tools change: case, outer spaces, and ".0" after an integer."""
    return _WHOLE_NUMBER.sub(r"\1", str(label).strip().casefold())


@dataclass(frozen=True)
class LabelSet:
    """A classifier's labels, and how its logits become probabilities and decisions.

    To decide in a way of your own, override `probabilities` or `decide` in a subclass, and give an
    instance to `Classifier.replace`.

    Attributes:
        names: The labels met in training, sorted.
        threshold: None if a text has exactly one label. If it may have any number, the
            probability from which a label is predicted.
        noise: The share of probability that is spread evenly over the labels. It is 0 unless
            held-out texts showed that some labels were given at random.
        scale: Multiplies the logits. A built-in model has it in its weights, so this is then 1.

    >>> labels = LabelSet(("no", "yes"))
    >>> labels.decode(labels.decide(np.array([[0.0, 2.0]])))
    ['yes']
    """

    names: tuple[Label, ...]
    threshold: float | None = None
    noise: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, labels: list[Any]) -> "LabelSet":
        """Returns the set of the training examples' labels."""
        is_multiple = isinstance(labels[0], list)
        names = set(chain.from_iterable(labels) if is_multiple else labels)
        if len({isinstance(name, str) for name in names}) > 1:
            raise JaxnlpError(f"the labels mix strings and numbers: {some_of(names)}")
        if len(names) < (1 if is_multiple else 2):
            raise JaxnlpError(
                f"training needs two labels or more; found {some_of(names) or 'none'}"
            )
        if len(names) > MOST_LABELS:
            raise JaxnlpError(
                f"there are {len(names):,} different labels, past the limit of {MOST_LABELS:,}; "
                f"are these the labels: {some_of(names, 3)}?"
            )
        found = cls(tuple(sorted(names)), 0.5 if is_multiple else None)
        if alike := [name for name in found.names if _loosely(name) not in found._loose_ids]:
            notify(
                "labels that differ only in case, spaces or a final .0 are kept apart: "
                f"{some_of(alike)}"
            )
        return found

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_multiple(self) -> bool:
        """Whether a text may have any number of labels."""
        return self.threshold is not None

    @cached_property
    def _ids(self) -> dict[Label, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def _loose_ids(self) -> dict[str, int]:
        groups: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            groups.setdefault(_loosely(name), []).append(i)
        return {key: ids[0] for key, ids in groups.items() if len(ids) == 1}

    def find(self, label: Label) -> int | None:
        """Returns a label's number, or None. Beyond doubt, "POS" finds "pos" and "1.0" finds 1."""
        return self._ids.get(label, self._loose_ids.get(_loosely(label)))

    def require(self, label: Label) -> int:
        """Returns a label's number, or raises an error that lists the labels."""
        found = self.find(label)
        if found is None:
            raise JaxnlpError(f"{label!r} is not among the labels {some_of(self.names, 20)}")
        return found

    def encode(self, labels: list[Any]) -> tuple[np.ndarray, list[Label]]:
        """Returns numbers [texts] or booleans [texts, labels], and the unknown labels.

        Those are numbered after the known ones.
        """
        if isinstance(labels[0], list) and not self.is_multiple:
            raise JaxnlpError("this model gives each text one label, but these texts have lists")
        if self.is_multiple and not isinstance(labels[0], list):
            labels = [[label] for label in labels]
        flat = list(chain.from_iterable(labels)) if self.is_multiple else labels
        ids = {label: self.find(label) for label in dict.fromkeys(flat)}
        unknown = [label for label, found in ids.items() if found is None]
        if len(unknown) > MOST_LABELS:
            raise JaxnlpError(f"thousands of labels are new to the model: {some_of(unknown, 3)}")
        ids |= {label: len(self) + i for i, label in enumerate(unknown)}
        numbers = np.fromiter(map(ids.__getitem__, flat), np.int32, len(flat))
        if not self.is_multiple:
            return numbers, unknown
        applies = np.zeros((len(labels), len(self) + len(unknown)), bool)
        applies[np.repeat(np.arange(len(labels)), list(map(len, labels))), numbers] = True
        return applies, unknown

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Returns probabilities [texts, labels]: a softmax, or a sigmoid for each label."""
        logits = logits.astype(np.float64) * self.scale
        if self.is_multiple:
            return np.asarray(np.exp(-np.logaddexp(0, -logits)))
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        return odds * ((1 - self.noise) / odds.sum(-1, keepdims=True)) + self.noise / len(self)

    def decide(self, logits: np.ndarray) -> np.ndarray:
        """Returns the predictions, in the form that `encode` gives."""
        return self.probabilities(logits) >= self.threshold if self.threshold else logits.argmax(-1)

    def decode(self, decisions: np.ndarray) -> list[Any]:
        """Returns a label, or a list of labels, for each decision."""
        names = np.array(self.names, object)
        if self.is_multiple:
            return [names[applies].tolist() for applies in decisions]
        return names[decisions].tolist()

    def count(self, numbers: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Returns how many texts have each label, or those texts' total weight."""
        if not self.is_multiple:
            return np.bincount(numbers, weights, len(self))
        return numbers.sum(0) if weights is None else weights @ numbers

    def class_weights(
        self, numbers: np.ndarray, sample_weights: np.ndarray, class_weight: ClassWeight
    ) -> np.ndarray:
        """Returns each text's class's weight; with several labels, the mean of theirs."""
        if class_weight is None:
            return np.ones(len(numbers))
        weights = np.ones(len(self))
        if isinstance(class_weight, Mapping):
            for label, weight in class_weight.items():
                require_number(f"the weight of {label!r}", weight, positive=True)
                weights[self.require(label)] = weight
        elif class_weight == "balanced":
            counts = self.count(numbers, sample_weights)
            weights = counts.mean() / counts
        else:
            raise JaxnlpError(f'class_weight must be "balanced" or a dict; got {class_weight!r}')
        if not self.is_multiple:
            return weights[numbers]
        sizes = numbers.sum(1)
        return np.where(sizes, numbers @ weights / np.maximum(sizes, 1), 1)


def select(items: Sequence[Any], places: np.ndarray) -> list[Any]:
    """Returns the items at these places."""
    return list(map(items.__getitem__, places.tolist()))
