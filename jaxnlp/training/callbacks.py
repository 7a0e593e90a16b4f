"""Ways to watch and steer a run without changing the loop."""

import dataclasses
import math
from typing import TYPE_CHECKING, Literal

import numpy as np

from jaxnlp.errors import JaxnlpError, require_choice, require_count, require_number
from jaxnlp.training.history import Record, Result
from jaxnlp.training.state import TrainState, copy
from jaxnlp.training.trees import PyTree

if TYPE_CHECKING:
    from rich.progress import Progress


class Callback:
    """Override any of the methods; `fit` calls them in the order they are written here.

    Attributes:
        every: When the run pauses for `on_pause`: every so many steps, each "epoch", or never.
            Unless never, it also pauses after the last step.
    """

    every: int | Literal["epoch"] | None = "epoch"

    def on_start(self, step: int, total_steps: int) -> None:
        """Before the first step. `step` is above 0 when a run is being continued."""

    def on_steps(self, step: int, losses: np.ndarray) -> None:
        """The losses of the steps up to `step` have arrived. The device keeps working."""

    def on_pause(self, state: TrainState, record: Record) -> bool | None:
        """May add to the history's record, and returns True to stop the run.

        The next step donates the state's arrays, so copy any that you keep.
        """

    def on_finish(self, result: Result) -> Result:
        """May change what `fit` returns."""
        return result

    def close(self) -> None:
        """Always called last, after an error too."""


class EarlyStopping(Callback):
    """Stops when a score has not improved `patience` times, and returns the best parameters.

    Args:
        patience: How many scores in a row may fail to improve.
        monitor: The score's name in the history.
        mode: Whether the best score is the "min" or the "max".
        min_delta: A gain this small or smaller does not renew the patience.
        every: How often to look.
    """

    def __init__(
        self,
        patience: int = 3,
        *,
        monitor: str = "validation_loss",
        mode: str = "min",
        min_delta: float = 0.0,
        every: int | Literal["epoch"] = "epoch",
    ) -> None:
        require_count("patience", patience)
        require_choice("mode", mode, ("min", "max"))
        require_number("min_delta", min_delta)
        self.every = every
        self._patience, self._monitor, self._min_delta = patience, monitor, min_delta
        self._sign = 1 if mode == "min" else -1
        self._forget()

    def _forget(self) -> None:
        self.best_step: int | None = None
        self._best: PyTree = None
        self._best_score = math.inf
        self._failures = 0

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
            self._best = copy((state.params, state.model_state))
        return self._failures >= self._patience

    def on_finish(self, result: Result) -> Result:
        if self._best is None:
            return result
        return dataclasses.replace(result, params=self._best[0], model_state=self._best[1])


class ProgressBar(Callback):
    """Shows the steps, the latest loss and the time left, if standard error is a terminal."""

    every = None

    def __init__(self, description: str = "Training") -> None:
        self._description = description
        self._bar: Progress | None = None

    def on_start(self, step: int, total_steps: int) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress, TextColumn

        console = Console(stderr=True)
        if console.is_terminal:
            columns = *Progress.get_default_columns(), MofNCompleteColumn()
            columns += (TextColumn("{task.fields[loss]}"),)
            self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self._bar.add_task(self._description, total=total_steps, completed=step, loss="")
            self._bar.start()

    def on_steps(self, step: int, losses: np.ndarray) -> None:
        if self._bar:
            self._bar.update(
                self._bar.task_ids[0], completed=step, loss=f"loss {losses.mean():.4f}"
            )

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
