"""A sentence encoder: a transformer and its pooling, with the losses that fine-tune them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.models import encoder, pairs, pooling
from jaxnlp.models.encoder import Encoder, Tokens
from jaxnlp.models.pooling import Pooling


class SentenceModel(struct.PyTreeNode):
    """A sentence encoder's parameters."""

    encoder: Encoder
    pooling: Pooling


class Texts(NamedTuple):
    """Texts packed several to a row.

    Attributes:
        tokens: Each field is [rows, length].
        rows: The row of each text; [texts], or [pairs, 2].
        segments: Each text's segment number in its row, of the same shape.
        skip: How many of each text's first tokens pooling leaves out.
    """

    tokens: Tokens
    rows: Any
    segments: Any
    skip: Any = 0


def apply(params: SentenceModel, texts: Texts, key: jax.Array | None = None) -> jax.Array:
    """Returns the texts' vectors, [*texts.rows.shape, width]. A key switches dropout on."""
    hidden = encoder.apply(params.encoder, texts.tokens, key)
    mask = jnp.asarray(texts.tokens.segments)[texts.rows] == texts.segments[..., None]
    return pooling.apply(params.pooling, hidden[texts.rows], mask, texts.skip)


def contrastive_loss(
    params: SentenceModel,
    batch: tuple[Texts, Any],
    key: jax.Array | None = None,
    *,
    scale: float = pairs.CONTRASTIVE_SCALE,
) -> jax.Array:
    """Returns `pairs.contrastive_loss`, [texts], for `(texts, alike)`, as in `encoders.tune`."""
    texts, alike = batch
    return pairs.contrastive_loss(apply(params, texts, key), alike, scale=scale)


def ranking_loss(
    params: SentenceModel, batch: tuple[Texts, Any], key: jax.Array | None = None
) -> jax.Array:
    """Returns `pairs.ranking_loss`, [pairs], for `(texts, alike)`, as in `encoders.train`."""
    texts, alike = batch
    return pairs.ranking_loss(apply(params, texts, key), alike)
