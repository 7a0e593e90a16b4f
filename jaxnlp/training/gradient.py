"""The user's loss on one microbatch: its weighted sums, and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.errors import JaxnlpError, require_choice
from jaxnlp.training.data.sources import Check, Microbatches
from jaxnlp.training.placement import Placement
from jaxnlp.trees import PyTree, cast_floats, path_name, require_same_shapes

Loss: TypeAlias = Callable[..., Any]
Gradient: TypeAlias = Callable[[PyTree, PyTree, jax.Array, jax.Array], PyTree]


class Weighted(struct.PyTreeNode):
    """Losses or metrics with weights of their own, such as one for each token with its mask.

    The loop takes `sum(values * weights) / sum(weights)` over the whole step, so the result is the
    same however the step is split. No gradient flows through the weights.

    >>> def loss(params, batch, key):
    ...     errors = (params * batch["x"] - batch["y"]) ** 2  # [batch, tokens]
    ...     return Weighted(errors, batch["mask"])

    Attributes:
        values: [batch, ...], or a scalar for the whole microbatch.
        weights: Anything that broadcasts to the values; zero leaves a value out.
    """

    values: Any
    weights: Any


class Sum(struct.PyTreeNode):
    """A weighted sum and its weight. Unlike means, these add up over uneven microbatches."""

    total: jax.Array
    weight: jax.Array

    @property
    def mean(self) -> jax.Array:
        """The weighted mean; zero if nothing has any weight."""
        return self.total / jnp.where(self.weight > 0, self.weight, 1)


class Sums(struct.PyTreeNode):
    """What the loss measured on one or more microbatches."""

    loss: Sum
    metrics: dict[str, Sum]
    # For a scalar loss: how many microbatches had uneven weights, which it cannot apply.
    ignored_weights: jax.Array | None = None


Outcome: TypeAlias = tuple[Sums, PyTree, PyTree]  # sums, gradient or None, new model state


@dataclass(frozen=True)
class Objective:
    """A loss, how its values become the one number that a step descends, and where it runs."""

    loss: Loss
    gradient: Gradient | None = None
    reduction: str = "mean"
    compute_dtype: Any = None
    placement: Placement = field(default_factory=Placement)

    def __post_init__(self) -> None:
        require_choice("reduction", self.reduction, ("mean", "sum"))

    @property
    def plain_loss(self) -> Loss:
        """The loss under any `functools.partial`."""
        loss = self.loss
        while isinstance(loss, partial):
            loss = loss.func
        return loss

    @property
    def checks(self) -> list[Check]:
        """The loss's own check of a batch, if it has one, as those of `jaxnlp.models` do."""
        return [self.plain_loss.check] if hasattr(self.plain_loss, "check") else []

    def reduce(self, sums: Sums) -> jax.Array:
        """Returns the scalar to minimise."""
        return sums.loss.mean if self.reduction == "mean" else sums.loss.total

    def measure(
        self, params: PyTree, model_state: PyTree, one: Microbatches, key: jax.Array, *, grad: bool
    ) -> Outcome:
        """Returns one microbatch's sums, the gradient of `reduce` if asked, and the new state."""
        run = partial(self._with_gradient if grad else self._forward, params, model_state, key)
        if not one.short_size:
            return run(one)
        # A mask cannot take padding out of a scalar or of batch statistics, so cut it off.
        is_full = jnp.any(one.weights[-1] > 0)
        return jax.lax.cond(is_full, lambda: run(one), lambda: run(one[: one.short_size]))

    def call(
        self, params: PyTree, model_state: PyTree, batch: PyTree, key: jax.Array
    ) -> tuple[Any, dict[str, Any], PyTree]:
        """Calls the loss, in any of its forms. Returns `(losses, metrics, new_model_state)`."""
        params = cast_floats(params, self.compute_dtype)
        if model_state is None:
            output = self._call_loss(params, batch, key)
            output = (*output, None) if isinstance(output, tuple) else (output, {}, None)
        else:
            output = self._call_loss(params, batch, key, model_state)
        if not (isinstance(output, tuple) and len(output) == 3 and isinstance(output[1], dict)):
            raise JaxnlpError(
                "the loss must return losses or (losses, dict of metrics); "
                "with model_state, (losses, dict of metrics, new model_state)"
            )
        losses, metrics, new_state = output
        leaves = jax.tree.leaves_with_path(metrics, is_leaf=lambda leaf: isinstance(leaf, Weighted))
        return losses, {path_name(path): leaf for path, leaf in leaves}, new_state

    def _call_loss(self, *arguments: Any) -> Any:
        try:
            return self.loss(*arguments)
        except Exception:
            if not self.placement.is_explicit:
                raise
        # The loop shards automatically, but this loss names explicit axes, as `out_sharding=` does.
        return self.placement.with_explicit_axes(self.loss, *arguments)

    def _forward(
        self, params: PyTree, model_state: PyTree, key: jax.Array, one: Microbatches
    ) -> Outcome:
        losses, metrics, new_state = self.call(params, model_state, one.batch, key)
        losses, weight = self._weigh_losses(losses, one)
        sums = Sums(Sum(_total(losses), weight), {})
        for name, metric in metrics.items():
            weighted = _weigh(f"the metric {name!r}", metric, one)
            sums.metrics[name] = Sum(_total(weighted), weighted.weights.sum())
        if losses.values.ndim == 0 and one.weights is not None:
            sums = sums.replace(ignored_weights=jnp.int32(jnp.ptp(one.weights) > 0))
        return sums, None, jax.tree.map(_keep_precision, model_state, new_state)

    def _weigh_losses(self, losses: Any, one: Microbatches) -> tuple[Weighted, jax.Array]:
        """Returns the losses with their factors in the total, and the weight of that total."""
        weighted = _weigh("the loss", losses, one)
        weight = weighted.weights.sum()
        if self.reduction == "sum" and not isinstance(losses, Weighted) and jnp.ndim(losses) == 0:
            # The scalar is already the microbatch's sum.
            factor = 1 if one.weights is None else one.weights.max()
            weighted = weighted.replace(weights=jnp.asarray(factor, weight.dtype))
        return weighted, weight

    def _with_gradient(
        self, params: PyTree, model_state: PyTree, key: jax.Array, one: Microbatches
    ) -> Outcome:
        def reduced(params: PyTree) -> tuple[jax.Array, tuple[Sums, PyTree]]:
            sums, _, new_state = self._forward(params, model_state, key, one)
            return self.reduce(sums), (sums, new_state)

        if self.gradient is None:
            grads, (sums, new_state) = jax.grad(reduced, has_aux=True)(params)
            # JAX's gradient of a complex parameter points the wrong way for descent.
            return sums, jax.tree.map(jnp.conj, grads), new_state

        _, (sums, new_state) = reduced(params)
        losses = self.call(params, model_state, one.batch, key)[0]
        losses, weight = self._weigh_losses(losses, one)
        d_losses = self.reduce(Sums(Sum(losses.weights, weight), {}))
        grads = self.gradient(params, one.batch, key, d_losses.astype(losses.values.dtype))
        require_same_shapes(grads, params, "the gradient")
        return sums, grads, new_state


