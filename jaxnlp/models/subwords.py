"""Skip-gram and CBOW with subwords (Bojanowski and others, 2017), as in fastText.

A word's vector is the mean of its own row and the rows of its character n-grams. All else is
`word2vec`. A batch lists each of its words once, so that a mean is taken once however often the
word occurs, and the means are one sparse matrix times the table of n-grams.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxnlp.errors import require_count
from jaxnlp.models import embedding, sparse, word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.word2vec import Blocks, Sampling, Word2Vec


@dataclass(frozen=True)
class Config:
    """The model's size: its words, its rows for n-grams, and the dimension of a vector."""

    words: int
    ngrams: int
    dim: int

    def __post_init__(self) -> None:
        require_count("words", self.words)
        require_count("ngrams", self.ngrams, minimum=0)
        require_count("dim", self.dim)


class SubwordModel(struct.PyTreeNode):
    """The parameters. The last row of each table is zeros, and the id -1 pads with it.

    Attributes:
        words: Each word's own row, [words + 1, dim].
        ngrams: The rows of the n-grams, [ngrams + 1, dim].
        contexts: The vectors of the words being predicted, [words + 1, dim].
    """

    words: Embedding
    ngrams: Embedding
    contexts: Embedding


class Spellings(NamedTuple):
    """Some words, and the n-grams that each is made of.

    Attributes:
        ids: [words] their own rows.
        shares: [words] the weight of each own row: one over the number of terms in the mean.
        ngrams: A sparse matrix [words, ngrams + 1] with that share at each of a word's n-grams.
            A row that stands for several terms, here or in `shares`, has their weights' sum.
    """

    ids: Any
    shares: Any
    ngrams: Any


class SpeltBlocks(NamedTuple):
    """A batch: blocks of text, whose ids are places in the list of `words`."""

    words: Spellings
    blocks: Blocks


def init(key: jax.Array | int, config: Config, *, spread: float = 0.02) -> SubwordModel:
    """Returns the tables of `word2vec.init`, and zeros for the n-grams."""
    plain = word2vec.init(key, embedding.Config(config.words, config.dim), spread=spread)
    ngrams = Embedding(np.zeros((config.ngrams + 1, config.dim), np.float32))
    return SubwordModel(plain.words, ngrams, plain.contexts)


def apply(params: SubwordModel, words: Spellings) -> jax.Array:
    """Returns the words' vectors, [words, dim]: the mean of each one's own row and its n-grams'.

    With NumPy arrays and a SciPy matrix it runs on the host, and compiles nothing.

    >>> own, ngrams = Embedding(np.array([[6.0], [0]])), Embedding(np.array([[1.0], [2], [0]]))
    >>> word = Spellings(np.array([0]), np.array([1 / 3]), np.array([[1 / 3, 1 / 3, 0]]))
    >>> print(apply(SubwordModel(own, ngrams, contexts=own), word))
    [[3.]]
    """
    own = params.words.vectors[words.ids]
    of_ngrams = sparse.product(words.ngrams, params.ngrams.vectors)
    return words.shares[:, None].astype(own.dtype) * own + of_ngrams


def as_word2vec(params: SubwordModel, words: Spellings) -> Word2Vec:
    """Returns the plain model of just these words, with a row for each in their order."""
    params = jax.tree.map(jnp.asarray, params)
    return Word2Vec(Embedding(apply(params, words)), Embedding(params.contexts.vectors[words.ids]))


def skipgram_loss(
    params: SubwordModel,
    batch: SpeltBlocks,
    key: jax.Array | None = None,
    *,
    sampling: Sampling = Sampling(),
) -> jax.Array:
    """Returns `word2vec.skipgram_loss` with subwords, [blocks, length]."""
    plain = as_word2vec(params, batch.words)
    return word2vec.skipgram_loss(plain, batch.blocks, key, sampling=sampling)


def cbow_loss(
    params: SubwordModel,
    batch: SpeltBlocks,
    key: jax.Array | None = None,
    *,
    sampling: Sampling = Sampling(),
) -> jax.Array:
    """Returns `word2vec.cbow_loss` with subwords, [blocks, length]."""
    plain = as_word2vec(params, batch.words)
    return word2vec.cbow_loss(plain, batch.blocks, key, sampling=sampling)
