"""Shuffling and splitting so that every part has each class in proportion."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from jaxnlp.classify.calibration import held_out_count
from jaxnlp.classify.labels import ClassWeight, LabelSet, as_examples, select
from jaxnlp.errors import JaxnlpError, notify, some_of

ValidationData: TypeAlias = float | tuple[Iterable[str], Iterable[Any]] | None


@dataclass(frozen=True)
class Split:
    """The shuffled training examples, and what is held out from them."""

    texts: list[str]
    targets: np.ndarray
    weights: np.ndarray
    late: int  # how many of the last examples stay out at first, to calibrate with
    validation: tuple[list[str], np.ndarray] | None  # texts and targets, never trained on

    def has_conflicts(self) -> bool:
        """Whether over 1% of a sample disagree with another copy of their text."""
        sample = list(zip(self.texts, self.targets[:2000].tolist(), strict=False))
        last = dict(sample)
        return sum(last[text] != target for text, target in sample) > 0.01 * len(sample)


def split_examples(
    texts: list[str],
    labels: list[Any],
    label_set: LabelSet,
    class_weight: ClassWeight,
    validation: ValidationData,
    calibrate: bool,
    seed: int,
) -> Split:
    (targets, _), rng = label_set.encode(labels), np.random.default_rng(seed)
    late, held = 0, None
    if validation is None:
        early, last = hold_out(targets, held_out_count(len(texts)) * calibrate, rng)
        kept, late = np.concatenate([early, last]), len(last)
    elif isinstance(validation, float) and 0 < validation < 1:
        kept, rest = hold_out(targets, math.ceil(validation * len(texts)), rng)
        held = select(texts, rest), targets[rest]
    elif isinstance(validation, tuple | list) and len(validation) == 2:
        kept, _ = hold_out(targets, 0, rng)
        held = _with_known_labels(*as_examples(*validation), label_set)
    else:
        raise JaxnlpError(
            f"validation must be (texts, labels) or a share between 0 and 1; got {validation!r:.60}"
        )
    if held and not held[0]:
        raise JaxnlpError("no validation example has a label that is also trained on")
    weights = label_set.example_weights(targets[kept], class_weight)
    return Split(select(texts, kept), targets[kept], weights / weights.mean(), late, held)


def _with_known_labels(
    texts: list[str], labels: list[Any], label_set: LabelSet
) -> tuple[list[str], np.ndarray]:
    targets, unknown = label_set.encode(labels)
    if unknown:
        notify(f"validation leaves out labels that training lacks: {some_of(unknown)}")
    if label_set.is_multiple:
        return texts, targets[:, : len(label_set)]
    known = np.flatnonzero(targets < len(label_set))
    return select(texts, known), targets[known]


def strata(targets: np.ndarray) -> np.ndarray:
    """Each text's class; with several labels, its rarest."""
    if targets.ndim == 1:
        return targets
    by_rarity = targets[:, np.argsort(targets.sum(0))]
    return np.where(by_rarity.any(1), by_rarity.argmax(1), targets.shape[1])


def stratified_order(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order along which each class is spread evenly."""
    shuffled = rng.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled].astype(np.uint16), kind="stable")]
    sizes = np.bincount(classes)
    rank = np.arange(len(classes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return by_class[np.argsort((rank + rng.random(len(classes))) / np.repeat(sizes, sizes))]


def hold_out(
    targets: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The texts to train on and up to `count` to hold out, never a class's only one."""
    classes = strata(targets)
    order = stratified_order(classes, rng)
    is_held = np.arange(len(order)) >= len(order) - count
    is_held[np.unique(classes[order], return_index=True)[1]] = False
    return order[~is_held], order[is_held]
