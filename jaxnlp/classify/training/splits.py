"""The training examples, and splitting them so that copies of a text stay on one side."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify import recipe
from jaxnlp.classify.features import cut_huge_texts
from jaxnlp.classify.labels import ClassWeight, LabelSet, as_examples, as_weights, select
from jaxnlp.errors import JaxnlpError, notify, require_count, some_of
from jaxnlp.text.copies import first_copies, first_near_copies

ValidationData: TypeAlias = float | tuple[Iterable[str], Iterable[Any]] | None

_FEWEST_IN_TEMPLATE, _TEMPLATE_SHARE = 5, 0.25


@dataclass(frozen=True, eq=False)
class Examples:
    """Texts with their labels' numbers and their weights."""

    texts: list[str]
    labels: np.ndarray  # numbers [texts], or booleans [texts, labels]
    weights: np.ndarray  # [texts], with a mean of 1 over all that were given
    label_set: LabelSet

    @classmethod
    def checked(
        cls,
        texts: Iterable[str],
        labels: Iterable[Any],
        sample_weight: Iterable[float] | None = None,
        class_weight: ClassWeight = None,
    ) -> "Examples":
        """Returns the caller's examples, without those of weight zero."""
        texts, labels = as_examples(texts, labels)
        weights = as_weights(sample_weight, len(texts))
        if not weights.all():
            kept = np.flatnonzero(weights)
            texts, labels, weights = select(texts, kept), select(labels, kept), weights[kept]
        label_set = LabelSet.learn(labels)
        numbers, _ = label_set.encode(labels)
        weights = weights * label_set.class_weights(numbers, weights, class_weight)
        weights = (weights / weights.mean()).astype(np.float32)
        return cls(cut_huge_texts(texts), numbers, weights, label_set)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, places: np.ndarray) -> "Examples":
        texts = select(self.texts, places)
        return Examples(texts, self.labels[places], self.weights[places], self.label_set)

    @cached_property
    def first_copies(self) -> np.ndarray:
        """For each text, the place of the first one that equals it."""
        return first_copies(self.texts)

    @cached_property
    def _targets(self) -> csr_array:
        if self.label_set.is_multiple:
            return csr_array(self.labels)
        first, shape = self.first_copies, (len(self), len(self.label_set))
        shares = self.weights / np.bincount(first, self.weights)[first]
        # With wider indices, SciPy would copy the features' to match in `label_weights`.
        return csr_array((shares, (first.astype(np.int32), self.labels)), shape, np.float32)[first]

    def targets(self, width: int) -> csr_array:
        """Returns the labels as the loss takes them, padded to [texts, width].

        Copies of a text all get the shares of their labels. That adds up to the same loss as one
        label each, but the result no longer depends on which copies came last.
        """
        found = self._targets
        return csr_array((found.data, found.indices, found.indptr), (len(self), width))

    def labels_once(self, is_shown: np.ndarray) -> csr_array:
        """Returns the labels [texts, labels], with empty rows for repeated and hidden texts."""
        is_counted = is_shown & (self.first_copies == np.arange(len(self)))
        counted = self._targets.astype(np.float32)
        counted.data *= np.repeat(is_counted, np.diff(counted.indptr))
        counted.eliminate_zeros()
        return counted


class Split(NamedTuple):
    """The examples to train on, and the ones to calibrate with."""

    training: Examples  # shuffled
    is_held: np.ndarray  # [training] which of them stay out at first
    is_scored: np.ndarray  # [training] one of each group of copies among those
    validation: Examples | None  # never trained on

    def with_none_held(self) -> "Split":
        """Returns the same examples, all trained on from the start."""
        nothing = np.zeros_like(self.is_held)
        return self._replace(is_held=nothing, is_scored=nothing)