def _weigh(name: str, output: Any, one: Microbatches) -> Weighted:
    """Returns a loss or metric with a weight for each value, in at least float32."""
    has_own_weights, example_weights = isinstance(output, Weighted), one.weights
    values = jnp.asarray(output.values if has_own_weights else output)
    weights = jnp.ones(values.shape, jnp.promote_types(values.dtype, jnp.float32))
    if has_own_weights:
        weights *= jax.lax.stop_gradient(jnp.asarray(output.weights, weights.dtype))
    if weights.shape != values.shape:
        raise JaxnlpError(f"{name} has shape {values.shape}, but its weights {weights.shape}")
    if values.ndim == 0 and not has_own_weights:  # it stands for all the examples
        count = one.size if example_weights is None else example_weights.sum()
        return Weighted(values, weights * count)
    if example_weights is None:
        return Weighted(values, weights)
    if values.ndim == 0:
        return Weighted(values, weights * example_weights.max())
    # Without `Weighted`, a further axis is usually a mistake in broadcasting.
    leading = values.shape[: example_weights.ndim] if has_own_weights else values.shape
    if leading != example_weights.shape:
        raise JaxnlpError(
            f"{name} has shape {values.shape}; it must be a scalar or have one value for each "
            f"example, shape {example_weights.shape}. For a value for each token, return "
            "jaxnlp.training.Weighted(values, mask)"
        )
    further_axes = tuple(range(example_weights.ndim, values.ndim))
    return Weighted(values, weights * jnp.expand_dims(example_weights, further_axes))


def _total(weighted: Weighted) -> jax.Array:
    """Returns the weighted sum, to which a value of weight zero adds nothing, even if it is NaN."""
    return (jnp.where(weighted.weights != 0, weighted.values, 0) * weighted.weights).sum()


def _keep_precision(old: jax.Array, new: jax.Array) -> jax.Array:
    """Casts a float of the new model state back, since a compiled loop carries fixed types."""
    return jnp.asarray(new, old.dtype) if jnp.issubdtype(old.dtype, jnp.floating) else new
