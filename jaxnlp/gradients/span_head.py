"""The span head, differentiated by hand. `d_x` is the loss's derivative by `x`."""

import jax
import jax.numpy as jnp

from jaxnlp.gradients.encoder import dense_backward
from jaxnlp.models import span_head
from jaxnlp.models.encoder import Dense
from jaxnlp.models.span_head import Spans


def backward(
    params: Dense, batch: Spans, key: jax.Array | None = None, d_losses: jax.typing.ArrayLike = 1.0
) -> Dense:
    """Returns the gradient of `sum(d_losses * models.span_head.loss(...))`.

    The loss is the mean of two cross-entropies over a window's tokens, for the start and for the
    end. For each, dL/dz = (softmax(z) - onehot(answer)) / 2, which is 0 outside the window.

    Args:
        params: The head, which maps a token's vector to its start and end logits.
        batch: The encoder's output [batch, length, width], its windows and their answers.
        key: Unused here; `fit` passes one to every backward pass.
        d_losses: The weight of each window's loss, [batch, windows], or one number for all.
    """
    logits, is_answer = span_head.window_logits(params, batch)
    d_logits = jnp.asarray(d_losses)[..., None, None] * (jax.nn.softmax(logits) - is_answer) / 2
    return dense_backward(params, batch.hidden, d_logits.sum(1).mT)[0]
