"""Logistic regression: one linear layer under a softmax."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.errors import require_count
from jaxnlp.models.losses import check_labels, classification, has_several_labels
from jaxnlp.models.ranges import checked_by
from jaxnlp.models.sparse import Inputs, check_inputs, product


@dataclass(frozen=True)
class Config:
    features: int
    classes: int

    def __post_init__(self) -> None:
        require_count("features", self.features)
        require_count("classes", self.classes, minimum=2)


class Linear(struct.PyTreeNode):
    weight: Any  # [features, classes]
    bias: Any  # [classes]


def init(key: jax.Array, config: Config) -> Linear:
    """Zeros, whatever the key: the loss is convex, so there is no symmetry to break."""
    return Linear(jnp.zeros((config.features, config.classes)), jnp.zeros(config.classes))


def apply(params: Linear, inputs: Inputs) -> jax.Array:
    """Logits [batch, classes], from dense or sparse inputs [batch, features]."""
    return product(inputs, params.weight) + params.bias


def penalty_scale(classes: int, labels: jax.Array) -> float:
    """What multiplies l2 * sum(weight ** 2).

    Two classes under a softmax share the textbook's single weight vector w as -w/2 and w/2,
    whose squares add up to half of w's, so they are penalised twice as hard.
    """
    return 1.0 if classes == 2 and not has_several_labels(labels) else 0.5


def _check(params: Linear, batch: tuple[Inputs, jax.Array]) -> None:
    check_inputs(batch[0], len(params.weight))
    check_labels(batch[1], len(params.bias))


@checked_by(_check)
def loss(
    params: Linear, batch: tuple[Inputs, jax.Array], key: jax.Array | None = None, *, l2: float = 0
) -> jax.Array:
    """Each example's cross-entropy, for a batch of `(inputs, labels)`.

    Labels are integers [batch], or booleans [batch, classes] where several may apply.

    Every example bears the whole penalty, so the mean over N examples has the optimum of
    scikit-learn's `LogisticRegression(C=1 / (l2 * N))`. The penalty reads every row of the
    weights, so it does not go with a row-sparse step.
    """
    inputs, labels = batch
    losses = classification(apply(params, inputs), labels)
    if l2:
        losses += l2 * penalty_scale(len(params.bias), labels) * jnp.square(params.weight).sum()
    return losses
