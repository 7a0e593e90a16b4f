"""Losses that draw the vectors of alike texts together, and push the others apart.

Each text is encoded once, and every pair's cosine comes from one matrix product.
"""

import chex
import jax
import jax.numpy as jnp

from jaxnlp.models.embedding import unit

# Cosines span too little to serve as logits, so each loss multiplies them.
CONTRASTIVE_SCALE = 10.0
RANKING_SCALE = 20


def contrastive_logits(units: jax.Array, scale: float) -> jax.Array:
    """Returns how near each text is to every other, [texts, texts], given unit vectors."""
    return jnp.where(jnp.eye(len(units), dtype=bool), -1e30, scale * units @ units.T)


def contrastive_targets(alike: jax.Array) -> jax.Array:
    """Returns rows that share 1 equally among a text's alike others; zeros if it has none."""
    others = alike & ~jnp.eye(len(alike), dtype=bool)
    return others / jnp.maximum(others.sum(-1, keepdims=True), 1)


def contrastive_loss(
    vectors: jax.Array, alike: jax.Array, *, scale: float = CONTRASTIVE_SCALE
) -> jax.Array:
    """Returns each text's cross-entropy, [texts], of picking the alike texts from the batch.

    This is the supervised contrastive loss (Khosla and others, 2020). Its softmax pushes hardest
    on the nearest unlike texts, which matters when there are many similar labels.

    >>> labels = jnp.array([0, 0, 1])
    >>> losses = contrastive_loss(jnp.ones((3, 2)), labels[:, None] == labels)
    >>> [round(float(loss), 3) for loss in losses[:2]]  # log 2, as both choices look the same
    [0.693, 0.693]

    Args:
        vectors: [texts, width], of any length.
        alike: Which texts share a label, as booleans [texts, texts]. A text that shares one with
            no other has no loss.
        scale: The cosines' factor, which is 1 / temperature. A lower one draws a label's texts
            closer together, and a higher one only tells near labels apart.
    """
    chex.assert_shape(alike, (len(vectors), len(vectors)))
    log_probabilities = jax.nn.log_softmax(contrastive_logits(unit(vectors), scale))
    return -(contrastive_targets(alike) * log_probabilities).sum(-1)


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
