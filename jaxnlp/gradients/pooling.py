"""Pooling, differentiated by hand. `d_x` is the loss's derivative by `x`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxnlp.gradients.encoder import dense_backward, gelu_slope
from jaxnlp.models import pooling
from jaxnlp.models.embedding import unit
from jaxnlp.models.encoder import Dense, dense
from jaxnlp.models.pooling import Pooling

_SLOPES: dict[str, Callable[[jax.Array], jax.Array]] = {
    "identity": jnp.ones_like,
    "tanh": lambda z: 1 - jnp.tanh(z) ** 2,
    "relu": lambda z: z > 0,
    "gelu": gelu_slope,
}


def unit_backward(x: jax.Array, d_unit: jax.Array) -> jax.Array:
    """Returns d_x for u = x / |x|. A move along u changes nothing: dx = (du - u (u.du)) / |x|."""
    u, length = unit(x), jnp.linalg.norm(x, axis=-1, keepdims=True)
    return (d_unit - u * (u * d_unit).sum(-1, keepdims=True)) / jnp.where(length > 0, length, 1)


def pool_backward(
    hidden: jax.Array, mask: jax.Array, mode: str, skip: Any, d_pooled: jax.Array
) -> jax.Array:
    """Returns d_hidden for `models.pooling.pool`.

    A weighted sum hands each token the derivative times its weight. A maximum hands each feature's
    derivative to the token that holds it, in equal parts if several do.
    """
    ranks = pooling.token_ranks(mask, skip)
    if mode == "max":
        largest = pooling.pool(hidden, mask, mode, skip)[..., None, :]
        holds = (ranks[..., None] > 0) & (hidden == largest)
        weights = holds.astype(hidden.dtype) / jnp.maximum(holds.sum(-2, keepdims=True), 1)
    else:
        weights = pooling.token_weights(mode, ranks, skip, hidden.dtype)[..., None]
    return weights * d_pooled[..., None, :]


def backward(
    params: Pooling, hidden: jax.Array, mask: jax.Array, skip: Any, d_vectors: jax.Array
) -> tuple[Pooling, jax.Array]:
    """Returns the derivatives by the parameters and by `hidden` of `models.pooling.apply`.

    `hidden` [..., length, width] and `mask` [..., length] must have the same leading axes.
    """
    modes, steps = params.config.modes, []
    x = jnp.concatenate([pooling.pool(hidden, mask, mode, skip) for mode in modes], -1)
    for layer, activation in zip(params.layers, params.config.activations, strict=True):
        z = dense(layer, x)
        steps.append((layer, x, _SLOPES[activation](z)))
        x = pooling.ACTIVATIONS[activation](z)

    d_x = unit_backward(x, d_vectors) if params.config.normalize else d_vectors
    grads: list[Dense] = []
    for layer, inputs, slope in reversed(steps):
        d_layer, d_x = dense_backward(layer, inputs, d_x * slope)
        grads.insert(0, d_layer)
    parts = zip(modes, jnp.split(d_x, len(modes), axis=-1), strict=True)
    d_hidden = [pool_backward(hidden, mask, mode, skip, d_pooled) for mode, d_pooled in parts]
    return params.replace(layers=tuple(grads)), jnp.stack(d_hidden).sum(0)
