"""Scoring texts before they are trained on, so that calibrating costs no training data."""

import dataclasses
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify.calibration import Calibration, calibrate
from jaxnlp.classify.inference import logits_of
from jaxnlp.classify.labels import LabelSet
from jaxnlp.classify.objective import Loss
from jaxnlp.text.tfidf import Rows
from jaxnlp.training import Callback, Result, TrainState


def as_if_unseen(matrix: csr_array, count: int, shares: bool) -> csr_array:
    """The last rows as they would be had their own n-grams never entered the vocabulary."""
    rows, is_known = matrix[-count:], np.zeros(matrix.shape[1], bool)
    is_known[matrix.indices[: matrix.indptr[-count - 1]]] = True
    owners = np.repeat(np.arange(count), np.diff(rows.indptr))
    rows.data *= is_known[rows.indices]
    power = 1 if shares else 2
    rows.data /= (np.bincount(owners, rows.data**power) ** (1 / power)).clip(1e-9)[owners]
    return rows


class HeldOut(Callback):
    """Takes some texts' logits at the end of the run, or just before they join it."""

    every = None

    def __init__(
        self, loss: Loss, rows: csr_array, targets: np.ndarray, weights: np.ndarray
    ) -> None:
        self._weights = weights
        self._loss, self._rows, self._targets = loss, rows, targets
        self._probe: csr_array | None = None
        self._logits = self._probe_logits = np.zeros(0)
        self._growth = 1.0

    def joins_after(self, step: int, probe: csr_array) -> None:
        """Logits go on growing after that step; `probe`, some training rows, tells by how much."""
        self.every, self._probe = step, probe

    def _logits_of(self, params: Any, matrix: csr_array) -> np.ndarray:
        rows = Rows(matrix.data, matrix.indices, matrix.indptr)
        return logits_of(self._loss.architecture, params, rows)[:, : self._loss.classes]

    def on_pause(self, state: TrainState, record: dict[str, float]) -> None:
        if not self._logits.size:
            self._logits = self._logits_of(state.params, self._rows)
            self._probe_logits = self._logits_of(state.params, self._probe)

    def memory(self) -> dict[str, np.ndarray]:
        return {"logits": self._logits, "probe": self._probe_logits}

    def recall(self, memory: dict[str, np.ndarray], state: TrainState) -> None:
        self._logits, self._probe_logits = memory["logits"], memory["probe"]

    def on_finish(self, result: Result) -> Result:
        if self._probe is None or not self._logits.size:
            self._logits = self._logits_of(result.params, self._rows)
        else:
            before, after = self._probe_logits, self._logits_of(result.params, self._probe)
            self._growth = float((after.std(1).sum() + 1e-9) / (before.std(1).sum() + 1e-9))
        return result

    def calibration(self, labels: LabelSet) -> Calibration:
        found = calibrate(self._logits, self._targets, self._weights, labels)
        return dataclasses.replace(found, scale=found.scale / self._growth)
