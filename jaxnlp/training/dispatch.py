"""Many steps in one call to the device, so that Python's cost is paid once for all of them."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnlp.devices import AXIS
from jaxnlp.errors import require_count
from jaxnlp.training.caching import reuse_compiled, without_partial
from jaxnlp.training.data import Microbatches, StepReader
from jaxnlp.training.gradient import Objective
from jaxnlp.training.sparse_rows import Table
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import StepInfo, step
from jaxnlp.trees import PyTree

MOST_STEPS = 256
MOST_STEPS_ON_HOSTS = 32
MOST_BYTES = 2 << 20  # of data in a dispatch; more would fall out of the cache
AIM_SECONDS = 0.2  # for a dispatch, so that progress shows and signals are answered

TrainSteps: TypeAlias = Callable[[TrainState, Microbatches, int], tuple[TrainState, StepInfo]]


def compile_steps(
    objective: Objective,
    optimizer: optax.GradientTransformation,
    tables: tuple[Table, ...],
    mesh: Mesh | None,
    state: TrainState,
    batch: PyTree,
) -> TrainSteps:
    """Returns `train_steps(state, batches, count)`, which runs the first `count` stacked steps.

    The count is not part of the compiled program, so a run may pause after any step and still
    do exactly the same arithmetic. `state` and `batch` are examples of what the loss will get.
    """
    arguments = state.params, state.model_state, batch
    return reuse_compiled(_compile_steps, objective, arguments, optimizer, tables, mesh)


def _compile_steps(*settings: Any) -> TrainSteps:
    one_step = jax.jit(partial(step, *settings))  # so that it is traced once for both uses below

    def steps(state: TrainState, batches: Microbatches, count: int) -> tuple[TrainState, StepInfo]:
        def advance(i: int, carry: tuple[TrainState, StepInfo]) -> tuple[TrainState, StepInfo]:
            state, info = one_step(carry[0], batches[i])
            return state, jax.tree.map(lambda log, value: log.at[i].set(value), carry[1], info)

        capacity = len(jax.tree.leaves(batches)[0])
        shapes = jax.eval_shape(one_step, state, batches[0])[1]
        log = jax.tree.map(lambda info: jnp.zeros(capacity, info.dtype), shapes)
        return jax.lax.fori_loop(0, count, advance, (state, log))

    return jax.jit(steps, donate_argnums=0)


def steps_that_fit(reader: StepReader) -> int:
    """Returns the most steps that a dispatch should hold."""
    most = MOST_STEPS if jax.process_count() == 1 else MOST_STEPS_ON_HOSTS
    return int(np.clip(MOST_BYTES // reader.step_bytes, 1, most))


class Feeder:
    """Reads the data for each dispatch, checks it, and starts sending it to the devices.

    Args:
        reader: The data.
        steps: How many steps a dispatch holds; by default, what keeps the run responsive.
        params: The parameters, for the checks; only their shapes are kept.
        checks: Losses and tables. Those with a `check(params, batch)` run it on the host, since
            compiled code cannot raise an error for an id out of range.
    """

    def __init__(
        self, reader: StepReader, steps: int | None, params: PyTree, checks: Sequence[Any]
    ) -> None:
        self._reader = reader
        self._params = jax.tree.map(lambda x: np.broadcast_to(0, np.shape(x)), params)
        self._checks = [
            each.check for each in map(without_partial, checks) if hasattr(each, "check")
        ]
        # Processes must dispatch alike, and their clocks would not agree.
        self._adapts = steps is None and jax.process_count() == 1
        if steps is None:
            steps = steps_that_fit(reader)
        require_count("steps_per_dispatch", steps)
        self._capacity, self._count = steps, 1 if self._adapts else steps
        self._last_time: float | None = None
        self._last_count = 0

    def read(self, step: int, stop: int) -> tuple[Microbatches, int]:
        """Returns [capacity, microbatches, ...] from `step` on, and how many of them to run."""
        count = min(self._pace(), stop - step)
        self._last_count = count
        batches = self._reader.read(step, count, self._capacity)
        for check in self._checks:
            check(self._params, batches[:count].batch)
        return _send(batches, self._reader.microbatches, self._reader.mesh), count

    def _pace(self) -> int:
        """Returns how many steps should take `AIM_SECONDS`, judging by the last dispatch."""
        now = time.monotonic()
        if self._adapts and self._last_time is not None:
            affordable = AIM_SECONDS * self._last_count / max(now - self._last_time, 1e-6)
            self._count = int(max(1, min(affordable, 2 * self._count, self._capacity)))
        self._last_time = now
        return self._count


def _send(batches: Microbatches, microbatches: int, mesh: Mesh | None) -> Microbatches:
    """Starts sending each device its part of [steps, this process's microbatches, ...]."""
    if mesh is None:
        return batches

    def send(leaf: np.ndarray) -> jax.Array:
        if microbatches % mesh.size == 0:
            sharding = NamedSharding(mesh, PartitionSpec(None, AXIS))
            return jax.make_array_from_process_local_data(sharding, leaf)
        has_examples = leaf.shape[1:3] == batches.weights.shape[1:3] and leaf.ndim > 2
        can_split = microbatches == 1 and has_examples and leaf.shape[2] % mesh.size == 0
        sharding = NamedSharding(
            mesh, PartitionSpec(None, None, AXIS) if can_split else PartitionSpec()
        )
        return jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__)

    return jax.tree.map(send, batches)
