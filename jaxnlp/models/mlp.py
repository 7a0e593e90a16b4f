"""The multilayer perceptron: linear layers with an activation between each two."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.errors import JaxnlpError, require_choice, require_count, require_number
from jaxnlp.models import logistic, losses
from jaxnlp.models.dropout import dropout_mask
from jaxnlp.models.logistic import Linear
from jaxnlp.models.ranges import checked_by
from jaxnlp.models.sparse import Inputs, check_inputs

ACTIVATIONS: dict[str, Callable[[Any], jax.Array]] = {
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "identity": lambda x: x,
}


@dataclass(frozen=True)
class Config:
    """The layers' sizes. With `hidden=()` the network is a single linear layer."""

    features: int
    classes: int
    hidden: tuple[int, ...] = (128, 64)
    activation: str = "relu"
    dropout: float = 0.0

    def __post_init__(self) -> None:
        require_count("features", self.features)
        require_count("classes", self.classes)
        for size in self.hidden:
            require_count("a hidden layer's size", size)
        require_choice("activation", self.activation, ACTIVATIONS)
        require_number("dropout", self.dropout)
        if self.dropout >= 1:
            raise JaxnlpError(f"dropout must be below 1; got {self.dropout}")


class MLP(struct.PyTreeNode):
    layers: tuple[Linear, ...]
    activation: str = struct.field(pytree_node=False, default="relu")
    dropout: float = struct.field(pytree_node=False, default=0.0)


def init(key: jax.Array, config: Config) -> MLP:
    """He's initialisation for ReLU and LeCun's otherwise, with zero biases."""
    shapes = list(pairwise((config.features, *config.hidden, config.classes)))
    gain = 2.0 if config.activation == "relu" else 1.0
    layers = [
        Linear(jax.random.normal(layer_key, shape) * (gain / shape[0]) ** 0.5, jnp.zeros(shape[1]))
        for layer_key, shape in zip(jax.random.split(key, len(shapes)), shapes, strict=True)
    ]
    return MLP(tuple(layers), config.activation, config.dropout)


def apply(params: MLP, inputs: Inputs, key: jax.Array | None = None) -> jax.Array:
    """Logits [batch, classes], from inputs [batch, features]. A key switches dropout on."""
    outputs = logistic.apply(params.layers[0], inputs)
    for depth, layer in enumerate(params.layers[1:]):
        hidden = ACTIVATIONS[params.activation](outputs)
        outputs = logistic.apply(layer, hidden * dropout_mask(key, depth, params.dropout, hidden))
    return outputs


def _check(params: MLP, batch: tuple[Inputs, jax.Array]) -> None:
    check_inputs(batch[0], len(params.layers[0].weight))
    losses.check_labels(batch[1], len(params.layers[-1].bias))


@checked_by(_check)
def loss(params: MLP, batch: tuple[Inputs, jax.Array], key: jax.Array | None = None) -> jax.Array:
    """Each example's cross-entropy, for a batch of `(inputs, labels)` as in `logistic.loss`."""
    inputs, labels = batch
    return losses.classification(apply(params, inputs, key), labels)


def squared_error_loss(
    params: MLP, batch: tuple[Inputs, jax.Array], key: jax.Array | None = None
) -> jax.Array:
    """Each example's squared error, for a batch of `(inputs, targets [batch, classes])`.

    As in the textbook network, the output units have the activation too.
    """
    inputs, targets = batch
    outputs = ACTIVATIONS[params.activation](apply(params, inputs, key))
    return losses.squared_error(outputs, targets)
