"""Logistic regression, differentiated by hand. `d_x` is the loss's derivative by `x`."""

import jax
import jax.numpy as jnp

from jaxnlp.models import logistic
from jaxnlp.models.logistic import Linear
from jaxnlp.models.losses import as_targets, is_multi_label
from jaxnlp.models.sparse import CompactRows, Inputs, SparseRows


def cross_entropy_backward(
    logits: jax.Array, labels: jax.Array, d_losses: jax.typing.ArrayLike, margin: float = 0
) -> jax.Array:
    """Returns the derivative of `models.losses.classification` by the logits z.

    With one label y, as a one-hot or as probabilities, and u = z - margin * y,
    L = log(sum_j exp(u_j)) - sum_j y_j u_j, so dL/dz = softmax(u) - y.
    With multi-label y, and u = z - margin * (2 y - 1),
    L = sum_j log(1 + exp(u_j)) - y_j u_j, so dL/dz = sigmoid(u) - y.
    """
    truth = as_targets(labels, logits)
    if is_multi_label(labels):
        error = jax.nn.sigmoid(logits - margin * (2 * truth - 1)) - truth
    else:
        error = jax.nn.softmax(logits - margin * truth) - truth
    return jnp.asarray(d_losses)[..., None] * error


def linear_backward(layer: Linear, inputs: Inputs, d_outputs: jax.Array) -> Linear:
    """Returns a layer's gradient. Y = X W + b, so dW = X^T dY and db is the sum of dY's rows."""
    d_outputs = d_outputs.reshape(-1, d_outputs.shape[-1])
    if isinstance(inputs, CompactRows):
        inputs = inputs.rows.replace(columns=_table_rows(inputs, len(layer.weight)))
    if isinstance(inputs, SparseRows):
        d_rows = d_outputs.at[inputs.row_of_each_entry()].get(mode="fill", fill_value=0)
        # Add, never set: a feature occurs in many texts.
        d_weight = (
            jnp.zeros_like(layer.weight).at[inputs.columns].add(inputs.values[:, None] * d_rows)
        )
    else:
        d_weight = jnp.reshape(inputs, (len(d_outputs), -1)).T @ d_outputs
    return Linear(d_weight, d_outputs.sum(0))


def _table_rows(inputs: CompactRows, size: int) -> jax.Array:
    return jnp.arange(size)[inputs.features][inputs.rows.columns]


def backward(
    params: Linear,
    batch: tuple[Inputs, jax.Array],
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    l2: float = 0,
    margin: float = 0,
) -> Linear:
    """Returns the gradient of `sum(d_losses * models.logistic.loss(...))`.

    Each example's penalty s * sum(W^2) adds 2 s W.

    Args:
        params: The weights [features, classes] and biases [classes].
        batch: The inputs [batch, features], dense or sparse, and their labels.
        key: Unused here; `fit` passes one to every backward pass.
        d_losses: The weight of each example's loss, [batch], or one number for all.
        l2: As in the loss.
        margin: As in the loss.

    Example:
        >>> import numpy as np
        >>> from jaxnlp import gradients
        >>> from jaxnlp.models import logistic
        >>> params = logistic.Linear(weight=np.zeros((1, 2)), bias=np.zeros(2))
        >>> batch = np.array([[4.0]]), np.array([0])
        >>> gradients.logistic.backward(params, batch).weight.tolist()  # x (softmax - onehot)
        [[-2.0, 2.0]]
    """
    inputs, labels = batch
    logits = logistic.apply(params, inputs)
    d_logits = cross_entropy_backward(logits, labels, d_losses, margin)
    grads = linear_backward(params, inputs, d_logits)
    if not l2:
        return grads
    total_weight = jnp.broadcast_to(d_losses, logits.shape[:-1]).sum()
    strength = total_weight * l2 * logistic.penalty_scale(len(params.bias), labels)
    if isinstance(inputs, CompactRows) and inputs.penalty_shares is not None:
        shares = jnp.zeros(len(params.weight)).at[inputs.features].add(inputs.penalty_shares)
        strength *= shares[:, None]
    return grads.replace(weight=grads.weight + 2 * strength * params.weight)
