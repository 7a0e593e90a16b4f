"""Logistic regression: one linear layer under a softmax.

>>> params = init(jax.random.key(0), Config(features=3, classes=2))
>>> print(loss(params, (jnp.ones((1, 3)), jnp.array([0]))).round(2))  # ln 2
[0.69]
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxnlp.errors import require_count
from jaxnlp.models.losses import check_labels, classification, is_multi_label
from jaxnlp.models.ranges import checked_by
from jaxnlp.models.sparse import Inputs, check_inputs, product, squared_weights


@dataclass(frozen=True)
class Config:
    """The numbers of inputs and outputs."""

    features: int
    classes: int

    def __post_init__(self) -> None:
        require_count("features", self.features)
        require_count("classes", self.classes, minimum=2)


class Linear(struct.PyTreeNode):
    """One linear layer: `inputs @ weight + bias`."""

    weight: Any  # [features, classes]
    bias: Any  # [classes]


def init(key: jax.Array, config: Config) -> Linear:
    """Returns zeros, whatever the key: the loss is convex, so there is no symmetry to break."""
    return zero_layer(config.features, config.classes)


def zero_layer(inputs: int, outputs: int, bias: float = 0) -> Linear:
    """Returns a layer whose weights are zero. NumPy makes it, so nothing is compiled."""
    dtype = jnp.result_type(float)
    return jax.device_put(Linear(np.zeros((inputs, outputs), dtype), np.full(outputs, bias, dtype)))


def random_layer(rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1) -> Linear:
    """Returns a layer with weights of variance gain / inputs, also without compiling."""
    weight = rng.normal(0, (gain / inputs) ** 0.5, (inputs, outputs)).astype(jnp.result_type(float))
    return jax.device_put(Linear(weight, np.zeros(outputs, weight.dtype)))


def apply(params: Linear, inputs: Inputs) -> jax.Array:
    """Returns logits [batch, classes], for dense or sparse inputs [batch, features]."""
    return product(inputs, params.weight) + params.bias


def penalty_scale(classes: int, labels: jax.Array) -> float:
    """Returns what multiplies l2 * sum(weight ** 2).

    Two classes under a softmax share the textbook's single weight vector w as -w/2 and w/2,
    whose squares add up to half of w's, so they are penalised twice as hard.
    """
    return 1.0 if classes == 2 and not is_multi_label(labels) else 0.5


def _check(params: Linear, batch: tuple[Inputs, jax.Array]) -> None:
    check_inputs(batch[0], len(params.weight))
    check_labels(batch[1], len(params.bias))


@checked_by(_check)
def loss(
    params: Linear,
    batch: tuple[Inputs, jax.Array],
    key: jax.Array | None = None,
    *,
    l2: float = 0,
    margin: float = 0,
) -> jax.Array:
    """Returns each example's cross-entropy, [batch].

    Args:
        params: The weights.
        batch: `(inputs, labels)`. Labels are integers [batch]; each class's share, as floats
            [batch, classes]; or booleans [batch, classes] where several may apply.
        key: Not used; `fit` gives one to every loss.
        l2: The weight penalty. Every example bears all of it, so the mean over N examples has the
            optimum of scikit-learn's `LogisticRegression(C=1 / (l2 * N))`. It reads every row of
            the weights, so only the batches of `classify.train` allow a row-sparse step with it.
        margin: Is taken off the true label's logit, so that an example goes on teaching until its
            label wins by that much.
    """
    inputs, labels = batch
    losses = classification(apply(params, inputs), labels, margin)
    if l2:
        strength = l2 * penalty_scale(len(params.bias), labels)
        losses += strength * squared_weights(inputs, params.weight)
    return losses
