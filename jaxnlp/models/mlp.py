"""The multilayer perceptron: linear layers with an activation between each two.

>>> params = init(jax.random.key(0), Config(features=3, classes=2, hidden=(5,)))
>>> apply(params, jnp.ones((4, 3))).shape
(4, 2)
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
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
# After a table of zeros all examples look alike, so a ReLU that started below zero would be dead
# for them all. Every hidden unit starts at this instead.
_FIRST_OUTPUT = 0.1


@dataclass(frozen=True)
class Config:
    """The network's shape.

    Attributes:
        features: The number of inputs.
        classes: The number of outputs.
        hidden: The sizes of the hidden layers. With none, the network is one linear layer.
        activation: "relu", "tanh", "sigmoid" or "identity".
        dropout: The share of hidden units dropped in training.
        zero_table: Start the first layer at zero, so that a rare sparse feature adds no noise.
            `init` then draws the other layers with NumPy: it compiles nothing, and is not traced.
    """

    features: int
    classes: int
    hidden: tuple[int, ...] = (128, 64)
    activation: str = "relu"
    dropout: float = 0.0
    zero_table: bool = False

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
    """The layers, with the activation and dropout rate as static fields."""

    layers: tuple[Linear, ...]
    activation: str = struct.field(pytree_node=False, default="relu")
    dropout: float = struct.field(pytree_node=False, default=0.0)


def init(key: jax.Array, config: Config) -> MLP:
    """Returns random layers: He's initialisation for ReLU, and LeCun's otherwise."""
    shapes = list(pairwise((config.features, *config.hidden, config.classes)))
    gain = 2.0 if config.activation == "relu" else 1.0
    if config.zero_table:
        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        layers = [logistic.zero_layer(*shapes[0], bias=_FIRST_OUTPUT)]
        layers += [logistic.random_layer(rng, *shape, gain) for shape in shapes[1:]]
        layers[1:-1] = map(_with_every_unit_active, layers[1:-1])
        return MLP(tuple(layers), config.activation, config.dropout)
    layers = [
        Linear(jax.random.normal(layer_key, shape) * (gain / shape[0]) ** 0.5, jnp.zeros(shape[1]))
        for layer_key, shape in zip(jax.random.split(key, len(shapes)), shapes, strict=True)
    ]
    return MLP(tuple(layers), config.activation, config.dropout)


def _with_every_unit_active(layer: Linear) -> Linear:
    """Returns the layer with biases that turn inputs of `_FIRST_OUTPUT` into the same outputs."""
    return layer.replace(bias=jax.device_put(_FIRST_OUTPUT * (1 - np.asarray(layer.weight).sum(0))))


def apply(params: MLP, inputs: Inputs, key: jax.Array | None = None) -> jax.Array:
    """Returns logits [batch, classes], for inputs [batch, features]. A key switches dropout on."""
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
    """Returns each example's cross-entropy, for `(inputs, labels)` as in `logistic.loss`."""
    inputs, labels = batch
    return losses.classification(apply(params, inputs, key), labels)


def squared_error_loss(
    params: MLP, batch: tuple[Inputs, jax.Array], key: jax.Array | None = None
) -> jax.Array:
    """Returns each example's squared error, for a batch of `(inputs, targets [batch, classes])`.

    As in the textbook network, the output units have the activation too.
    """
    inputs, targets = batch
    outputs = ACTIVATIONS[params.activation](apply(params, inputs, key))
    return losses.squared_error(outputs, targets)
