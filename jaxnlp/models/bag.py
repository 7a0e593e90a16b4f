"""fastText's classifier (Joulin and others, 2016): a mean of embeddings under a linear layer."""

from dataclasses import dataclass

import jax
from flax import struct

from jaxnlp.models import embedding, logistic, losses
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.logistic import Linear
from jaxnlp.models.ranges import checked_by
from jaxnlp.models.sparse import Inputs, check_inputs, product


@dataclass(frozen=True)
class Config:
    words: int
    classes: int
    dim: int = 64


class Bag(struct.PyTreeNode):
    table: Embedding
    head: Linear


def init(key: jax.Array, config: Config) -> Bag:
    table = embedding.init(key, embedding.Config(config.words, config.dim))
    return Bag(table, logistic.init(key, logistic.Config(config.dim, config.classes)))


def apply(params: Bag, inputs: Inputs) -> jax.Array:
    """Logits [batch, classes], from each word's share of each text, [batch, words + 1]."""
    return logistic.apply(params.head, product(inputs, params.table.vectors))


def _check(params: Bag, batch: tuple[Inputs, jax.Array]) -> None:
    check_inputs(batch[0], len(params.table.vectors))
    losses.check_labels(batch[1], len(params.head.bias))


@checked_by(_check)
def loss(params: Bag, batch: tuple[Inputs, jax.Array], key: jax.Array | None = None) -> jax.Array:
    """Each example's cross-entropy, for a batch as in `logistic.loss`."""
    inputs, labels = batch
    return losses.classification(apply(params, inputs), labels)
