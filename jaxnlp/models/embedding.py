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
    """The size of a table: how many words it knows, and the dimension of their vectors."""

    words: int
    dim: int

    def __post_init__(self) -> None:
        require_count("words", self.words)
        require_count("dim", self.dim)


class Embedding(struct.PyTreeNode):
    """The parameters: `vectors`, [words + 1, dim], whose last row is the unknown word's."""

    vectors: Any

    @property
    def unknown_id(self) -> int:
        """The id of the last row, which also pads."""
        return len(self.vectors) - 1


def init(key: jax.Array, config: Config) -> Embedding:
    """Returns a table of random vectors of about unit length, and zeros for the unknown word."""
    vectors = jax.random.normal(key, (config.words + 1, config.dim)) / config.dim**0.5
    return Embedding(vectors.at[-1].set(0))


def apply(params: Embedding, ids: Any) -> jax.Array:
    """Returns the vectors [..., dim] of integer ids [...].

    It is `one_hot(ids) @ vectors`, without the work. An id outside the table is an error, or under
    `jit`, where its value cannot be seen, gives NaN.

    >>> table = Embedding(jnp.array([[1.0, 2.0], [3.0, 4.0], [0.0, 0.0]]))
    >>> apply(table, [1, 0]).tolist()
    [[3.0, 4.0], [1.0, 2.0]]
    """
    size = len(params.vectors)
    require_in_range("word id", ids, size)
    ids = jnp.asarray(ids)
    return nan_outside_range(jnp.asarray(params.vectors)[ids], ids[..., None], size)


def mean(params: Embedding, ids: Any) -> jax.Array:
    """Returns each text's mean vector over its known words, [..., dim], from ids [..., words].

    Pad with `unknown_id`. A text with no known word gives zeros.

    >>> table = Embedding(jnp.array([[1.0, 2.0], [3.0, 4.0], [0.0, 0.0]]))
    >>> mean(table, [[0, 1, table.unknown_id]]).tolist()
    [[2.0, 3.0]]
    """
    is_known = (jnp.asarray(ids) != params.unknown_id)[..., None]
    return (apply(params, ids) * is_known).sum(-2) / jnp.maximum(is_known.sum(-2), 1)


def unit(vectors: Any) -> jax.Array:
    """Returns vectors [..., dim] scaled to length 1. Zeros stay zeros, with a finite gradient."""
    squares = jnp.square(vectors).sum(-1, keepdims=True)
    return vectors * jax.lax.rsqrt(jnp.where(squares > 0, squares, 1))


def cosine(first: Any, second: Any) -> jax.Array:
    """Returns the cosine of the angle between vectors [..., dim], or 0 if either is zero."""
    return (unit(first) * unit(second)).sum(-1)
