"""Keeping the device fed: reading ahead, checking each dispatch's data, and sending it."""

import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.training.data.reading import Reader, SourceReader, deals_microbatches
from jaxnlp.training.data.sources import Check, Microbatches, as_source
from jaxnlp.training.data.streams import StreamReader, is_stream
from jaxnlp.training.placement import Placement
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree

MOST_STEPS = 256
MOST_STEPS_ON_HOSTS = 32
MOST_BYTES = 2 << 20  # of data in a dispatch; more would fall out of the cache
AIM_SECONDS = 0.2  # for a dispatch, so that progress shows and signals are answered
SLOW_READ_SECONDS = 0.002  # a quicker read is not worth handing to a thread


def open_reader(
    data: Any,
    state: TrainState,
    placement: Placement,
    batch_size: int | None,
    microbatches: int,
    epochs: int | None,
    steps: int | None,
) -> Reader:
    """Returns the reader for arrays, a `Source` or a stream."""
    if not is_stream(data):
        source = as_source(data, batch_size, microbatches)
        return SourceReader(source, microbatches, state.seed, placement, epochs, steps)
    if steps is None or epochs is not None or batch_size is not None:
        raise JaxnlpError(
            "a stream has batches of its own and no epochs; pass steps=, and leave epochs and "
            "batch_size out"
        )
    return StreamReader(data, microbatches, state.seed, int(state.step), steps)


def steps_that_fit(reader: Reader, between_pauses: int | None = None) -> int:
    """Returns the most steps that a dispatch should hold.

    All of them are sent, whether or not they run, so a run that pauses often gets room for few.
    Rounding that up to a power of two lets similar runs share a compiled program.
    """
    most = MOST_STEPS if jax.process_count() == 1 else MOST_STEPS_ON_HOSTS
    if between_pauses is not None:
        most = min(most, 1 << (between_pauses - 1).bit_length())
    return int(np.clip(MOST_BYTES // max(reader.step_bytes, 1), 1, most))


class Feeder:
    """Gives each dispatch its data, and chooses how many steps it has.

    Args:
        reader: The data.
        placement: Where it goes.
        params: The parameters, for the checks; only their shapes are kept.
        checks: What to run on the data before it is sent.
        steps: How many steps a dispatch has; by default, what keeps the run responsive.
        between_pauses: The fewest steps between two pauses, if that is known.
    """

    def __init__(
        self,
        reader: Reader,
        placement: Placement,
        params: PyTree,
        checks: Sequence[Check],
        steps: int | None,
        between_pauses: int | None = None,
    ) -> None:
        capacity = steps_that_fit(reader, between_pauses) if steps is None else steps
        require_count("steps_per_dispatch", capacity)
        self._reader, self._placement, self._capacity = reader, placement, capacity
        self._params = jax.tree.map(lambda x: np.broadcast_to(0, np.shape(x)), params)
        self._checks = checks
        # Processes must dispatch alike, and their clocks would not agree.
        self._adapts = steps is None and jax.process_count() == 1
        self._count = 1 if self._adapts else capacity
        self._read_seconds = 0.0
        if reader.on_device is not None:  # its reads give only numbers, so check it all now
            self._check(reader.on_device.all_kept())
            self._checks = []

    def dispatches(
        self, step: int, next_pause: Callable[[], int | None]
    ) -> Generator[tuple[Microbatches, int], None, None]:
        """Yields `(batches, count)` from `step` on, until `next_pause()` is None or the data ends.

        The batches are [capacity, microbatches, ...], of which the first `count` are to be run.
        No dispatch reaches past a pause, and nothing past one is read before it is over.
        """
        ahead: Future[tuple[Microbatches, int]] | None = None
        with ThreadPoolExecutor(1, thread_name_prefix="jaxnlp-reader") as thread:
            while (stop := next_pause()) is not None and step < stop:
                started = time.monotonic()
                batches, count = ahead.result() if ahead else self._read(step, stop)
                if not count:
                    return
                step, ahead = step + count, None
                if step < stop and self._reads_ahead():
                    ahead = thread.submit(self._read, step, stop)
                yield self._send(batches), count
                self._adapt(count, time.monotonic() - started)

    def _reads_ahead(self) -> bool:
        # A generator may rely on its caller's thread, as JAX's contexts and SQLite's cursors do.
        # It is still read while the device works.
        return isinstance(self._reader, SourceReader) and self._read_seconds > SLOW_READ_SECONDS

    def _read(self, step: int, stop: int) -> tuple[Microbatches, int]:
        started = time.monotonic()
        batches, count = self._reader.read(step, min(self._count, stop - step), self._capacity)
        if count:
            self._check(batches[:count].batch)
        self._read_seconds = max(self._read_seconds, time.monotonic() - started)
        return batches, count

    def _check(self, batch: PyTree) -> None:
        for check in self._checks:
            check(self._params, batch)

    def _adapt(self, count: int, seconds: float) -> None:
        if self._adapts:
            affordable = AIM_SECONDS * count / max(seconds, 1e-6)
            self._count = int(max(1, min(affordable, 2 * self._count, self._capacity)))

    def _send(self, batches: Microbatches) -> Microbatches:
        """Starts sending each device its part of [steps, this process's microbatches, ...]."""
        if (examples := self._reader.on_device) is not None:
            return batches.replace(batch=_take(examples.device_arrays, batches.batch))
        placement, is_stream = self._placement, isinstance(self._reader, StreamReader)
        mesh = placement.mesh
        if mesh is None:
            return batches
        by_example = NamedSharding(mesh, PartitionSpec(None, None, placement.batch_axes))

        def send(leaf: np.ndarray) -> jax.Array:
            if is_stream and mesh.is_multi_process:
                return jax.make_array_from_process_local_data(by_example, leaf)
            if deals_microbatches(
                leaf.shape[1] if is_stream else self._reader.microbatches, placement
            ):
                sharding = NamedSharding(mesh, PartitionSpec(None, placement.batch_axes))
                return jax.make_array_from_process_local_data(sharding, leaf)
            has_examples = leaf.ndim > 2 and (
                batches.weights is None or leaf.shape[1:3] == batches.weights.shape[1:3]
            )
            can_split = has_examples and leaf.shape[2] % placement.batch_shards == 0
            is_in_turn = leaf.shape[1] == 1 or not placement.is_own_mesh
            sharding = (
                by_example if can_split and is_in_turn else NamedSharding(mesh, PartitionSpec())
            )
            return jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__)

        return jax.tree.map(send, batches)


@jax.jit
def _take(arrays: PyTree, numbers: jax.Array) -> PyTree:
    return jax.tree.map(lambda array: array.at[numbers].get(mode="promise_in_bounds"), arrays)
