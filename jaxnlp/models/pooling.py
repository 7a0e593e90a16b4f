"""Pooling: from a text's token vectors to one vector, as sentence-transformers defines it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.errors import require_choice
from jaxnlp.models.embedding import unit
from jaxnlp.models.encoder import Dense, dense, gelu
from jaxnlp.models.losses import at_least_float32

MODES = "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"
ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "identity": lambda x: x,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "gelu": gelu,
}


@dataclass(frozen=True)
class Config:
    """How to pool.

    Attributes:
        modes: Some of `MODES`. Their results are concatenated.
        activations: One of `ACTIVATIONS` for each dense layer that follows.
        normalize: Whether the result is scaled to length 1.
    """

    modes: tuple[str, ...] = ("mean",)
    activations: tuple[str, ...] = ()
    normalize: bool = False

    def __post_init__(self) -> None:
        for mode in self.modes or [None]:
            require_choice("the pooling mode", mode, MODES)
        for activation in self.activations:
            require_choice("a dense layer's activation", activation, ACTIVATIONS)


class Pooling(struct.PyTreeNode):
    """The dense layers after pooling, of which most checkpoints have none, and a `Config`."""

    layers: tuple[Dense, ...]
    config: Config = struct.field(pytree_node=False)


def token_ranks(mask: jax.Array, skip: Any) -> jax.Array:
    """Returns each token's number in its text, from 1, and 0 for those that are not pooled."""
    ranks = jnp.cumsum(mask, -1) * mask
    return jnp.where(ranks > skip, ranks, 0)


def token_weights(mode: str, ranks: jax.Array, skip: Any, dtype: Any) -> jax.Array:
    """Returns each token's weight, [..., length]. Every mode but "max" is a weighted sum."""
    is_pooled = ranks > 0
    if mode == "cls":
        return (ranks == skip + 1).astype(dtype)
    if mode == "lasttoken":
        return (is_pooled & (ranks == ranks.max(-1, keepdims=True))).astype(dtype)
    weights = (ranks if mode == "weightedmean" else is_pooled).astype(dtype)
    total = jnp.maximum(weights.sum(-1, keepdims=True), 1)
    return weights / (jnp.sqrt(total) if mode == "mean_sqrt_len_tokens" else total)


def pool(hidden: jax.Array, mask: jax.Array, mode: str, skip: Any = 0) -> jax.Array:
    """Returns [..., width] by one mode; zeros for a text without tokens. See `apply`."""
    hidden, ranks = at_least_float32(hidden), token_ranks(mask, skip)
    if mode == "max":
        largest = jnp.where(ranks[..., None] > 0, hidden, -jnp.inf).max(-2)
        return jnp.where(ranks.any(-1, keepdims=True), largest, 0)
    return jnp.einsum("...l,...lw->...w", token_weights(mode, ranks, skip, hidden.dtype), hidden)


def apply(params: Pooling, hidden: jax.Array, mask: jax.Array, skip: Any = 0) -> jax.Array:
    """Returns a vector for each text: pooled, through any dense layers, and normalized if asked.

    Args:
        params: The layers and the config.
        hidden: The token vectors, [..., length, width].
        mask: Which tokens are the text's, [..., length]. Leading axes broadcast with `hidden`'s.
        skip: How many of each text's first tokens to leave out, such as those of a prompt.

    >>> hidden = jnp.array([[1.0, 0.0], [3.0, 2.0], [9.0, 9.0]])
    >>> apply(Pooling((), Config()), hidden, jnp.array([True, True, False])).tolist()
    [2.0, 1.0]
    """
    x = jnp.concatenate([pool(hidden, mask, mode, skip) for mode in params.config.modes], -1)
    for layer, activation in zip(params.layers, params.config.activations, strict=True):
        x = ACTIVATIONS[activation](dense(layer, x))
    return unit(x) if params.config.normalize else x
