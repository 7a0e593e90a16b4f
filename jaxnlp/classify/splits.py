"""Shuffling and splitting so that every part has each class in proportion."""

import numpy as np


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
