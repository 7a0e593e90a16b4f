"""Making probabilities mean what they say, by fitting them to texts that were held out.

The logits get one scale, which Guo, Pleiss, Sun and Weinberger (2017) call temperature scaling.
Where some labels are plainly random, no scale can be right, so their share is fitted with it.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from scipy.sparse import csr_array

from jaxnlp.classify import recipe
from jaxnlp.classify.architectures import Architecture
from jaxnlp.classify.inference import logits_of
from jaxnlp.classify.labels import LabelSet
from jaxnlp.classify.record import Calibration
from jaxnlp.classify.training.batches import Batches
from jaxnlp.classify.training.splits import Examples
from jaxnlp.models import losses
from jaxnlp.training import Callback, Result, TrainState, Validation

_NOISES = np.arange(0, 0.61, 0.02).round(2)
_THRESHOLDS = np.arange(0.5, 0.09, -0.05).round(2)
_LOG_SCALE_STEPS = 1.5 / 2 ** np.arange(6)  # together they reach scales from 1/19 to 19
_VALIDATION_BATCH_SIZE = 1024


class HeldOut(Callback):
    """Takes some examples' logits after `step`, when they join the run, or else at its end."""

    def __init__(
        self, architecture: Architecture, examples: Examples, rows: csr_array, step: int | None
    ) -> None:
        self.every, self.examples, self.logits = step, examples, np.zeros(0)
        self._architecture, self._rows = architecture, rows

    def on_pause(self, state: TrainState, record: dict[str, float]) -> None:
        self._take_logits(state.params)

    def on_finish(self, result: Result) -> Result:
        self._take_logits(result.params)
        return result

    def memory(self) -> dict[str, np.ndarray]:
        return {"logits": self.logits}

    def recall(self, memory: dict[str, np.ndarray], state: TrainState) -> None:
        self.logits = memory["logits"]

    def _take_logits(self, params: Any) -> None:
        if not self.logits.size:
            logits = logits_of(self._architecture, params, self._rows)
            self.logits = logits[:, : len(self.examples.label_set)]

    def calibration(self) -> Calibration:
        """Returns the scale, noise and threshold that suit the examples, and their score."""
        truth, labels = self.examples.labels, self.examples.label_set
        scale, noise = _fit_scale_and_noise(self.logits, truth, self.examples.weights, labels)
        if not labels.is_multiple:
            accuracy = float(np.mean(self.logits.argmax(1) == truth))
            return Calibration(scale, None, accuracy, len(truth), noise)
        p = labels.probabilities(scale * self.logits)
        decisions = (p >= threshold for threshold in _THRESHOLDS)
        f1 = [2 * (truth & each).sum() / max(1, truth.sum() + each.sum()) for each in decisions]
        return Calibration(scale, float(_THRESHOLDS[np.argmax(f1)]), float(max(f1)), len(truth))


def _fit_scale_and_noise(
    logits: np.ndarray, truth: np.ndarray, weights: np.ndarray, labels: LabelSet
) -> tuple[float, float]:
    """Returns the pair of least cross-entropy, by a search in ever smaller steps of the scale."""
    weights = weights / weights.mean()
    noises = _NOISES[:1] if labels.is_multiple else _NOISES

    @cache
    def cost_and_noise(log_scale: float) -> tuple[float, float]:
        p = labels.probabilities(math.exp(log_scale) * logits)
        if labels.is_multiple:
            of_truth = np.where(truth, p, 1 - p)
        else:
            of_truth = np.take_along_axis(p, truth[:, None], 1)
        mixed = of_truth + noises[:, None, None] * (1 / len(labels) - of_truth)
        costs = -np.log(mixed + 1e-30).sum(-1) @ weights + recipe.NOISE_COST * (noises > 0)
        prior = recipe.SCALE_PRIOR * (log_scale - math.log(recipe.USUAL_SCALE)) ** 2
        return costs.min() + prior, float(noises[costs.argmin()])

    best = 0.0
    for step in _LOG_SCALE_STEPS:
        best = min((best, best - step, best + step), key=cost_and_noise)
    return math.exp(best), cost_and_noise(best)[1]


def validation_scores(
    architecture: Architecture, examples: Examples, rows: csr_array, mesh: Mesh | None
) -> Validation:
    """Returns a callback that records "validation_loss" and "validation_accuracy" each epoch."""
    classes = len(examples.label_set)
    batches = Batches(rows, examples.targets(classes), examples.weights, _VALIDATION_BATCH_SIZE)
    return Validation(_Scores(architecture, classes), batches, mesh=mesh)


@dataclass(frozen=True)
class _Scores:
    """Plain cross-entropy with accuracy as a metric. Frozen, so that jit can cache it."""

    architecture: Architecture
    classes: int

    def __call__(self, params: Any, batch: Any, key: jax.Array) -> Any:
        inputs, truth = batch
        logits = self.architecture.apply(params, inputs)[:, : self.classes]
        if losses.is_multi_label(truth):
            is_right = ((logits > 0) == truth).all(-1)
        else:
            is_right = (truth * jax.nn.one_hot(logits.argmax(-1), self.classes)).sum(-1)
        return losses.classification(logits, truth), {"accuracy": is_right}
