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
    """The parameters of both models: two embedding tables of the same shape.

    Attributes:
        words: The vectors that predict, and that are kept as the result.
        contexts: The vectors of the words being predicted.
    """

    words: Embedding
    contexts: Embedding


class Blocks(NamedTuple):
    """A batch of short stretches of text. Each array is [blocks, length].

    There are 2 to 16 blocks, or a multiple of 16.

    Attributes:
        ids: The words' rows in the tables.
        lines: Each word's line number, 0 or more. A window holds only words of one line.
        noise: Each word's weight as a negative sample: how much more often it should be drawn
            than it occurs in batches. Ones give the batches' own distribution.
    """

    ids: Any
    lines: Any
    noise: Any


@dataclass(frozen=True)
class Sampling:
    """The settings of the objective.

    Attributes:
        window: How far a word's context reaches at most, on each side.
        negatives: How many noise words each true pair is set against.
    """

    window: int = 5
    negatives: int = 5

    def __post_init__(self) -> None:
        require_count("window", self.window)
        require_count("negatives", self.negatives)


def init(key: jax.Array | int, config: embedding.Config, *, spread: float = 0.02) -> Word2Vec:
    """Returns tables as word2vec starts them: small uniform word vectors, and zero contexts.

    NumPy draws the numbers, because on a CPU compiling and running JAX's generator takes about
    as long as training on a small corpus.

    Args:
        key: A random key, or its seed. A seed gives the same values, and compiles nothing.
        config: The numbers of words and dimensions.
        spread: The word vectors lie between -spread and spread; the unknown word's is zero.

    >>> init(jax.random.key(0), embedding.Config(words=4, dim=3)).words.vectors.shape
    (5, 3)
    """
    shape = config.words + 1, config.dim

    def draw(seed: int) -> Word2Vec:
        words = np.random.default_rng(seed).random(shape, np.float32)
        words -= 0.5
        words *= 2 * spread
        words[-1] = 0
        return Word2Vec(Embedding(words), Embedding(np.zeros(shape, np.float32)))

    if isinstance(key, int | np.integer):
        return draw(key)
    table = Embedding(jax.ShapeDtypeStruct(shape, np.float32))
    return jax.pure_callback(
        lambda bits: draw(int.from_bytes(np.asarray(bits, ">u4").tobytes())),
        Word2Vec(table, table),
        jax.random.key_data(key),
        vmap_method="sequential",
    )


def window_chances(distance: Any, window: int) -> np.ndarray:
    """Returns the chance that a window, of a size drawn from 1 to `window`, reaches so far."""
    return np.where(distance > 0, np.maximum(0, 1 - (distance - 1) / window), 0)


def window_matrix(lines: jax.Array, window: int, dtype: Any) -> jax.Array:
    """Returns [blocks, i, j]: the chance that the window of position i holds position j."""
    places = np.arange(lines.shape[1])
    chances = window_chances(abs(places[:, None] - places), window).astype(dtype)
    return jnp.where(lines[:, :, None] == lines[:, None, :], chances, 0)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _window_sums(window: int, lines: jax.Array, x: jax.Array) -> jax.Array:
    """Returns the window matrix times x, as a sum of shifts. Arrays are [length, blocks, ...]."""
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
    """Reshapes [length, blocks, ...] to [groups, group, ...].

    A group is one position of neighbouring blocks, whose words are each other's negatives.
    """
    return x.reshape(-1, min(GROUP, x.shape[1]), *x.shape[2:])


def group_weights(noise: jax.Array, negatives: int, own: float) -> tuple[jax.Array, np.ndarray]:
    """Returns the weight and the sign of each score within a group.

    Args:
        noise: [length, blocks] the words' weights as negatives.
        negatives: The total weight that the other words of a position's group share.
        own: The weight of a position's own word, as a true pair.

    Returns:
        Weights [groups, i, j] for position i against word j, and signs [i, j]: -1 for a true
        pair and +1 for noise.
    """
    noise = in_groups(noise)[:, None, :]
    is_own = np.eye(noise.shape[-1], dtype=noise.dtype)
    return noise * ((1 - is_own) * negatives / (len(is_own) - 1)) + own * is_own, 1 - 2 * is_own


@jax.custom_jvp
def _softplus(x: jax.Array) -> jax.Array:
    """Returns log(1 + exp(x)), or -log sigmoid(-x). It shares one tanh with its derivative."""
    return jnp.maximum(x, 0) - jnp.log(0.5 + 0.5 * abs(jnp.tanh(0.5 * x)))


_softplus.defjvps(lambda tangent, _, x: tangent * (0.5 + 0.5 * jnp.tanh(0.5 * x)))


@jax.custom_vjp
def _dots(x: jax.Array, y: jax.Array) -> jax.Array:
    """Returns the dot product of each row of x with each row of y, group by group."""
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
    """Returns each position's loss against its group's words. Arrays are [length, blocks, ...]."""
    weights, signs = group_weights(noise.astype(hidden.dtype), negatives, own)
    scores = _dots(in_groups(hidden), in_groups(contexts))
    return (weights * _softplus(signs * scores)).sum(-1).reshape(noise.shape)


def _check(params: Word2Vec, batch: Blocks) -> None:
    require_in_range("word id", batch.ids, len(params.words.vectors))


def look_up(params: Word2Vec, ids: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the word vectors and the context vectors of some ids, each [..., dim]."""
    return jnp.asarray(params.words.vectors)[ids], jnp.asarray(params.contexts.vectors)[ids]


@checked_by(_check)
def skipgram_loss(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    *,
    sampling: Sampling = Sampling(),
) -> jax.Array:
    """Returns skip-gram's loss for each word of a batch, [blocks, length].

    A word's vector w must tell the context vectors c of its window from noise n:

        loss = sum over c of (-log sigmoid(w . c) - negatives * mean over n of log sigmoid(-w . n))

    Args:
        params: The two tables.
        batch: The text. Its float weights are cast to the tables' dtype.
        key: Unused, since nothing is drawn; `fit` passes one to every loss.
        sampling: The window and the number of negatives.

    With zero contexts every term is log 2, and each word here has one true pair and 5 negatives:

    >>> params = init(0, embedding.Config(words=4, dim=3))
    >>> batch = Blocks(np.array([[0, 1], [2, 3]]), np.zeros((2, 2), int), np.ones((2, 2)))
    >>> print(np.round(skipgram_loss(params, batch) / np.log(2)))
    [[6. 6.]
     [6. 6.]]
    """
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
    """Returns CBOW's loss for each word of a batch, [blocks, length].

    The mean h of a window's word vectors must tell its middle word's context c from noise n:

        loss = -log sigmoid(h . c) - negatives * mean over n of log sigmoid(-h . n)

    A word alone on its line has no loss. The arguments are those of `skipgram_loss`.
    """
    _check(params, batch)
    words, contexts = look_up(params, batch.ids.T)
    window_sums = partial(_window_sums, sampling.window, batch.lines.T)
    sizes = window_sums(jnp.ones_like(words[..., :1]))
    means = window_sums(words) * (1 / jnp.where(sizes > 0, sizes, 1))
    losses = _group_losses(means, contexts, batch.noise.T, sampling.negatives, own=1)
    losses = jnp.where(sizes[..., 0] > 0, losses, 0).T
    return nan_outside_range(losses, batch.ids, len(params.words.vectors))
