"""Skip-gram and CBOW, differentiated by hand. `d_x` is the loss's derivative by `x`.

Every term of either loss is w * softplus(sign * s), where s = u . v and the sign is -1 for a true
pair and +1 for noise. Since softplus' = sigmoid:

    ds = w * sign * sigmoid(sign * s),    du = ds * v,    dv = ds * u

For a whole matrix of scores S = U V^T, that is dU = dS V and dV = dS^T U.
"""

import jax
import jax.numpy as jnp

from jaxnlp.models import word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.word2vec import Blocks, Sampling, Word2Vec, in_groups


def lookup_backward(table: Embedding, ids: jax.Array, d_rows: jax.Array) -> Embedding:
    """Returns the table's gradient, given that of the rows `table[ids]`.

    A lookup is one_hot(ids) @ table, so a row gets the sum over every use of its id.
    """
    return Embedding(jnp.zeros_like(table.vectors).at[ids].add(d_rows))


def _group_backward(
    hidden: jax.Array,
    contexts: jax.Array,
    noise: jax.Array,
    negatives: int,
    own: float,
    d_losses: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Returns d_hidden and d_contexts for the scores S = H C^T within each group of negatives.

    Groups run across blocks, hence the swaps.
    """
    weights, signs = word2vec.group_weights(noise.T, negatives, own)
    h, c, d_rows = (in_groups(x.swapaxes(0, 1)) for x in (hidden, contexts, d_losses))
    d_scores = d_rows[..., None] * weights * signs * jax.nn.sigmoid(signs * (h @ c.mT))
    d_h, d_c = (d.reshape(*noise.T.shape, -1) for d in (d_scores @ c, d_scores.mT @ h))
    return d_h.swapaxes(0, 1), d_c.swapaxes(0, 1)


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
    """Returns the gradient of `sum(d_losses * models.word2vec.skipgram_loss(...))`.

    Args:
        params: The word and context tables.
        batch: Blocks of running text, [blocks, length].
        key: Unused here; `fit` passes one to every backward pass.
        d_losses: The weight of each position's loss, [blocks, length], or one number for all.
        sampling: As in the loss.
    """
    words, contexts = word2vec.look_up(params, batch.ids)
    windows = word2vec.window_matrix(batch.lines, sampling.window, words.dtype)
    windows *= jnp.asarray(d_losses)[..., None]
    d_words, d_contexts = _group_backward(
        words, contexts, batch.noise, sampling.negatives, 0, windows.sum(-1)
    )
    d_scores = -windows * jax.nn.sigmoid(-words @ contexts.mT)  # the true pairs, within each block
    return _into_tables(
        params, batch.ids, d_words + d_scores @ contexts, d_contexts + d_scores.mT @ words
    )


def cbow_backward(
    params: Word2Vec,
    batch: Blocks,
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    sampling: Sampling = Sampling(),
) -> Word2Vec:
    """Returns the gradient of `sum(d_losses * models.word2vec.cbow_loss(...))`.

    H = shares @ W, so dW = shares^T dH: each word gets only its share of the derivative.
    The arguments are those of `skipgram_backward`.
    """
    words, contexts = word2vec.look_up(params, batch.ids)
    windows = word2vec.window_matrix(batch.lines, sampling.window, words.dtype)
    sizes = windows.sum(-1)
    shares = windows / jnp.where(sizes > 0, sizes, 1)[..., None]
    d_hidden, d_contexts = _group_backward(
        shares @ words, contexts, batch.noise, sampling.negatives, 1, (sizes > 0) * d_losses
    )
    return _into_tables(params, batch.ids, shares.mT @ d_hidden, d_contexts)
