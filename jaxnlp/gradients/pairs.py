"""The pair losses, differentiated by hand. `d_x` is the loss's derivative by `x`."""

import jax
import jax.numpy as jnp

from jaxnlp.gradients.pooling import unit_backward
from jaxnlp.models import pairs
from jaxnlp.models.embedding import unit


def gram_backward(
    vectors: jax.Array, alike: jax.Array, d_losses: jax.typing.ArrayLike = 1.0
) -> jax.Array:
    """Returns the derivative of `models.pairs.gram_loss` by the vectors.

    With unit vectors U and G = U U^T, the loss sums w (G - alike)², so dG = 2 w (G - alike).
    A vector takes part in both its row and its column of G: dU = (dG + dG^T) U.
    """
    units = unit(vectors)
    weights = jnp.asarray(d_losses)[..., None] * pairs.pair_weights(alike)
    d_gram = 2 * weights * (units @ units.T - alike)
    return unit_backward(vectors, (d_gram + d_gram.T) @ units)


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
