"""Stopping when a score no longer improves."""

import dataclasses
import math
from collections.abc import Callable
from operator import attrgetter
from typing import Literal

import numpy as np

from jaxnlp.errors import JaxnlpError, require_choice, require_count, require_number
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.data.streams import StreamReader
from jaxnlp.training.history import Record, Result
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState, copy
from jaxnlp.trees import PyTree, replace_leaves


class EarlyStopping(Callback):
    """Stops when a score has not improved `patience` times, and returns the best parameters.

    Args:
        patience: How many scores in a row may fail to improve.
        monitor: The score's name in the history.
        mode: Whether the best score is the "min" or the "max".
        min_delta: A gain this small or smaller does not renew the patience.
        every: How often to look.
        params: Gives the parameters to keep from a state, as for `Validation`.
    """

    def __init__(
        self,
        patience: int = 3,
        *,
        monitor: str = "validation_loss",
        mode: str = "min",
        min_delta: float = 0.0,
        every: int | Literal["epoch"] = "epoch",
        params: Callable[[TrainState], PyTree] = attrgetter("params"),
    ) -> None:
        require_count("patience", patience)
        require_choice("mode", mode, ("min", "max"))
        require_number("min_delta", min_delta)
        self.every, self._params_of = every, params
        self._patience, self._monitor, self._min_delta = patience, monitor, min_delta
        self._sign = 1 if mode == "min" else -1
        self._forget()

    def _forget(self) -> None:
        self.best_step: int | None = None
        self._best: PyTree = None
        self._best_score = math.inf
        self._failures = 0

    def before_start(self, run: Run, state: TrainState) -> TrainState:
        if self.every == "epoch" and isinstance(run.reader, StreamReader):
            raise JaxnlpError(
                "a stream has no epochs; give EarlyStopping and Validation every=, in steps"
            )
        return state

    def on_start(self, step: int, total_steps: int) -> None:
        if step == 0:
            self._forget()

    def on_pause(self, state: TrainState, record: Record) -> bool:
        if self._monitor not in record:
            raise JaxnlpError(
                f"early stopping watches {self._monitor!r}, but step {record['step']} has only "
                f"{list(record)}; pass validation data, scored as often, or set monitor"
            )
        score = self._sign * record[self._monitor]
        self._failures = 0 if score < self._best_score - self._min_delta else self._failures + 1
        if score < self._best_score:  # never true of NaN
            self._best_score, self.best_step = score, int(record["step"])
            self._best = copy((self._params_of(state), state.model_state))
        return self._failures >= self._patience

    def memory(self) -> dict[str, PyTree]:
        scores = {
            "score": self._best_score,
            "step": self.best_step or 0,
            "failures": self._failures,
        }
        return {**scores, "best": self._best}

    def recall(self, memory: dict[str, np.ndarray], state: TrainState) -> None:
        self._best_score, self._failures = float(memory["score"]), int(memory["failures"])
        self.best_step = int(memory["step"]) or None
        like = {"best": (self._params_of(state), state.model_state)}
        self._best = replace_leaves(like, memory)["best"] if self.best_step else None

    def on_finish(self, result: Result) -> Result:
        if self._best is None:
            return result
        return dataclasses.replace(result, params=self._best[0], model_state=self._best[1])
