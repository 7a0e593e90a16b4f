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
    """The gradient of `models.span_head.loss`.

    It is half of two cross-entropies, each over a window's tokens, so for the start and for the
    end dL/dz = (softmax(z) - onehot(answer)) / 2. Tokens outside the window get a softmax of 0.
    """
    logits, is_answer = span_head.window_logits(params, batch)
    d_logits = jnp.asarray(d_losses)[..., None, None] * (jax.nn.softmax(logits) - is_answer) / 2
    return dense_backward(params, batch.hidden, d_logits.sum(1).mT)[0]
