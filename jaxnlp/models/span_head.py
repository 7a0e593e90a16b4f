"""The span head: for each token, how likely an answer is to start and to end there."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from jaxnlp.models import encoder
from jaxnlp.models.encoder import Config, Dense, Encoder, Tokens
from jaxnlp.models.losses import at_least_float32
from jaxnlp.models.ranges import checked_by, nan_outside_range, require_in_range


class SpanModel(struct.PyTreeNode):
    """A reader's parameters: an encoder, and a span head on top of it."""

    encoder: Encoder
    head: Dense


class Spans(NamedTuple):
    """A batch for the head alone. A row may hold several windows, each with one answer."""

    hidden: Any  # [batch, length, width]
    segments: Any  # [batch, length]
    answers: Any  # [batch, windows, 2] the first and last token, as places in the row


def init(key: jax.Array, config: Config) -> Dense:
    """Returns a span head with random weights, for an encoder of this config."""
    return encoder.init_dense(key, config.width, 2)


def apply(params: Dense, hidden: jax.Array) -> jax.Array:
    """Returns start and end logits [..., length, 2] for token vectors [..., length, width]."""
    return at_least_float32(encoder.dense(params, hidden))


def window_logits(params: Dense, batch: Spans) -> tuple[jax.Array, jax.Array]:
    """Returns the logits within each answer's window, and the answers as one-hot rows.

    Both are [batch, windows, 2, length]. Tokens of other windows get a logit of -1e30.
    """
    is_answer = jnp.asarray(batch.answers)[..., None] == jnp.arange(batch.segments.shape[-1])
    segments = jnp.asarray(batch.segments)[:, None, None, :]
    in_window = segments == (is_answer * segments).sum(-1, keepdims=True)
    logits = apply(params, jnp.asarray(batch.hidden, jnp.result_type(params.weight)))
    return jnp.where(in_window, logits.mT[:, None], -1e30), is_answer


def _check(params: Dense, batch: Spans) -> None:
    require_in_range("answer position", batch.answers, batch.segments.shape[-1])


@checked_by(_check)
def loss(params: Dense, batch: Spans, key: jax.Array | None = None) -> jax.Array:
    """Returns the mean of the start's and the end's cross-entropy, [batch, windows]."""
    logits, is_answer = window_logits(params, batch)
    losses = -jnp.where(is_answer, jax.nn.log_softmax(logits), 0).sum(-1)
    return nan_outside_range(losses, batch.answers, logits.shape[-1]).mean(-1)


def apply_model(params: SpanModel, tokens: Tokens, key: jax.Array | None = None) -> jax.Array:
    """Runs the encoder and the head, and returns logits [batch, length, 2]."""
    return apply(params.head, encoder.apply(params.encoder, tokens, key))


def _check_model(params: SpanModel, batch: tuple[Tokens, Any]) -> None:
    require_in_range("token id", batch[0].ids, len(params.encoder.embeddings.words))
    require_in_range("answer position", batch[1], batch[0].ids.shape[-1])


@checked_by(_check_model)
def model_loss(
    params: SpanModel,
    batch: tuple[Tokens, Any],
    key: jax.Array | None = None,
    *,
    frozen: bool = False,
) -> jax.Array:
    """Returns `loss` for a batch of `(tokens, answers)`. `qa.train` trains with this.

    `frozen` stops the gradient at the head, and switches dropout off.
    """
    tokens, answers = batch
    hidden = encoder.apply(params.encoder, tokens, None if frozen else key)
    hidden = jax.lax.stop_gradient(hidden) if frozen else hidden
    return loss(params.head, Spans(hidden, tokens.segments, answers))
