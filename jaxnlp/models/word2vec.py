"""Skip-gram and CBOW with negative sampling (Mikolov and others, 2013), on blocks of text.

A batch is [blocks, length]: each block is a short stretch of the corpus. A word is looked up
once, however many pairs it is in. Along a block, a banded matrix says which words are in each
other's windows. Across blocks the words are unrelated, so they serve as each other's negative
samples. What the original leaves to chance is replaced by its expectation: the shrinking window
becomes a weight for each distance.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxnlp.errors import require_count
from jaxnlp.models import embedding
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.ranges import checked_by, nan_outside_range, require_in_range

GROUP = 16  # this many neighbouring blocks, or all if there are fewer, share their negatives


class Word2Vec(struct.PyTreeNode):
    words: Embedding  # the vectors that are kept
    contexts: Embedding  # those of the words being predicted


class Blocks(NamedTuple):
    ids: Any  # [blocks, length]
    lines: Any  # [blocks, length] 0 or more; a window holds only words of the same line
    noise: Any  # [blocks, length] how much more often the word should be a negative than it is


@dataclass(frozen=True)
class Sampling:
    """How far a window reaches at most, and how many negatives each true pair is worth."""

    window: int = 5
    negatives: int = 5

    def __post_init__(self) -> None:
        require_count("window", self.window)
        require_count("negatives", self.negatives)


def init(key: jax.Array, config: embedding.Config) -> Word2Vec:
    words = embedding.init(key, config)
    return Word2Vec(words, jax.tree.map(jnp.zeros_like, words))


def window_chances(distance: Any, window: int) -> np.ndarray:
    """The chance that a window, of a size drawn from 1 to `window`, holds a word so far away."""
    return np.where(distance > 0, np.maximum(0, 1 - (distance - 1) / window), 0)


def window_matrix(lines: jax.Array, window: int, dtype: Any) -> jax.Array:
    """[blocks, i, j]: the chance that i's window holds j."""
    places = np.arange(lines.shape[1])
    chances = window_chances(abs(places[:, None] - places), window).astype(dtype)
    return jnp.where(lines[:, :, None] == lines[:, None, :], chances, 0)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _window_sums(window: int, lines: jax.Array, x: jax.Array) -> jax.Array:
    """The window matrix times x, as a sum of shifts, for arrays that are [length, blocks, ...]."""
    padded_lines = jnp.pad(lines, [(window, window), (0, 0)], constant_values=-1)
    padded = jnp.pad(x, [(window, window), (0, 0), (0, 0)])
    total = jnp.zeros_like(x)
    for start in (*range(window), *range(window + 1, 2 * window + 1)):
        part, chance = slice(start, start + len(x)), window_chances(abs(start - window), window)
        total += (
            jnp.where(padded_lines[part] == lines, chance.astype(x.dtype), 0)[..., None]
            * padded[part]
        )
    return total


# The matrix is symmetric, so the gradient is the same sum: one loop, and no padded arrays to add.
_window_sums.defvjp(
    lambda window, lines, x: (_window_sums(window, lines, x), lines),
    lambda window, lines, d_sums: (None, _window_sums(window, lines, d_sums)),
)


def in_groups(x: jax.Array) -> jax.Array:
    """[length, blocks, ...] to [groups, group, ...]: one position of neighbouring blocks."""
    return x.reshape(-1, min(GROUP, x.shape[1]), *x.shape[2:])


def group_weights(noise: jax.Array, negatives: int, own: float) -> tuple[jax.Array, np.ndarray]:
    """For position i against word j of its group, the weight and the sign of the score.

    A position's own word is a true pair of weight `own`. The others share `negatives`.
    """
    noise = in_groups(noise)[:, None, :]
    is_own = np.eye(noise.shape[-1], dtype=noise.dtype)
    return noise * ((1 - is_own) * negatives / (len(is_own) - 1)) + own * is_own, 1 - 2 * is_own


@jax.custom_jvp
def _softplus(x: jax.Array) -> jax.Array:
    """log(1 + exp(x)), which is -log sigmoid(-x). It shares one tanh with its derivative."""
    return jnp.maximum(x, 0) - jnp.log(0.5 + 0.5 * abs(jnp.tanh(0.5 * x)))


_softplus.defjvps(lambda tangent, _, x: tangent * (0.5 + 0.5 * jnp.tanh(0.5 * x)))


@jax.custom_vjp
def _dots(x: jax.Array, y: jax.Array) -> jax.Array:
    """Each row of x with each row of y, group by group."""
    return jnp.matmul(x, y.mT, preferred_element_type=jnp.promote_types(x.dtype, jnp.float32))


def _dots_backward(saved: tuple[jax.Array, jax.Array], d_dots: jax.Array) -> tuple[Any, Any]:
    # Without this barrier, XLA computes the derivative a second time for the transpose.
    d_dots = jax.lax.optimization_barrier(d_dots.astype(saved[0].dtype))
    # Left to itself, XLA folds the transpose into a product that is three times slower on a CPU.
    return d_dots @ saved[1], jax.lax.optimization_barrier(d_dots.mT) @ saved[0]


_dots.defvjp(lambda x, y: (_dots(x, y), (x, y)), _dots_backward)


def _group_losses(
    hidden: jax.Array, contexts: jax.Array, noise: jax.Array, negatives: int, own: float
) -> jax.Array:
    """All the arrays are [length, blocks, ...]."""
    weights, signs = group_weights(noise.astype(hidden.dtype), negatives, own)
    scores = _dots(in_groups(hidden), in_groups(contexts))
    return (weights * _softplus(signs * scores)).sum(-1).reshape(noise.shape)


def _check(params: Word2Vec, batch: Blocks) -> None:
    require_in_range("word id", batch.ids, len(params.words.vectors))


def look_up(params: Word2Vec, ids: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jnp.asarray(params.words.vectors)[ids], jnp.asarray(params.contexts.vectors)[ids]


@checked_by(_check)
def skipgram_loss(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    *,
    sampling: Sampling = Sampling(),
) -> jax.Array:
    """[blocks, length]: each word's vector must tell the words in its window from noise."""
    _check(params, batch)
    words, contexts = look_up(params, batch.ids)
    windows = window_matrix(batch.lines, sampling.window, words.dtype)
    true_pairs = (windows * _softplus(-_dots(words, contexts))).sum(-1)
    across = words.swapaxes(0, 1), contexts.swapaxes(0, 1), batch.noise.T
    noise = windows.sum(-1) * _group_losses(*across, sampling.negatives, own=0).T
    return nan_outside_range(true_pairs + noise, batch.ids, len(params.words.vectors))


@checked_by(_check)
def cbow_loss(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    *,
    sampling: Sampling = Sampling(),
) -> jax.Array:
    """[blocks, length]: the mean of each window must tell its middle word from noise."""
    _check(params, batch)
    words, contexts = look_up(params, batch.ids.T)
    window_sums = partial(_window_sums, sampling.window, batch.lines.T)
    sizes = window_sums(jnp.ones_like(words[..., :1]))
    means = window_sums(words) * (1 / jnp.where(sizes > 0, sizes, 1))
    losses = _group_losses(means, contexts, batch.noise.T, sampling.negatives, own=1)
    losses = jnp.where(sizes[..., 0] > 0, losses, 0).T
    return nan_outside_range(losses, batch.ids, len(params.words.vectors))
