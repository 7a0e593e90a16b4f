"""The pair losses, differentiated by hand. `d_x` is the loss's derivative by `x`."""

import jax
import jax.numpy as jnp

from jaxnlp.gradients.pooling import unit_backward
from jaxnlp.models import pairs
from jaxnlp.models.embedding import unit


def contrastive_backward(
    vectors: jax.Array,
    alike: jax.Array,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    scale: float = pairs.CONTRASTIVE_SCALE,
) -> jax.Array:
    """Returns the derivative of `models.pairs.contrastive_loss` by the vectors.

    With unit vectors U, the logits are Z = c U U^T. Each row of the targets T sums to 1, or to 0
    for a text with no alike one, so dZ = sum(T) softmax(Z) - T along each row. A vector takes part
    in both its row and its column of Z: dU = c (dZ + dZ^T) U.
    """
    units, targets = unit(vectors), pairs.contrastive_targets(alike)
    probabilities = jax.nn.softmax(pairs.contrastive_logits(units, scale))
    errors = targets.sum(-1, keepdims=True) * probabilities - targets
    d_cosines = scale * jnp.asarray(d_losses)[..., None] * errors
    return unit_backward(vectors, (d_cosines + d_cosines.T) @ units)


def ranking_backward(
    vectors: jax.Array, alike: jax.Array, d_losses: jax.typing.ArrayLike = 1.0
) -> jax.Array:
    """Returns the derivative of `models.pairs.ranking_loss` by the vectors.

    With unit vectors A and B for the first and second texts, the logits are Z = c A B^T, and each
    row's right class is on the diagonal: dZ = softmax(Z) - I, dA = c dZ B and dB = c dZ^T A.
    """
    units = unit(vectors)
    errors = jax.nn.softmax(pairs.ranking_logits(units, alike)) - jnp.eye(len(alike))
    d_cosines = pairs.RANKING_SCALE * jnp.asarray(d_losses)[..., None] * errors
    d_units = jnp.stack([d_cosines @ units[:, 1], d_cosines.T @ units[:, 0]], axis=1)
    return unit_backward(vectors, d_units)
