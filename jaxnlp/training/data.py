"""Where batches come from. A step's data depends only on the seed and the step's number."""

from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np
from flax import struct
from numpy.typing import ArrayLike

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.trees import PyTree, named_leaves

DEFAULT_BATCH_SIZE = 32


class Microbatches(struct.PyTreeNode):
    """Self-contained batches of one shape, stacked along a leading axis."""

    batch: PyTree  # [microbatches, ...]; the loss sees one slice at a time
    weights: Any  # [microbatches, *shape of the losses]; zero marks padding
    # Set by `Examples`: how many examples are real in a microbatch that ends in padding.
    short_size: int = struct.field(pytree_node=False, default=0)

    def __getitem__(self, index: Any) -> "Microbatches":
        return jax.tree.map(lambda leaf: leaf[index], self)


@runtime_checkable
class Source(Protocol):
    """Data that is not just arrays of examples: sparse rows, blocks of text, packed windows."""

    def __len__(self) -> int:
        """The number of microbatches in an epoch."""

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Microbatches `start` to `stop - 1` of an epoch, as NumPy arrays.

        Each must depend only on the seed, the epoch and its own number.
        """


@lru_cache(maxsize=2)
def epoch_order(seed: int, epoch: int, size: int) -> np.ndarray:
    """The shuffled order of `size` things in one epoch."""
    order = np.random.default_rng([seed, epoch]).permutation(size)
    order.flags.writeable = False
    return order


class Examples:
    """A `Source` over a pytree of arrays whose leading axis counts examples.

    Args:
        arrays: The examples.
        size: Examples in a microbatch.
        weights: One for each example; those of weight zero are left out.
        shuffle: Whether every epoch has an order of its own.
    """

    def __init__(
        self, arrays: PyTree, size: int, *, weights: ArrayLike | None = None, shuffle: bool = True
    ) -> None:
        require_count("the batch size", size)
        self._arrays = jax.tree.map(np.asarray, arrays)
        self._weights = _example_weights(weights, _count_examples(self._arrays))
        self._kept = np.flatnonzero(self._weights)
        self._size = min(size, len(self._kept))
        self._shuffle = shuffle

    def __len__(self) -> int:
        return -(-len(self._kept) // self._size)

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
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


class StepReader:
    """Cuts a source into steps of `microbatches` each. A step never spans two epochs.

    `share` says which of each step's microbatches to read, if not all.
    """

    def __init__(
        self, source: Source, microbatches: int, seed: int, share: range | None = None
    ) -> None:
        self.source, self.microbatches, self.seed = source, microbatches, seed
        self.steps_per_epoch = -(-len(source) // microbatches)
        self._share = share or range(microbatches)

    def read(self, first: int, count: int, capacity: int) -> Microbatches:
        """Steps from `first` on, as [capacity, microbatches, ...]; `count` of them are real."""
        parts, step, each = [], first, len(self._share)
        while step < first + count:
            epoch, offset = divmod(step, self.steps_per_epoch)
            steps = (
                min(first + count - step, self.steps_per_epoch - offset)
                if each == self.microbatches
                else 1
            )
            parts.append(
                self._read_padded(
                    epoch, offset * self.microbatches + self._share.start, steps * each
                )
            )
            step += steps

        def stack(*leaves: np.ndarray) -> np.ndarray:
            shape = leaves[0].shape[1:]
            if len(leaves) == 1 and count == capacity:
                return leaves[0].reshape(capacity, each, *shape)
            whole = np.zeros((capacity * each, *shape), leaves[0].dtype)
            np.concatenate(leaves, out=whole[: count * each])
            return whole.reshape(capacity, each, *shape)

        return jax.tree.map(stack, *parts)

    def _read_padded(self, epoch: int, start: int, wanted: int) -> Microbatches:
        """Past the epoch's end, its last microbatch is repeated with no weight."""
        size = len(self.source)
        first, stop = min(start, size - 1), min(start + wanted, size)
        part = self.source.read(self.seed, epoch, first, stop)
        if any(np.shape(leaf)[:1] != (stop - first,) for leaf in jax.tree.leaves(part)):
            shapes = {name: np.shape(leaf) for name, leaf in named_leaves(part).items()}
            raise JaxnlpError(
                f"the Source was asked for {stop - first} microbatches but gave {shapes}"
            )
        if start + wanted > size:
            part = jax.tree.map(np.asarray, part)[np.minimum(np.arange(wanted), stop - first - 1)]
            part.weights[max(0, size - start) :] = 0
        return part