def split_examples(
    examples: Examples, validation: ValidationData, hold_out: bool, seed: int
) -> Split:
    """Shuffles the examples and sets some aside: for good, for a while, or none."""
    require_count("seed", seed, minimum=0)
    rng = np.random.default_rng(seed)
    examples = examples[stratified_order(strata(examples.labels), rng)]
    nothing = np.zeros(len(examples), bool)
    if validation is None:
        is_held, is_scored = _choose(examples, None, rng) if hold_out else (nothing, nothing)
        return Split(examples, is_held, is_scored, None)
    if isinstance(validation, float) and 0 < validation < 1:
        is_held, is_scored = _choose(examples, validation, rng)
        examples, scored = examples[np.flatnonzero(~is_held)], examples[np.flatnonzero(is_scored)]
    elif isinstance(validation, tuple | list) and len(validation) == 2:
        scored = _with_known_labels(*as_examples(*validation), examples.label_set)
    else:
        raise JaxnlpError(
            f"validation must be (texts, labels) or a share between 0 and 1; got {validation!r:.60}"
        )
    if not len(scored):
        raise JaxnlpError("no validation example has a label that is also trained on")
    nothing = nothing[: len(examples)]
    return Split(examples, nothing, nothing, scored)


def _choose(
    examples: Examples, share: float | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns which examples to hold out, and which of those to score.

    Whole groups of copies are held out, and never all of a class. Each group is scored once.
    """
    classes = strata(examples.labels)
    groups = groups_of_copies(examples.texts, examples.first_copies, classes)
    order = shuffled_groups(groups, classes, rng)
    if share is None:
        enough = min(len(order) * recipe.HELD_OUT_SHARE, recipe.ENOUGH_HELD_OUT)
        count = int(min(max(enough, len(order) * recipe.LARGE_SET_SHARE), recipe.MOST_HELD_OUT))
    else:
        count = math.ceil(share * len(order))
    rank = np.zeros(len(groups), int)
    rank[order] = np.arange(len(order))
    earliest = np.full(classes.max() + 1, len(order))
    np.minimum.at(earliest, classes, rank[groups])
    is_held = (rank[groups] >= len(order) - count) & ~np.isin(rank[groups], earliest)
    return is_held, is_held & (groups == np.arange(len(groups)))


def _with_known_labels(texts: list[str], labels: list[Any], label_set: LabelSet) -> Examples:
    numbers, unknown = label_set.encode(labels)
    if unknown:
        notify(f"validation leaves out labels that training lacks: {some_of(unknown)}")
    examples = Examples(texts, numbers, np.ones(len(texts), np.float32), label_set)
    if label_set.is_multiple:
        return dataclasses.replace(examples, labels=numbers[:, : len(label_set)])
    return examples[np.flatnonzero(numbers < len(label_set))]


def groups_of_copies(texts: list[str], exact: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Returns for each text the place of the first in its group of copies and near-copies.

    Texts that all look alike and make up much of their class follow a template. They are what new
    texts will look like, so of those only exact copies are grouped. `exact` is the texts'
    `first_copies`.
    """
    distinct = np.flatnonzero(exact == np.arange(len(texts)))
    near = first_near_copies(select(texts, distinct))
    sizes, class_sizes = np.bincount(near)[near], np.bincount(classes[distinct])
    enough = np.maximum(_FEWEST_IN_TEMPLATE, _TEMPLATE_SHARE * class_sizes[classes[distinct[near]]])
    groups = np.zeros(len(texts), int)
    groups[distinct] = np.where(sizes >= enough, distinct, distinct[near])
    return groups[exact]


def shuffled_groups(
    groups: np.ndarray, classes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Returns the groups' numbers in a random order along which each class is spread evenly."""
    firsts = np.flatnonzero(groups == np.arange(len(groups)))
    return firsts[stratified_order(classes[firsts], rng)]


def strata(labels: np.ndarray) -> np.ndarray:
    """Returns each text's class; with several labels, its rarest."""
    if labels.ndim == 1:
        return labels
    by_rarity = labels[:, np.argsort(labels.sum(0))]
    return np.where(by_rarity.any(1), by_rarity.argmax(1), labels.shape[1])


def stratified_order(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns a random order along which each class is spread evenly."""
    shuffled = rng.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled].astype(np.uint16), kind="stable")]
    sizes = np.bincount(classes)
    rank = np.arange(len(classes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return by_class[np.argsort((rank + rng.random(len(classes))) / np.repeat(sizes, sizes))]
