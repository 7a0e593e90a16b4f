"""fastText's classifier (Joulin and others, 2016): a mean of embeddings under a linear layer."""

from dataclasses import dataclass

import jax
import numpy as np
from flax import struct

from jaxnlp.models import embedding, logistic, losses
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.logistic import Linear
from jaxnlp.models.ranges import checked_by
from jaxnlp.models.sparse import Inputs, check_inputs, product


@dataclass(frozen=True)
class Config:
    """The model's sizes.

    Attributes:
        words: The size of the vocabulary.
        classes: The number of outputs.
        dim: The size of an embedding.
        zero_table: Start the embeddings at zero in place of the head, so that a rare word adds no
            noise. `init` then draws the head with NumPy: it compiles nothing, and is not traced.
    """

    words: int
    classes: int
    dim: int = 64
    zero_table: bool = False


class Bag(struct.PyTreeNode):
    """The embeddings, and the linear layer on their mean."""

    table: Embedding
    head: Linear


def init(key: jax.Array, config: Config) -> Bag:
    """Returns random embeddings under a head of zeros, or the reverse with `zero_table`."""
    if config.zero_table:
        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        zeros = logistic.zero_layer(config.words + 1, config.dim).weight
        return Bag(Embedding(zeros), logistic.random_layer(rng, config.dim, config.classes))
    table = embedding.init(key, embedding.Config(config.words, config.dim))
    return Bag(table, logistic.init(key, logistic.Config(config.dim, config.classes)))


def apply(params: Bag, inputs: Inputs) -> jax.Array:
    """Returns logits [batch, classes], for each word's share of each text, [batch, words + 1]."""
    return logistic.apply(params.head, product(inputs, params.table.vectors))


def _check(params: Bag, batch: tuple[Inputs, jax.Array]) -> None:
    check_inputs(batch[0], len(params.table.vectors))
    losses.check_labels(batch[1], len(params.head.bias))


@checked_by(_check)
def loss(
    params: Bag, batch: tuple[Inputs, jax.Array], key: jax.Array | None = None, *, margin: float = 0
) -> jax.Array:
    """Returns each example's cross-entropy, for a batch and a margin as in `logistic.loss`."""
    inputs, labels = batch
    return losses.classification(apply(params, inputs), labels, margin)
