"""What a run measured, and what it returns."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import StepInfo
from jaxnlp.trees import PyTree

Record: TypeAlias = dict[str, float]


@dataclass(frozen=True)
class Result:
    """The outcome of `fit`.

    Attributes:
        params: The last parameters, or the best ones under `EarlyStopping`.
        model_state: The non-trainable state that goes with them.
        state: The last state, from which `fit` can go on.
        history: A record at each epoch's end, at each pause and after the last step, with
            "step", "epoch", the mean "loss" and metrics, and whatever callbacks added, such as
            "validation_loss". The means cover the epoch, or at a pause within one the steps
            since that callback's last pause.
        losses: Every step's mean loss.
        metrics: Every step's mean of each metric.
    """

    params: PyTree
    model_state: PyTree
    state: TrainState
    history: list[Record]
    losses: np.ndarray
    metrics: dict[str, np.ndarray]


class History:
    """Every step's measurements, and the records that sum them up.

    Attributes:
        step: The number of the latest step that has been added.
        names: "loss", then the metrics' names.
        records: As in `Result.history`.
    """

    def __init__(self, step: int, steps_per_epoch: int) -> None:
        self.step, self._first_step, self._steps_per_epoch = step, step, steps_per_epoch
        self.names: list[str] = ["loss"]
        self.records: list[Record] = []
        self._buffer = np.zeros((0, 2, 1))  # float64, which long sums do not saturate

    @property
    def measurements(self) -> np.ndarray:
        """[steps, mean and weight, names]."""
        return self._buffer[: self.step - self._first_step]

    def columns(self) -> dict[str, np.ndarray]:
        """Returns every step's mean, for the loss and for each metric."""
        return dict(zip(self.names, self.measurements[:, 0].T.copy(), strict=True))

    def restore(
        self, step: int, names: list[str], measurements: np.ndarray, records: list[Record]
    ) -> None:
        """Takes back what a checkpoint holds."""
        self.step, self._first_step = step, step - len(measurements)
        self.names, self._buffer, self.records = names, measurements, records

    def add(self, info: StepInfo, count: int) -> dict[str, np.ndarray]:
        """Waits for a dispatch of `count` steps, records them, and returns their means by name."""
        if info.ignored_weights is not None and np.asarray(info.ignored_weights)[:count].any():
            raise JaxnlpError(
                "the examples of a microbatch have different weights, which a scalar loss cannot "
                "apply; return a loss for each example, or give a Source's microbatches one "
                "weight each"
            )
        names = ["loss", *map(_record_name, info.metrics)]
        columns = [
            [np.asarray(column)[:count] for column in each]
            for each in (
                (info.loss, *info.metrics.values()),
                (info.weight, *info.metric_weights.values()),
            )
        ]
        new = np.array(columns, np.float64).transpose(2, 0, 1)
        done = len(self.measurements)
        if names != self.names or done + count > len(self._buffer):
            self._grow(names, 2 * (done + count))
        self._buffer[done : done + count] = new
        first, self.step = self.step, self.step + count
        per_epoch = self._steps_per_epoch
        for end in range(first - first % per_epoch + per_epoch, self.step + 1, per_epoch):
            self._add_record(end, per_epoch)
        return dict(zip(names, new[:, 0].T, strict=True))

    def _grow(self, names: list[str], steps: int) -> None:
        """Makes room for more steps. A metric that a resumed run adds has no weight before."""
        buffer, old = np.zeros((steps, 2, len(names))), self.measurements
        buffer[:, 0] = np.nan
        for index, name in enumerate(names):
            if name in self.names:
                buffer[: len(old), :, index] = old[:, :, self.names.index(name)]
        self.names, self._buffer = names, buffer

    def means(self, period: int, step: int, *, skip_not_finite: bool = True) -> Record:
        """Returns the weighted means up to a step, from the multiple of `period` before it.

        A run that has a step whose loss is not finite goes on only if its optimizer skipped it.
        """
        start = max((step - 1) // period * period, self._first_step)
        steps = self._buffer[start - self._first_step : step - self._first_step]
        values, weights = steps[:, 0], steps[:, 1]
        counts = weights > 0
        if skip_not_finite:
            counts &= np.isfinite(values[:, :1])
        totals = (np.where(counts, values, 0) * weights).sum(0, where=counts).tolist()
        weights = weights.sum(0, where=counts).tolist()
        return {
            name: total / weight if weight else np.nan
            for name, total, weight in zip(self.names, totals, weights, strict=True)
        }

    def latest_record(self, period: int) -> Record:
        """Returns the latest step's record; if there is none, a new one with means for `period`."""
        if not self.records or self.records[-1]["step"] != self.step:
            self._add_record(self.step, period)
        return self.records[-1]

    def _add_record(self, step: int, period: int) -> None:
        epoch = -(-step // self._steps_per_epoch)
        self.records.append({"step": step, "epoch": epoch, **self.means(period, step)})


def _record_name(metric: str) -> str:
    return f"metric_{metric}" if metric in ("loss", "step", "epoch") else metric
