"""Unused rows and classes, which make shapes that compile less often and run faster."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxnlp.models.logistic import Linear
from jaxnlp.text.arrays import next_multiple

_VECTOR_LANES = 8


def round_up(size: int, bits: int = 4) -> int:
    """The next size with few significant bits, so that similar data reuses compiled code."""
    step = 1 << max(int(size).bit_length() - bits, 0)
    return max(1, next_multiple(int(size), step))


def padded_classes(classes: int) -> int:
    """A row that fills whole vector registers is up to twice as fast as a shorter one."""
    return 4 if classes <= 4 else next_multiple(classes, _VECTOR_LANES)


def pad_classes(layers: Sequence[Linear]) -> list[Linear]:
    def pad(array: np.ndarray) -> np.ndarray:
        extra = padded_classes(array.shape[-1]) - array.shape[-1]
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, extra)])

    return [*layers[:-1], jax.tree.map(pad, layers[-1])]


def unpad(layers: Sequence[Linear], features: int, classes: int, scale: float) -> list[Linear]:
    """Cuts the padding off, and multiplies the logits by `scale`."""
    cut: list[Linear] = jax.device_get(list(layers))
    cut[0] = cut[0].replace(weight=cut[0].weight[:features])
    cut[-1] = jax.tree.map(lambda array: array[..., :classes] * np.float32(scale), cut[-1])
    return cut
