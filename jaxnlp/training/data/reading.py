"""Cutting a run's data into steps. A `Source` is read here, and a stream in `streams`."""

import threading
from functools import cached_property
from typing import Any, Protocol

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.training.data.sources import Examples, Microbatches, Source
from jaxnlp.training.placement import Placement
from jaxnlp.trees import checksum, named_leaves


class Reader(Protocol):
    """What the loop asks of its data.

    Attributes:
        microbatches: How many make a step.
        steps_per_epoch: For a stream, the length of the run.
        last_step: The length of the run.
        first: The first microbatch or microbatches, [microbatches, ...].
        step_bytes: About how much data a step has.
        on_device: The examples, if they lie on the run's device. `read` then gives their numbers.
    """

    microbatches: int
    steps_per_epoch: int
    last_step: int
    first: Microbatches
    step_bytes: int
    on_device: Examples | None

    def read(self, first: int, count: int, capacity: int) -> tuple[Microbatches, int]:
        """Returns up to `count` steps as [capacity, microbatches, ...], and their number."""

    @property
    def description(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed."""


class SourceReader:
    """Cuts a `Source` into steps of `microbatches` each. A step never spans two epochs.

    Where the run spans several processes, each reads only its own devices' microbatches.
    """

    def __init__(
        self,
        source: Source,
        microbatches: int,
        seed: int,
        placement: Placement,
        epochs: int | None = None,
        steps: int | None = None,
    ) -> None:
        self.source, self.microbatches, self.seed = source, microbatches, seed
        self.steps_per_epoch = -(-len(source) // microbatches)
        lengths = []
        for name, count, unit in (("epochs", epochs, self.steps_per_epoch), ("steps", steps, 1)):
            if count is not None:
                require_count(name, count)
                lengths.append(count * unit)
        self.last_step = min(lengths, default=self.steps_per_epoch)
        self._share = own_share(microbatches, placement)
        self._lock = threading.Lock()  # a checkpoint may ask for the description during a read
        self.first = self._read_padded(source, 0, 0, 1)
        self.step_bytes = len(self._share) * sum(x.nbytes for x in jax.tree.leaves(self.first))
        self.on_device: Examples | None = None
        self._to_read = source
        if type(source) is Examples and placement.mesh is None and source.device_arrays is not None:
            self.on_device, self._to_read = source, source.numbers()

    @cached_property
    def description(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed. A `Source` may add a `description`."""
        with self._lock:
            own = getattr(self.source, "description", {})
        shape = [self.microbatches, *self.first.weights.shape[1:]]
        return {
            **own,
            "the seed's key": self.seed,
            "the batch size (microbatches, then their shape)": shape,
            "the number of steps in an epoch": self.steps_per_epoch,
            "the first batch's checksum": checksum(self.first),
        }

    def read(self, first: int, count: int, capacity: int) -> tuple[Microbatches, int]:
        """Returns `count` steps from `first` on as [capacity, microbatches, ...], and `count`."""
        parts, step, each = [], first, len(self._share)
        while step < first + count:
            epoch, offset = divmod(step, self.steps_per_epoch)
            # A share of one step does not lie next to the same share of the following one.
            is_whole = each == self.microbatches
            steps = min(first + count - step, self.steps_per_epoch - offset) if is_whole else 1
            start = offset * self.microbatches + self._share.start
            parts.append(self._read_padded(self._to_read, epoch, start, steps * each))
            step += steps
        return stack_steps(parts, each, capacity), count

    def _read_padded(self, source: Source, epoch: int, start: int, wanted: int) -> Microbatches:
        """Returns `wanted` microbatches; past the epoch's end, its last one with no weight."""
        size = len(source)
        first, stop = min(start, size - 1), min(start + wanted, size)
        with self._lock:
            part = source.read(self.seed, epoch, first, stop)
        if any(np.shape(leaf)[:1] != (stop - first,) for leaf in jax.tree.leaves(part)):
            shapes = {name: np.shape(leaf) for name, leaf in named_leaves(part).items()}
            raise JaxnlpError(
                f"the Source was asked for {stop - first} microbatches but gave {shapes}"
            )
        if start + wanted > size:
            part = jax.tree.map(np.asarray, part)[np.minimum(np.arange(wanted), stop - first - 1)]
            part.weights[max(0, size - start) :] = 0
        return part


def stack_steps(parts: list[Microbatches], each: int, capacity: int) -> Microbatches:
    """Joins runs of microbatches into [capacity, each, ...], padded with zeros."""

    def stack(*leaves: np.ndarray) -> np.ndarray:
        shape, count = leaves[0].shape[1:], sum(map(len, leaves))
        if len(leaves) == 1 and count == capacity * each:
            return leaves[0].reshape(capacity, each, *shape)
        whole = np.zeros((capacity * each, *shape), leaves[0].dtype)
        np.concatenate(leaves, out=whole[:count])
        return whole.reshape(capacity, each, *shape)

    return jax.tree.map(stack, *parts)


def deals_microbatches(microbatches: int, placement: Placement) -> bool:
    """Returns whether each device gets whole microbatches of its own."""
    mesh = placement.mesh
    return mesh is not None and placement.is_own_mesh and microbatches % mesh.size == 0


def own_share(microbatches: int, placement: Placement) -> range:
    """Returns which of each step's microbatches this process has to read."""
    if placement.mesh is None or not deals_microbatches(microbatches, placement):
        return range(microbatches)
    devices = placement.mesh.devices
    mine = [i for i, device in enumerate(devices) if device.process_index == jax.process_index()]
    each = microbatches // len(devices)
    return range(mine[0] * each, (mine[-1] + 1) * each)
