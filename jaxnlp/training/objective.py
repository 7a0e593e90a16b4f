"""One microbatch through the user's loss: weighted sums of the loss, metrics and gradient.

Sums, unlike means, add up exactly over uneven microbatches, devices and steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.errors import JaxnlpError
from jaxnlp.training.data import Microbatches
from jaxnlp.trees import PyTree, named_leaves, require_same_shapes

Loss: TypeAlias = Callable[..., Any]
Gradient: TypeAlias = Callable[[PyTree, PyTree, jax.Array, jax.Array], PyTree]


class Sums(struct.PyTreeNode):
    weight: jax.Array
    loss: jax.Array
    metrics: dict[str, jax.Array]
    grads: PyTree = None


@dataclass(frozen=True)
class Objective:
    loss: Loss
    gradient: Gradient | None = None
    reduction: str = "mean"
    compute_dtype: Any = None

    def sums(
        self, params: PyTree, model_state: PyTree, one: Microbatches, key: jax.Array, *, grad: bool
    ) -> tuple[Sums, PyTree]:
        """The sums for a single microbatch, and the model's new state."""
        run = partial(self._with_gradient if grad else self._forward, params, model_state, key)
        if one.short_size and not self._can_mask(params, model_state, one.batch, key):
            # A mask cannot take padding out of a scalar or of batch statistics, so cut it off.
            return jax.lax.cond(
                one.weights[-1] > 0, lambda: run(one), lambda: run(one[: one.short_size])
            )
        return run(one)

    def _can_mask(self, params: PyTree, model_state: PyTree, batch: PyTree, key: jax.Array) -> bool:
        outputs = jax.eval_shape(self._call, params, model_state, batch, key)
        return model_state is None and all(leaf.ndim for leaf in jax.tree.leaves(outputs))

    def _call(
        self, params: PyTree, model_state: PyTree, batch: PyTree, key: jax.Array
    ) -> tuple[jax.Array, dict[str, Any], PyTree]:
        params, batch = cast_floats((params, batch), self.compute_dtype)
        if model_state is None:
            output = self.loss(params, batch, key)
            output = (*output, None) if isinstance(output, tuple) else (output, {}, None)
        else:
            output = self.loss(params, batch, key, model_state)
        if not (isinstance(output, tuple) and len(output) == 3 and isinstance(output[1], dict)):
            raise JaxnlpError(
                "the loss must return losses or (losses, dict of metrics); "
                "with model_state, (losses, dict of metrics, new model_state)"
            )
        return jnp.asarray(output[0]), named_leaves(output[1]), output[2]

    def _forward(
        self, params: PyTree, model_state: PyTree, key: jax.Array, one: Microbatches
    ) -> tuple[Sums, PyTree]:
        losses, metrics, model_state = self._call(params, model_state, one.batch, key)
        weights = _weights(one, losses)
        totals = {
            name: _weighted_sum(f"metric {name!r}", jnp.asarray(values), weights, weights.sum())
            for name, values in metrics.items()
        }
        loss = _weighted_sum("the loss", losses, weights, self._scalar_weight(weights))
        return Sums(weights.sum(), loss, totals), model_state

    def _scalar_weight(self, weights: jax.Array) -> jax.Array:
        """A scalar loss is taken to be its microbatch's own mean or sum."""
        return weights.sum() if self.reduction == "mean" else jnp.sign(weights.sum())

    def _with_gradient(
        self, params: PyTree, model_state: PyTree, key: jax.Array, one: Microbatches
    ) -> tuple[Sums, PyTree]:
        def total(params: PyTree) -> tuple[jax.Array, tuple[Sums, PyTree]]:
            sums, new_state = self._forward(params, model_state, key, one)
            return sums.loss, (sums, new_state)

        if self.gradient is None:
            grads, (sums, new_state) = jax.grad(total, has_aux=True)(params)
            # JAX's gradient of a complex parameter points the wrong way for descent.
            return sums.replace(grads=jax.tree.map(jnp.conj, grads)), new_state

        _, (sums, new_state) = total(params)
        losses = jax.eval_shape(self._call, params, model_state, one.batch, key)[0]
        weights = _weights(one, losses)
        d_losses = weights if losses.ndim else self._scalar_weight(weights)
        grads = self.gradient(params, one.batch, key, d_losses.astype(losses.dtype))
        require_same_shapes(grads, params, "the gradient")
        return sums.replace(grads=grads), new_state


def cast_floats(tree: PyTree, dtype: Any) -> PyTree:
    if dtype is None:
        return tree
    return jax.tree.map(
        lambda x: x.astype(dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x, tree
    )


def _weights(one: Microbatches, losses: Any) -> jax.Array:
    dtype = jnp.promote_types(losses.dtype, jnp.float32)
    return jnp.ones(losses.shape, dtype) if one.weights is None else one.weights.astype(dtype)


def _weighted_sum(
    name: str, values: jax.Array, weights: jax.Array, scalar_weight: jax.Array
) -> jax.Array:
    if values.ndim == 0:
        weights = scalar_weight
    elif values.shape != weights.shape:
        raise JaxnlpError(
            f"{name} has shape {values.shape}; it must be a scalar or have one value for each "
            f"example, shape {weights.shape}"
        )
    return (jnp.where(weights > 0, values, 0) * weights).sum()
