"""One update of the parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh

from jaxnlp.devices import data_parallel
from jaxnlp.training.accumulate import accumulate
from jaxnlp.training.checks.tables import checked_gather
from jaxnlp.training.data.sources import Microbatches
from jaxnlp.training.gradient import Gradient, Loss, Objective, Sum, Sums
from jaxnlp.training.optimizers import optimizer_update
from jaxnlp.training.placement import Placement
from jaxnlp.training.sparse_rows import Table
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree, named_leaves


class StepInfo(struct.PyTreeNode):
    """What a step measured before its update.

    Attributes:
        loss: The weighted mean of the losses.
        metrics: The weighted mean of each of the loss's metrics.
        weight: The losses' total weight, such as the number of examples.
        metric_weights: The same for each metric.
        ignored_weights: Above zero if a scalar loss met examples of different weights.
    """

    loss: jax.Array
    metrics: dict[str, jax.Array]
    weight: jax.Array
    metric_weights: dict[str, jax.Array] = struct.field(default_factory=dict)
    ignored_weights: jax.Array | None = None

    @classmethod
    def from_sums(cls, sums: Sums) -> "StepInfo":
        """Returns the means of the sums."""
        means = {name: metric.mean for name, metric in sums.metrics.items()}
        weights = {name: metric.weight for name, metric in sums.metrics.items()}
        return cls(sums.loss.mean, means, sums.loss.weight, weights, sums.ignored_weights)


@dataclass(frozen=True, eq=False)
class Step:
    """One update: `step(state, batch)` returns `(new_state, info)`. `make_step` has the options."""

    objective: Objective
    optimizer: optax.GradientTransformation
    tables: tuple[Table, ...] = ()
    norms: bool = False

    def __call__(self, state: TrainState, batch: PyTree) -> tuple[TrainState, StepInfo]:
        if not isinstance(batch, Microbatches):
            batch = Microbatches(batch, weights=None)[None]
        if not self.tables:
            return self._dense(state, batch, is_written={})
        rows = checked_gather(self.objective, self.optimizer, self.tables, state, batch)
        updated, info = self._dense(rows.state, rows.microbatches, rows.is_written)
        return rows.scatter_back(updated), info

    def _dense(
        self, state: TrainState, microbatches: Microbatches, is_written: dict[str, jax.Array]
    ) -> tuple[TrainState, StepInfo]:
        objective, key = self.objective, jax.random.fold_in(state.key, state.step)

        def measure(params: PyTree, *, grad: bool) -> tuple[Sums, PyTree, PyTree]:
            return accumulate(objective, params, state.model_state, microbatches, key, grad=grad)

        sums, grads, model_state = measure(state.params, grad=True)
        updates, opt_state = optimizer_update(
            self.optimizer,
            grads,
            state.opt_state,
            state.params,
            value=objective.reduce(sums),
            value_fn=lambda params: objective.reduce(measure(params, grad=False)[0]),
            grad_fn=lambda params: measure(params, grad=True)[1],
        )
        params = optax.apply_updates(state.params, updates)
        if self.norms:
            sums.metrics["gradient_norm"] = Sum(_norm(grads, is_written), jnp.ones(()))
            sums.metrics["update_norm"] = Sum(_norm(updates, is_written), jnp.ones(()))
        new_state = TrainState(state.step + 1, state.key, params, opt_state, model_state)
        return new_state, StepInfo.from_sums(sums)


def _norm(tree: PyTree, is_written: dict[str, jax.Array]) -> jax.Array:
    """Returns the L2 norm of all the leaves, without a table's rows that are not written back."""
    total = jnp.zeros(())
    for name, leaf in named_leaves(tree).items():
        squares = jnp.square(abs(leaf).astype(total.dtype))
        total += jnp.where(is_written.get(name, True), squares.T, 0).sum()
    return jnp.sqrt(total)


def make_step(
    loss: Loss,
    optimizer: optax.GradientTransformation,
    *,
    gradient: Gradient | None = None,
    reduction: str = "mean",
    tables: Sequence[Table] = (),
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
    norms: bool = False,
) -> Callable[[TrainState, PyTree], tuple[TrainState, StepInfo]]:
    """Returns the compiled `step(state, batch) -> (state, info)`, which donates its state.

    `batch` is what the loss takes, or several such with example weights, as `Microbatches`.

    >>> optimizer = optax.sgd(0.25)
    >>> step = make_step(lambda mean, batch, key: (batch - mean) ** 2, optimizer)
    >>> state, info = step(TrainState.create(0.0, optimizer), jnp.array([1.0, 3.0]))
    >>> print(info.loss, state.params)
    5.0 1.0

    Args:
        loss: `loss(params, batch, key)` gives one loss for each example, a scalar for the batch or
            `Weighted` losses, alone or as `(losses, metrics)`. If the state has a `model_state`,
            that is a fourth argument, and the result is `(losses, metrics, new_model_state)`.
        optimizer: Any optax optimizer. It is offered `value`, `grad` and `value_fn`.
        gradient: Replaces `jax.grad`: `gradient(params, batch, key, d_losses)` is the gradient
            of `sum(d_losses * losses)`.
        reduction: Whether to descend the weighted "mean" or "sum" of the losses.
        tables: The parameters to update row-sparsely.
        compute_dtype: Such as "bfloat16": the loss gets the parameters in it, while the gradients
            and the optimizer keep their own precision. The batch is left as it is.
        mesh: The devices that share each step's work.
        norms: Whether to add the metrics "gradient_norm" and "update_norm".
    """
    placement = Placement(None if mesh is None else data_parallel(mesh))
    objective = Objective(loss, gradient, reduction, compute_dtype, placement)
    return jax.jit(Step(objective, optimizer, tuple(tables), norms), donate_argnums=0)
