"""The point at which a gradient is checked, the sizes of arrays, and how far to move them."""

from typing import TypeAlias

import numpy as np

Point: TypeAlias = list[np.ndarray]  # the float leaves of the parameters, in float64


def ordinary_size(array: np.ndarray) -> float:
    """Returns the lower quartile of the finite, nonzero magnitudes, or 1 if there are none.

    Unlike a mean or a maximum, it is not moved by masks such as -inf and -1e30.
    """
    sizes = abs(array[np.isfinite(array) & (array != 0)])
    quartile = len(sizes) // 4
    return float(np.partition(sizes, quartile)[quartile]) if len(sizes) else 1.0


def error_scale(derivatives: np.ndarray) -> float:
    """Returns the size against which errors in these derivatives are measured.

    That is the largest of them, unless it is so far above the rest that it would excuse them.
    Derivatives far below 1 are no such standard: they may be what is left of saturated units.
    """
    return min(float(abs(derivatives).max()), max(100 * ordinary_size(derivatives), 1.0))


def step_units(leaf: np.ndarray) -> np.ndarray:
    """Returns the length in which each entry's steps are measured: its size, unless it is small."""
    least = min(4 * ordinary_size(leaf), 1.0)
    return np.where(np.isfinite(leaf), np.maximum(abs(leaf), least), 1e30)  # as a finite mask


def random_direction(leaf: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns a random move for each entry, at most its own size, so that none changes sign.

    Zeros move too, and infinities stay where they are.
    """
    is_movable = np.isfinite(leaf) & (leaf != 0)
    sizes = np.where(is_movable, leaf, min(ordinary_size(leaf), 1.0))
    return sizes * rng.uniform(-1, 1, leaf.shape)


def nearby(point: Point, distance: float, rng: np.random.Generator) -> Point:
    """Returns a random point whose entries differ from `point`'s by a share of up to `distance`."""
    return [leaf + distance * random_direction(leaf, rng) for leaf in point]
