"""The classifier's loss as the loop sees it, on parameters padded for speed."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.classify.architectures import Architecture
from jaxnlp.classify.batches import Batch
from jaxnlp.models import logistic, losses
from jaxnlp.training import Microbatches


@dataclass(frozen=True)
class Loss:
    """Equal instances share one compiled step.

    With a `margin`, an example goes on teaching until its label wins by that much, as under a
    hinge loss. This is Gimpel and Smith's softmax-margin.
    """

    architecture: Architecture
    classes: int
    is_training: bool = True
    margin: float = 0.0

    def __call__(self, params: Any, batch: Batch, key: jax.Array) -> Any:
        logits = self.architecture.apply(params, batch.inputs, key if self.is_training else None)
        logits = logits[:, : self.classes]
        if self.margin:
            logits -= self.margin * jax.nn.one_hot(batch.targets, self.classes)
        values = losses.classification(logits, batch.targets)
        if not self.is_training:
            decided = logits.argmax(-1) if batch.targets.ndim == 1 else logits > 0
            is_right = (decided == batch.targets).reshape(len(logits), -1).all(-1)
            return values, {"accuracy": is_right}
        if batch.penalties is not None:
            squares = jnp.square(params.weight[batch.inputs.features]).sum(-1)
            values += (
                logistic.penalty_scale(self.classes, batch.targets) * batch.penalties @ squares
            )
        return values


def with_penalties(microbatches: Microbatches, l2: float) -> Microbatches:
    """Shares each row's L2 penalty among the batches that touch the row.

    An epoch then adds up to the same objective as if every step read the whole table.
    """
    features = microbatches.batch.inputs.features
    is_real = features >= 0
    weights = np.broadcast_to(microbatches.weights.sum(1, keepdims=True), features.shape)
    weight_touching = np.bincount(features[is_real], weights[is_real])
    penalties = np.zeros(features.shape, np.float32)
    penalties[is_real] = l2 * microbatches.weights.sum() / weight_touching[features[is_real]]
    return microbatches.replace(batch=microbatches.batch._replace(penalties=penalties))
