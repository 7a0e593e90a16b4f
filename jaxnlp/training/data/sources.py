"""Where batches come from. A step's data depends only on the seed and the step's number."""

import copy
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Protocol, TypeAlias, runtime_checkable

import jax
import numpy as np
from flax import struct
from numpy.typing import ArrayLike

from jaxnlp.devices import usable_devices
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.trees import PyTree, checksum, named_leaves

DEFAULT_BATCH_SIZE = 32

# `check(params, batch)` runs on the host, since compiled code cannot raise an error for a bad id.
Check: TypeAlias = Callable[[PyTree, PyTree], None]


class Microbatches(struct.PyTreeNode):
    """Self-contained batches of one shape, stacked along a leading axis.

    Attributes:
        batch: [microbatches, ...]; the loss sees one slice at a time.
        weights: [microbatches, *shape of the losses]. Zero marks padding, whose losses are masked.
        short_size: How many examples are real in a microbatch that ends in padding, if that is
            always the same. The loss then never sees the padding. `Examples` sets it.
        size: Where `weights` is None, how many examples a scalar loss or metric stands for.
    """

    batch: PyTree
    weights: Any
    short_size: int = struct.field(pytree_node=False, default=0)
    size: int = struct.field(pytree_node=False, default=1)

    def __getitem__(self, index: Any) -> "Microbatches":
        return jax.tree.map(lambda leaf: leaf[index], self)


@runtime_checkable
class Source(Protocol):
    """Data that is not just arrays of examples: sparse rows, blocks of text, packed windows."""

    def __len__(self) -> int:
        """Returns the number of microbatches in an epoch."""

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns microbatches `start` to `stop - 1` of an epoch, as NumPy arrays.

        Each must depend only on the seed, the epoch and its own number.
        """


@lru_cache(maxsize=2)
def epoch_order(seed: int, epoch: int, size: int) -> np.ndarray:
    """Returns the shuffled order of `size` things in one epoch."""
    order = np.random.default_rng([seed, epoch]).permutation(size)
    order.flags.writeable = False
    return order


class Examples:
    """A `Source` over a pytree of arrays whose leading axis counts examples.

    >>> Examples(np.arange(3), size=2, shuffle=False).read(seed=0, epoch=0, start=0, stop=2).weights
    array([[1., 1.],
           [1., 0.]], dtype=float32)

    Args:
        arrays: The examples.
        size: Examples in a microbatch.
        weights: One for each example; those of weight zero are left out.
        shuffle: Whether every epoch has an order of its own.

    Attributes:
        device_arrays: The arrays if all are on the device, where `fit` leaves them; else None.
    """

    def __init__(
        self, arrays: PyTree, size: int, *, weights: ArrayLike | None = None, shuffle: bool = True
    ) -> None:
        require_count("the batch size", size)
        self._arrays = jax.tree.map(np.asarray, arrays)
        is_on_device = all(map(_is_on_default_device, jax.tree.leaves(arrays)))
        self.device_arrays = arrays if is_on_device else None
        self._weights = _example_weights(weights, _count_examples(self._arrays))
        self._kept = np.flatnonzero(self._weights)
        self._size = min(size, len(self._kept))
        self._shuffle = shuffle

    def __len__(self) -> int:
        return -(-len(self._kept) // self._size)

    @cached_property
    def description(self) -> dict[str, Any]:
        """What a resumed run must share with the first."""
        return {
            "the checksum of all the data": checksum((self._arrays, self._weights, self._shuffle))
        }

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns microbatches `start` to `stop - 1` of an epoch."""
        count = len(self._kept)
        places = np.arange(start * self._size, stop * self._size).reshape(-1, self._size)
        is_real = places < count
        # Padding repeats a real example: zeros might make a NaN, which no mask removes.
        places = np.minimum(places, count - 1)
        if self._shuffle:
            places = epoch_order(seed, epoch, count)[places]
        chosen = self._kept[places]
        batch = jax.tree.map(lambda array: array.take(chosen, axis=0), self._arrays)
        return Microbatches(batch, self._weights[chosen] * is_real, count % self._size)

    def numbers(self) -> "Examples":
        """Returns the same source with each example's number in place of the example."""
        numbered = copy.copy(self)
        numbered._arrays = np.arange(len(self._weights), dtype=np.int32)
        return numbered

    def all_kept(self) -> PyTree:
        """Returns all the examples that have a weight, as one batch."""
        if len(self._kept) == len(self._weights):
            return self._arrays
        return jax.tree.map(lambda array: array[self._kept], self._arrays)


def _is_on_default_device(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and leaf.devices() == {usable_devices(local=True)[0]}


def _count_examples(arrays: PyTree) -> int:
    leaves = named_leaves(arrays)
    for name, leaf in leaves.items():
        if leaf.ndim == 0 or leaf.dtype.kind in "OSU":
            raise JaxnlpError(
                f"data must be numeric arrays with a leading example axis, but {name!r} has "
                f"shape {leaf.shape} and dtype {leaf.dtype}; convert lists with numpy.asarray"
            )
    lengths = {name: len(leaf) for name, leaf in leaves.items()}
    if len(set(lengths.values())) > 1:
        raise JaxnlpError(f"the data's arrays hold different numbers of examples: {lengths}")
    if not any(lengths.values()):
        raise JaxnlpError("the data holds no examples")
    return max(lengths.values())


def _example_weights(weights: ArrayLike | None, count: int) -> np.ndarray:
    if weights is None:
        return np.ones(count, np.float32)
    weights = np.asarray(weights, jax.dtypes.canonicalize_dtype(float))
    if weights.shape != (count,):
        raise JaxnlpError(f"weights has shape {weights.shape}, but there are {count} examples")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise JaxnlpError("weights must be finite, not negative and not all zero")
    return weights


def as_source(data: PyTree | Source, batch_size: int | None, microbatches: int) -> Source:
    """Returns a `Source` as it is, and arrays as `Examples` of one microbatch's size."""
    require_count("microbatches", microbatches)
    if isinstance(data, Source):
        if batch_size is not None:
            raise JaxnlpError("a Source sets its own batch size; leave batch_size out")
        if not len(data):
            raise JaxnlpError("the Source holds no microbatches")
        return data
    batch_size = DEFAULT_BATCH_SIZE if batch_size is None else batch_size
    require_count("batch_size", batch_size)
    if batch_size % microbatches:
        raise JaxnlpError(f"batch_size {batch_size} does not divide into {microbatches} parts")
    return Examples(data, batch_size // microbatches)
