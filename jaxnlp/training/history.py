"""What a run measured, and what it returns."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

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
            "step", "epoch", the mean "loss" and metrics since the record before, and whatever
            callbacks added, such as "validation_loss".
        losses: Every step's mean loss.
    """

    params: PyTree
    model_state: PyTree
    state: TrainState
    history: list[Record]
    losses: np.ndarray


class History:
    """Turns steps into records. It adds in float64, which long runs do not saturate."""

    def __init__(self, step: int, steps_per_epoch: int) -> None:
        self.step = step
        self.records: list[Record] = []
        self._steps_per_epoch = steps_per_epoch
        self._losses = [np.zeros(0)]
        self._weight = 0.0
        self._totals: Record = {}

    @property
    def losses(self) -> np.ndarray:
        return np.concatenate(self._losses)

    def memory(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "records": self.records,
            "weight": self._weight,
            "totals": self._totals,
        }

    def recall(self, memory: dict[str, Any], losses: np.ndarray) -> None:
        self.step, self.records, self._losses = memory["step"], memory["records"], [losses]
        self._weight, self._totals = memory["weight"], memory["totals"]

    def add(self, info: StepInfo, count: int) -> np.ndarray:
        """Waits for a dispatch of `count` steps, records them and returns their losses."""
        columns = {"loss": info.loss, **info.metrics}
        values = np.array([np.asarray(column)[:count] for column in columns.values()], np.float64)
        weights = np.asarray(info.weight, np.float64)[:count]
        self._losses.append(values[0])
        done = 0
        while done < count:
            steps = min(count - done, self._steps_per_epoch - self.step % self._steps_per_epoch)
            part = slice(done, done + steps)
            for name, total in zip(columns, values[:, part] @ weights[part], strict=True):
                self._totals[name] = self._totals.get(name, 0.0) + float(total)
            self._weight += float(weights[part].sum())
            self.step, done = self.step + steps, done + steps
            if self.step % self._steps_per_epoch == 0:
                self.current_record()
        return values[0]

    def current_record(self) -> Record:
        """The record of the latest step, made now if there is none."""
        if self._totals:
            means = {name: total / (self._weight or 1) for name, total in self._totals.items()}
            epoch = -(-self.step // self._steps_per_epoch)
            self.records.append({"step": self.step, "epoch": epoch, **means})
            self._weight, self._totals = 0.0, {}
        return self.records[-1]
