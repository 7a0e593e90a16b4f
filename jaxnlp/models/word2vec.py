"""Skip-gram and CBOW with negative sampling (Mikolov and others, 2013), on blocks of text.

A batch is [length, blocks]: each column is a stretch of the corpus. A word is looked up once,
however many pairs it is in. The words along a row come from unrelated stretches, so they serve
as each other's negative samples. What the original leaves to chance is replaced by its
expectation: the shrinking window becomes a weight for each offset.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.errors import require_count
from jaxnlp.models import embedding
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.ranges import checked_by, require_in_range
from jaxnlp.models.windows import Band, offsets, shifted, window_dots, window_sum

GROUP = 16  # this many neighbouring blocks, or all if there are fewer, share their negatives


class Word2Vec(struct.PyTreeNode):
    words: Embedding  # the vectors that are kept
    contexts: Embedding  # those of the words being predicted


class Blocks(NamedTuple):
    ids: Any  # [length, blocks]
    lines: Any  # [length, blocks] 0 or more; a window holds only words of the same line
    noise: Any  # [length, blocks] how much more often the word should be a negative than it is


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


def window_weights(lines: jax.Array, window: int, dtype: Any) -> Band:
    """The chance that a window of a size drawn from 1 to `window` holds each offset."""
    return [
        (other == lines).astype(dtype) * (1 - (abs(offset) - 1) / window)
        for offset, other in zip(offsets(window), shifted(lines, window, fill=-1), strict=True)
    ]


def in_groups(x: jax.Array) -> jax.Array:
    """[length, blocks, ...] to [groups, group, ...]."""
    return x.reshape(-1, min(GROUP, x.shape[1]), *x.shape[2:])


def group_weights(noise: jax.Array, negatives: int, own: float) -> tuple[jax.Array, jax.Array]:
    """For position i against word j of its group, the weight and the sign of the score.

    A position's own word is a true pair of weight `own`. The others share `negatives`.
    """
    noise = in_groups(noise)[:, None, :]
    is_own = jnp.eye(noise.shape[-1], dtype=noise.dtype)
    return noise * (1 - is_own) * (negatives / (len(is_own) - 1)) + own * is_own, 1 - 2 * is_own


@jax.custom_jvp
def _softplus(x: jax.Array) -> jax.Array:
    """log(1 + exp(x)), which is -log sigmoid(-x)."""
    return jax.nn.softplus(x)


# The sigmoid by way of tanh, which is the quickest of its forms.
_softplus.defjvps(lambda tangent, _, x: tangent * (0.5 + 0.5 * jnp.tanh(0.5 * x)))


def _group_losses(
    hidden: jax.Array, contexts: jax.Array, noise: jax.Array, negatives: int, own: float
) -> jax.Array:
    weights, signs = group_weights(noise.astype(hidden.dtype), negatives, own)
    scores = jnp.einsum("gid,gjd->gij", in_groups(hidden), in_groups(contexts))
    return (weights * _softplus(signs * scores)).sum(-1).reshape(noise.shape)


def _check(params: Word2Vec, batch: Blocks) -> None:
    require_in_range("word id", batch.ids, len(params.words.vectors))


def look_up(params: Word2Vec, batch: Blocks) -> tuple[jax.Array, jax.Array]:
    return embedding.apply(params.words, batch.ids), embedding.apply(params.contexts, batch.ids)


@checked_by(_check)
def skipgram_loss(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    *,
    sampling: Sampling = Sampling(),
) -> jax.Array:
    """[length, blocks]: each word's vector must tell the words in its window from noise."""
    words, contexts = look_up(params, batch)
    band = window_weights(batch.lines, sampling.window, words.dtype)
    scores = window_dots(words, contexts, sampling.window)
    true_pairs = sum(weight * _softplus(-score) for weight, score in zip(band, scores, strict=True))
    return true_pairs + sum(band) * _group_losses(
        words, contexts, batch.noise, sampling.negatives, 0
    )


def mean_weights(band: Band) -> tuple[Band, jax.Array]:
    """Scaled to add up to 1, and whether a position has any context at all."""
    total = sum(band[1:], band[0])
    return [weight / jnp.where(total > 0, total, 1) for weight in band], total > 0


@checked_by(_check)
def cbow_loss(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    *,
    sampling: Sampling = Sampling(),
) -> jax.Array:
    """[length, blocks]: the mean of each window must tell its middle word from noise."""
    words, contexts = look_up(params, batch)
    band, has_context = mean_weights(window_weights(batch.lines, sampling.window, words.dtype))
    hidden = window_sum(band, words)
    return has_context * _group_losses(hidden, contexts, batch.noise, sampling.negatives, 1)
