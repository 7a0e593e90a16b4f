"""Skip-gram and CBOW, differentiated by hand. `d_x` is the loss's derivative by `x`.

Every term of either loss is w * softplus(sign * s), where s = u . v and the sign is -1 for a true
pair and +1 for noise. Since softplus' = sigmoid:

    ds = w * sign * sigmoid(sign * s),    du = ds * v,    dv = ds * u
"""

import jax
import jax.numpy as jnp

from jaxnlp.models import word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.windows import offsets, shifted
from jaxnlp.models.word2vec import Blocks, Sampling, Word2Vec, in_groups


def lookup_backward(table: Embedding, ids: jax.Array, d_rows: jax.Array) -> Embedding:
    """A lookup is one_hot(ids) @ table, so a row gets the sum over every use of its id."""
    return Embedding(jnp.zeros_like(table.vectors).at[ids].add(d_rows))


def _send_back(d_shifted: list[jax.Array], window: int) -> jax.Array:
    """Position i read position i + offset, so its derivative belongs there.

    Rolling wraps around, but a position that read past the end did so with weight zero.
    """
    return jnp.stack(
        [jnp.roll(d, k, 0) for d, k in zip(d_shifted, offsets(window), strict=True)]
    ).sum(0)


def _group_backward(
    hidden: jax.Array,
    contexts: jax.Array,
    weights_and_signs: tuple[jax.Array, jax.Array],
    d_losses: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """S = H C^T within each group, so dH = dS C and dC = dS^T H."""
    (weights, signs), h, c = weights_and_signs, in_groups(hidden), in_groups(contexts)
    d_scores = in_groups(d_losses)[..., None] * weights * signs * jax.nn.sigmoid(signs * (h @ c.mT))
    return (d_scores @ c).reshape(hidden.shape), (d_scores.mT @ h).reshape(hidden.shape)


def _into_tables(
    params: Word2Vec, ids: jax.Array, d_words: jax.Array, d_contexts: jax.Array
) -> Word2Vec:
    return Word2Vec(
        lookup_backward(params.words, ids, d_words),
        lookup_backward(params.contexts, ids, d_contexts),
    )


def skipgram_backward(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    sampling: Sampling = Sampling(),
) -> Word2Vec:
    """The gradient of `models.word2vec.skipgram_loss`."""
    words, contexts = word2vec.look_up(params, batch)
    band = [
        w * d_losses for w in word2vec.window_weights(batch.lines, sampling.window, words.dtype)
    ]
    noise = word2vec.group_weights(batch.noise, sampling.negatives, own=0)
    d_words, d_contexts = _group_backward(words, contexts, noise, sum(band[1:], band[0]))
    d_neighbours = []
    for weight, neighbours in zip(band, shifted(contexts, sampling.window), strict=True):
        d_scores = (-weight * jax.nn.sigmoid(-(words * neighbours).sum(-1)))[..., None]
        d_words += d_scores * neighbours
        d_neighbours.append(d_scores * words)
    return _into_tables(
        params, batch.ids, d_words, d_contexts + _send_back(d_neighbours, sampling.window)
    )


def cbow_backward(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    sampling: Sampling = Sampling(),
) -> Word2Vec:
    """The gradient of `models.word2vec.cbow_loss`.

    hidden = sum of share * neighbour, so each neighbour gets only its share of d_hidden.
    """
    words, contexts = word2vec.look_up(params, batch)
    band = word2vec.window_weights(batch.lines, sampling.window, words.dtype)
    shares, has_context = word2vec.mean_weights(band)
    pairs = zip(shares, shifted(words, sampling.window), strict=True)
    hidden = jnp.stack([share[..., None] * neighbours for share, neighbours in pairs]).sum(0)
    targets = word2vec.group_weights(batch.noise, sampling.negatives, own=1)
    d_hidden, d_contexts = _group_backward(hidden, contexts, targets, has_context * d_losses)
    d_words = _send_back([share[..., None] * d_hidden for share in shares], sampling.window)
    return _into_tables(params, batch.ids, d_words, d_contexts)
