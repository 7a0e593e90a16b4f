"""The multilayer perceptron, differentiated by hand. `d_x` is the loss's derivative by `x`.

forward, for each layer:    z = h W + b,    next h = activation(z) * mask
backward, from the last:    dW = h^T dz,    db = sum(dz),    dh = dz W^T,
                            previous dz = dh * mask * activation'(previous z)
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxnlp.gradients.logistic import cross_entropy_backward, linear_backward
from jaxnlp.models import logistic
from jaxnlp.models.dropout import dropout_mask
from jaxnlp.models.mlp import ACTIVATIONS, MLP
from jaxnlp.models.sparse import Inputs

# Each activation's slope, from its output a.
SLOPES: dict[str, Callable[[jax.Array], Any]] = {
    "relu": lambda a: a > 0,  # 0 at the kink, as in jax.nn.relu
    "tanh": lambda a: 1 - a * a,
    "sigmoid": lambda a: a * (1 - a),
    "identity": lambda a: 1,
}


class _Tape(NamedTuple):
    """What the backward pass needs from the forward one."""

    inputs: list[Any]  # h, for each layer
    gains: list[jax.Array]  # mask * activation'(z), for each hidden layer
    outputs: jax.Array  # the last z


def _forward(params: MLP, inputs: Inputs, key: jax.Array | None) -> _Tape:
    layer_inputs, gains = [inputs], []
    outputs = logistic.apply(params.layers[0], inputs)
    for depth, layer in enumerate(params.layers[1:]):
        active = ACTIVATIONS[params.activation](outputs)
        mask = dropout_mask(key, depth, params.dropout, active)
        layer_inputs.append(active * mask)
        gains.append(mask * SLOPES[params.activation](active))
        outputs = logistic.apply(layer, layer_inputs[-1])
    return _Tape(layer_inputs, gains, outputs)


def _backpropagate(params: MLP, tape: _Tape, d_outputs: jax.Array) -> MLP:
    grads = []
    for depth, layer in reversed(list(enumerate(params.layers))):
        grads.append(linear_backward(layer, tape.inputs[depth], d_outputs))
        if depth:
            d_outputs = (d_outputs @ layer.weight.T) * tape.gains[depth - 1]
    return params.replace(layers=tuple(reversed(grads)))


def backward(
    params: MLP,
    batch: tuple[Inputs, jax.Array],
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
) -> MLP:
    """Returns the gradient of `sum(d_losses * models.mlp.loss(...))`.

    Args:
        params: The network.
        batch: The inputs [batch, features], dense or sparse, and their labels.
        key: The dropout key that the loss was given, or None for no dropout.
        d_losses: The weight of each example's loss, [batch], or one number for all.

    Example:
        >>> import jax
        >>> import numpy as np
        >>> from jaxnlp import gradients
        >>> from jaxnlp.models import mlp
        >>> params = mlp.init(jax.random.key(0), mlp.Config(features=2, classes=3, hidden=(4,)))
        >>> batch = np.array([[1.0, -2.0], [0.5, 1.0]]), np.array([0, 2])
        >>> gradients.mlp.backward(params, batch).layers[0].weight.shape
        (2, 4)
        >>> gradients.check(mlp.loss, params, batch, None, manual=gradients.mlp.backward).ok
        True
    """
    inputs, labels = batch
    tape = _forward(params, inputs, key)
    return _backpropagate(params, tape, cross_entropy_backward(tape.outputs, labels, d_losses))


def squared_error_backward(
    params: MLP,
    batch: tuple[Inputs, jax.Array],
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
) -> MLP:
    """Returns the gradient of `sum(d_losses * models.mlp.squared_error_loss(...))`.

    L = |a - target|^2 / 2 with a = activation(z), so dL/dz = (a - target) * activation'(z).
    The arguments are those of `backward`, with targets [batch, outputs] in place of labels.
    """
    inputs, targets = batch
    tape = _forward(params, inputs, key)
    active = ACTIVATIONS[params.activation](tape.outputs)
    error = (active - targets) * SLOPES[params.activation](active)
    return _backpropagate(params, tape, jnp.asarray(d_losses)[..., None] * error)
