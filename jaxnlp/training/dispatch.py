"""Many steps in one call to the device, so that Python's cost is paid once for all of them."""

from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp

from jaxnlp.training.caching import reuse_compiled
from jaxnlp.training.data.sources import Microbatches
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import Step, StepInfo
from jaxnlp.trees import PyTree

TrainSteps: TypeAlias = Callable[[TrainState, Microbatches, int], tuple[TrainState, StepInfo]]


def compile_steps(step: Step, state: TrainState, batch: PyTree) -> TrainSteps:
    """Returns `train_steps(state, batches, count)`, which runs the first `count` stacked steps.

    The count is not part of the compiled program, so a run may pause after any step and still
    do exactly the same arithmetic. `state` and `batch` are examples of what the loss will get.
    """
    one_step = jax.jit(lambda state, batch: step(state, batch))  # traced once for both uses below

    def steps(state: TrainState, batches: Microbatches, count: int) -> tuple[TrainState, StepInfo]:
        def advance(i: int, carry: tuple[TrainState, StepInfo]) -> tuple[TrainState, StepInfo]:
            state, info = one_step(carry[0], batches[i])
            return state, jax.tree.map(lambda log, value: log.at[i].set(value), carry[1], info)

        capacity = len(jax.tree.leaves(batches)[0])
        shapes = jax.eval_shape(one_step, state, batches[0])[1]
        log = jax.tree.map(lambda info: jnp.zeros(capacity, info.dtype), shapes)
        return jax.lax.fori_loop(0, count, advance, (state, log))

    placement = step.objective.placement
    settings = "train", step.optimizer, step.tables, step.norms, jax.tree.structure(state)
    arguments = state.params, state.model_state, batch
    return reuse_compiled(placement.jit(steps, state), step.objective, arguments, settings)
