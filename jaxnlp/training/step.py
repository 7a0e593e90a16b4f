"""One update of the parameters: the only place where an optimizer is called."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import optax
from flax import struct
from jax.sharding import Mesh

from jaxnlp.devices import data_parallel
from jaxnlp.errors import require_choice
from jaxnlp.training.data import Microbatches
from jaxnlp.training.devices import add_up, per_unit_weight
from jaxnlp.training.objective import Gradient, Loss, Objective, Sums
from jaxnlp.training.state import TrainState
from jaxnlp.training.tables import Table, shrink
from jaxnlp.trees import PyTree


class StepInfo(struct.PyTreeNode):
    """What a step measured before its update, as weighted means over its examples."""

    loss: jax.Array
    metrics: dict[str, jax.Array]
    weight: jax.Array  # the examples' total weight

    @classmethod
    def from_sums(cls, sums: Sums) -> "StepInfo":
        mean = partial(per_unit_weight, weight=sums.weight)
        return cls(mean(sums.loss), jax.tree.map(mean, sums.metrics), sums.weight)


Step: TypeAlias = Callable[[TrainState, PyTree], tuple[TrainState, StepInfo]]


def make_step(
    loss: Loss,
    optimizer: optax.GradientTransformation,
    *,
    gradient: Gradient | None = None,
    reduction: str = "mean",
    tables: Sequence[Table] = (),
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
) -> Step:
    """Builds the compiled `step(state, batch) -> (state, info)`, which donates its state.

    `batch` is what the loss takes, or several such with example weights, as `Microbatches`.

    Args:
        loss: `loss(params, batch, key)` gives one loss for each example or a scalar for the
            batch, alone or as `(losses, metrics)`. If the state has a `model_state`, that is a
            fourth argument, and the result is `(losses, metrics, new_model_state)`.
        optimizer: Any optax optimizer. It is offered `value`, `grad` and `value_fn`.
        gradient: Replaces `jax.grad`: `gradient(params, batch, key, d_losses)` is the gradient
            of `sum(d_losses * losses)`.
        reduction: Whether to descend the weighted "mean" or "sum" of the losses.
        tables: The parameters to update row-sparsely.
        compute_dtype: Such as "bfloat16": the loss gets the parameters and the batch's floats in
            it, while the parameters, the gradients and the optimizer keep their own precision.
        mesh: The devices that share each step's work.
    """
    require_choice("reduction", reduction, ("mean", "sum"))
    objective = Objective(loss, gradient, reduction, compute_dtype)
    update = optax.with_extra_args_support(optimizer).update
    mesh = None if mesh is None else data_parallel(mesh)

    def dense_step(state: TrainState, microbatches: Microbatches) -> tuple[TrainState, StepInfo]:
        key = jax.random.fold_in(state.key, state.step)

        def measure(params: PyTree, *, grad: bool) -> tuple[Sums, PyTree]:
            sums_of_one = partial(objective.sums, grad=grad)
            return add_up(sums_of_one, params, state.model_state, microbatches, key, mesh)

        sums, model_state = measure(state.params, grad=True)

        def reduce(total: jax.Array) -> jax.Array:
            return per_unit_weight(total, sums.weight) if reduction == "mean" else total

        grads = jax.tree.map(reduce, sums.grads)
        updates, opt_state = update(
            grads,
            state.opt_state,
            state.params,
            value=reduce(sums.loss),
            grad=grads,
            value_fn=lambda params: reduce(measure(params, grad=False)[0].loss),
        )
        params = optax.apply_updates(state.params, updates)
        new_state = TrainState(state.step + 1, state.key, params, opt_state, model_state)
        return new_state, StepInfo.from_sums(sums)

    def step(state: TrainState, batch: PyTree) -> tuple[TrainState, StepInfo]:
        if not isinstance(batch, Microbatches):
            batch = Microbatches(batch, weights=None)[None]
        if not tables:
            return dense_step(state, batch)
        rows, renumbered, restore = shrink(state, batch.batch, tables, optimizer)
        rows, info = dense_step(rows, batch.replace(batch=renumbered))
        return restore(rows), info

    return jax.jit(step, donate_argnums=0)
