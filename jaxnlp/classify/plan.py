"""How a run goes through its examples: the batches, the epochs, and which examples join late."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify import batches
from jaxnlp.classify.objective import with_penalties
from jaxnlp.classify.splits import Split

BATCH_SIZE = 192
FEWEST_EPOCHS, FEWEST_STEPS, FEWEST_BATCHES = 3, 100, 16


@dataclass(frozen=True)
class Plan:
    source: batches.Prepared
    epochs: int
    steps_per_epoch: int
    late_examples: int  # the last ones, which join after `early_steps`

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    @property
    def early_steps(self) -> int:
        return self.source.early_epochs * self.steps_per_epoch


def make_plan(
    matrix: csr_array,
    split: Split,
    l2: float,
    describe: Callable[[], dict[str, Any]],
    epochs: int | None,
    batch_size: int | None,
    microbatches: int,
) -> Plan:
    """By default a small set gets smaller batches and more epochs, so that it has enough steps."""
    usual = int(np.clip(len(split.texts) // FEWEST_BATCHES, 8, BATCH_SIZE))
    size = batch_size or max(1, usual // microbatches)
    source = batches.prepare(matrix, split.targets, split.weights, size, split.late)
    if l2:
        penalised = with_penalties(source.microbatches[np.arange(len(source))], l2)
        source = dataclasses.replace(source, microbatches=penalised)
    steps_per_epoch = math.ceil(len(source) / microbatches)
    epochs = epochs or max(FEWEST_EPOCHS, math.ceil(FEWEST_STEPS / steps_per_epoch))
    # With a single epoch there is no later one to join, so every example is early.
    early_epochs = epochs - math.ceil(epochs / 3)
    source = dataclasses.replace(source, early_epochs=early_epochs, describe=describe)
    return Plan(source, epochs, steps_per_epoch, split.late if early_epochs else 0)
