"""Where batches come from. A step's data depends only on the seed and the step's number."""

from functools import cached_property, lru_cache
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np
from flax import struct
from jax.sharding import Mesh
from numpy.typing import ArrayLike

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.trees import PyTree, checksum, named_leaves

DEFAULT_BATCH_SIZE = 32


class Microbatches(struct.PyTreeNode):
    """Self-contained batches of one shape, stacked along a leading axis.

    Attributes:
        batch: [microbatches, ...]; the loss sees one slice at a time.
        weights: [microbatches, *shape of the losses]. Zero marks padding, whose losses are masked.
        short_size: How many examples are real in a microbatch that ends in padding, if that is
            always the same. The loss then never sees the padding. `Examples` sets it.
    """

    batch: PyTree
    weights: Any
    short_size: int = struct.field(pytree_node=False, default=0)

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


class StepReader:
    """Cuts a source into steps of `microbatches` each. A step never spans two epochs.

    Where the mesh spans several processes, each reads only its own devices' microbatches.
    """

    def __init__(self, source: Source, microbatches: int, seed: int, mesh: Mesh | None) -> None:
        self.source, self.microbatches, self.seed, self.mesh = source, microbatches, seed, mesh
        self.steps_per_epoch = -(-len(source) // microbatches)
        self._share = _own_share(microbatches, mesh)
        self._first = self._read_padded(0, 0, 1)
        self.first_batch = self._first[0].batch
        self.step_bytes = len(self._share) * sum(x.nbytes for x in jax.tree.leaves(self._first))

    @cached_property
    def description(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed. A `Source` may add a `description`."""
        return {
            **getattr(self.source, "description", {}),
            "the seed's key": self.seed,
            "the batch size (microbatches, then their shape)": [
                self.microbatches,
                *self._first.weights.shape[1:],
            ],
            "the number of steps in an epoch": self.steps_per_epoch,
            "the first batch's checksum": checksum(self._first),
        }

    def read(self, first: int, count: int, capacity: int) -> Microbatches:
        """Returns `count` steps from `first` on, padded to [capacity, microbatches, ...]."""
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
        """Returns `wanted` microbatches; past the epoch's end, its last one with no weight."""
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


def _own_share(microbatches: int, mesh: Mesh | None) -> range:
    """Returns which of each step's microbatches this process has to read."""
    if mesh is None or microbatches % mesh.size:
        return range(microbatches)
    mine = [
        i for i, device in enumerate(mesh.devices) if device.process_index == jax.process_index()
    ]
    each = microbatches // mesh.size
    return range(mine[0] * each, (mine[-1] + 1) * each)
