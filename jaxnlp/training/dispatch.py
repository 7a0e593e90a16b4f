"""Many steps in one call to the device, so that Python's cost is paid once for all of them."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import require_count
from jaxnlp.training.data import Microbatches, StepReader
from jaxnlp.training.objective import Loss
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import StepInfo, make_step
from jaxnlp.training.tables import Table
from jaxnlp.trees import PyTree

MOST_STEPS = 256
MOST_BYTES = 2 << 20  # of data in a dispatch; more would fall out of the cache
AIM_SECONDS = 0.2

Dispatch: TypeAlias = Callable[[TrainState, Microbatches, int], tuple[TrainState, StepInfo]]


@lru_cache(maxsize=16)
def compile_steps(*args: Any, **options: Any) -> Dispatch:
    """`make_step`'s step, run on the first `count` of a stack of steps' data.

    The count is not part of the compiled program, so a run may pause after any step and still
    do exactly the same arithmetic.
    """
    step = make_step(*args, **options)

    def steps(state: TrainState, stack: Microbatches, count: int) -> tuple[TrainState, StepInfo]:
        def advance(i: int, carry: tuple[TrainState, StepInfo]) -> tuple[TrainState, StepInfo]:
            state, info = step(carry[0], stack[i])
            return state, jax.tree.map(lambda log, value: log.at[i].set(value), carry[1], info)

        shapes = jax.eval_shape(step, state, stack[0])[1]
        log = jax.tree.map(lambda info: jnp.zeros(len(stack.weights), info.dtype), shapes)
        return jax.lax.fori_loop(0, count, advance, (state, log))

    return jax.jit(steps, donate_argnums=0)


class Pace:
    """How many steps to dispatch next: as asked, or what keeps the run responsive."""

    def __init__(self, reader: StepReader, steps: int | None) -> None:
        # Processes must dispatch alike, and their clocks would not agree.
        self._adapts = steps is None and jax.process_count() == 1
        if steps is None:
            step_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(reader.read(0, 1, 1)))
            steps = int(np.clip(MOST_BYTES // step_bytes, 1, MOST_STEPS if self._adapts else 32))
        require_count("steps_per_dispatch", steps)
        self.capacity = steps
        self.steps = 1 if self._adapts else steps
        self._last_time = time.monotonic()

    def steps_finished(self, count: int) -> None:
        now = time.monotonic()
        if self._adapts:
            affordable = AIM_SECONDS * count / max(now - self._last_time, 1e-6)
            self.steps = int(max(1, min(affordable, 4 * self.steps, self.capacity)))
        self._last_time = now


def check_ids(loss: Loss, tables: Sequence[Table], params: PyTree, batch: PyTree) -> None:
    """Runs on the host the range checks that compiled code cannot make.

    A loss may carry its own as an attribute, `loss.check(params, batch)`.
    """
    while isinstance(loss, partial):
        loss = loss.func
    for checked in (loss, *tables):
        if hasattr(checked, "check"):
            checked.check(params, batch)
