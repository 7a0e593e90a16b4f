"""The embedding table: a vector for each word, and a last row for every unknown word."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.errors import require_count
from jaxnlp.models.ranges import nan_outside_range, require_in_range


@dataclass(frozen=True)
class Config:
    words: int
    dim: int

    def __post_init__(self) -> None:
        require_count("words", self.words)
        require_count("dim", self.dim)


class Embedding(struct.PyTreeNode):
    vectors: Any  # [words + 1, dim]

    @property
    def unknown_id(self) -> int:
        return len(self.vectors) - 1


def init(key: jax.Array, config: Config) -> Embedding:
    """Random vectors of about unit length, and zeros for the unknown word."""
    vectors = jax.random.normal(key, (config.words + 1, config.dim)) / config.dim**0.5
    return Embedding(vectors.at[-1].set(0))


def apply(params: Embedding, ids: Any) -> jax.Array:
    """Integer ids [...] to vectors [..., dim]. It is `one_hot(ids) @ vectors`, without the work."""
    size = len(params.vectors)
    require_in_range("word id", ids, size)
    ids = jnp.asarray(ids)
    return nan_outside_range(jnp.asarray(params.vectors)[ids], ids[..., None], size)


def mean(params: Embedding, ids: Any) -> jax.Array:
    """Whole texts: [..., words] to the mean of the known words' vectors, [..., dim].

    Pad with `unknown_id`. A text with no known word gives zeros.
    """
    is_known = (jnp.asarray(ids) != params.unknown_id)[..., None]
    return (apply(params, ids) * is_known).sum(-2) / jnp.maximum(is_known.sum(-2), 1)


def unit(vectors: Any) -> jax.Array:
    """Scaled to length 1 along the last axis. Zeros stay zeros, and have a finite gradient."""
    squares = jnp.square(vectors).sum(-1, keepdims=True)
    return vectors * jax.lax.rsqrt(jnp.where(squares > 0, squares, 1))


def cosine(first: Any, second: Any) -> jax.Array:
    """The cosine of the angle between vectors, along the last axis; 0 if either is zero."""
    return (unit(first) * unit(second)).sum(-1)
