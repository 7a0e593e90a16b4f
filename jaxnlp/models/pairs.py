"""Losses that draw the vectors of alike texts together, and push the others apart.

Each text is encoded once, and every pair's cosine comes from one matrix product.
"""

import chex
import jax
import jax.numpy as jnp

from jaxnlp.models.embedding import unit

RANKING_SCALE = 20  # cosines span too little to serve as logits


def pair_weights(alike: jax.Array) -> jax.Array:
    """Returns weights [texts, texts] that sum to `texts` over alike pairs, and over the rest."""
    is_pair = ~jnp.eye(len(alike), dtype=bool)
    counts = jnp.where(alike, (is_pair & alike).sum(), (is_pair & ~alike).sum())
    return len(alike) * is_pair / jnp.maximum(counts, 1)


def gram_loss(vectors: jax.Array, alike: jax.Array) -> jax.Array:
    """Returns each text's share, [texts], of the pair loss for labelled texts.

    Their mean is the mean of (cosine - 1)² over the alike pairs plus that of cosine² over the rest.

    Args:
        vectors: [texts, width], of any length.
        alike: Which texts share a label, as booleans [texts, texts].

    >>> labels = jnp.array([0, 0, 1])
    >>> vectors = jnp.array([[1.0, 0.0], [0.0, 1.0], [0.0, 2.0]])
    >>> float(gram_loss(vectors, labels[:, None] == labels).mean())
    1.5
    """
    chex.assert_shape(alike, (len(vectors), len(vectors)))
    units = unit(vectors)
    return (pair_weights(alike) * jnp.square(units @ units.T - alike)).sum(-1)


def ranking_logits(units: jax.Array, alike: jax.Array) -> jax.Array:
    """Returns how well each second text suits each first, [pairs, pairs], given unit vectors."""
    is_candidate = jnp.eye(len(alike), dtype=bool) | ~alike
    return jnp.where(is_candidate, RANKING_SCALE * units[:, 0] @ units[:, 1].T, -1e30)


def ranking_loss(vectors: jax.Array, alike: jax.Array) -> jax.Array:
    """Returns each pair's cross-entropy, [pairs], of picking its own second text from the batch's.

    This is the multiple-negatives ranking loss (Henderson and others, 2017).

    Args:
        vectors: Each pair's two vectors, [pairs, 2, width], of any length.
        alike: Whether pair j's second text suits pair i's first, as booleans [pairs, pairs].
            Such a text is not counted as a wrong choice.
    """
    chex.assert_shape(vectors, (len(alike), 2, None))
    return -jax.nn.log_softmax(ranking_logits(unit(vectors), alike)).diagonal()
