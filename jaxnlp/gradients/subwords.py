"""Skip-gram and CBOW with subwords, differentiated by hand. `d_x` is the loss's derivative by `x`.

The words' vectors are V = diag(shares) W + S G, for their own rows W, the n-grams' table G and the
sparse matrix S. `gradients.word2vec` gives dV, and then

    dW = diag(shares) dV,    dG = S^T dV

So an n-gram gets its share of the derivative of every word that it is in. (fastText gives each
the whole derivative instead, which is a longer step and not the gradient.)
"""

import jax
import jax.numpy as jnp

from jaxnlp.gradients import word2vec
from jaxnlp.gradients.logistic import linear_backward
from jaxnlp.gradients.word2vec import lookup_backward
from jaxnlp.models import subwords
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.logistic import Linear
from jaxnlp.models.subwords import Spellings, SpeltBlocks, SubwordModel
from jaxnlp.models.word2vec import Sampling, Word2Vec


def _into_tables(params: SubwordModel, words: Spellings, d_plain: Word2Vec) -> SubwordModel:
    """Returns the tables' gradient, from that of `models.subwords.as_word2vec`'s result."""
    d_vectors = d_plain.words.vectors
    as_layer = Linear(params.ngrams.vectors, bias=jnp.zeros(d_vectors.shape[1]))
    return SubwordModel(
        lookup_backward(params.words, words.ids, words.shares[:, None] * d_vectors),
        Embedding(linear_backward(as_layer, words.ngrams, d_vectors).weight),
        lookup_backward(params.contexts, words.ids, d_plain.contexts.vectors),
    )


def skipgram_backward(
    params: SubwordModel,
    batch: SpeltBlocks,
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    sampling: Sampling = Sampling(),
) -> SubwordModel:
    """Returns the gradient of `sum(d_losses * models.subwords.skipgram_loss(...))`."""
    plain = subwords.as_word2vec(params, batch.words)
    d_plain = word2vec.skipgram_backward(plain, batch.blocks, key, d_losses, sampling=sampling)
    return _into_tables(params, batch.words, d_plain)


def cbow_backward(
    params: SubwordModel,
    batch: SpeltBlocks,
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    sampling: Sampling = Sampling(),
) -> SubwordModel:
    """Returns the gradient of `sum(d_losses * models.subwords.cbow_loss(...))`."""
    plain = subwords.as_word2vec(params, batch.words)
    d_plain = word2vec.cbow_backward(plain, batch.blocks, key, d_losses, sampling=sampling)
    return _into_tables(params, batch.words, d_plain)
