"""The bag model, differentiated by hand. `d_x` is the loss's derivative by `x`.

forward:     h = X E,         z = h W + b
backward:    dW = h^T dz,     db = sum(dz),     dh = dz W^T,     dE = X^T dh
"""

import jax

from jaxnlp.gradients.logistic import cross_entropy_backward, linear_backward
from jaxnlp.models import logistic
from jaxnlp.models.bag import Bag
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.logistic import Linear
from jaxnlp.models.sparse import Inputs, product


def backward(
    params: Bag,
    batch: tuple[Inputs, jax.Array],
    key: jax.Array | None = None,
    d_losses: jax.typing.ArrayLike = 1.0,
    *,
    margin: float = 0,
) -> Bag:
    """Returns the gradient of `sum(d_losses * models.bag.loss(...))`.

    Args:
        params: The table of vectors E and the linear head.
        batch: The inputs X [batch, features], dense or sparse, and their labels.
        key: Unused here; `fit` passes one to every backward pass.
        d_losses: The weight of each example's loss, [batch], or one number for all.
        margin: As in the loss.
    """
    inputs, labels = batch
    means = product(inputs, params.table.vectors)
    d_logits = cross_entropy_backward(logistic.apply(params.head, means), labels, d_losses, margin)
    d_means = d_logits @ params.head.weight.T
    d_table = linear_backward(Linear(params.table.vectors, bias=None), inputs, d_means).weight
    return Bag(Embedding(d_table), linear_backward(params.head, means, d_logits))
