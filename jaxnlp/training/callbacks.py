"""Ways to watch and steer a run without changing the loop."""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

import numpy as np

from jaxnlp.errors import JaxnlpError, require_choice, require_count, require_number
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.output import json_line
from jaxnlp.files.writing import write_text, writing_errors
from jaxnlp.training.history import Record, Result
from jaxnlp.training.hosts import is_first_process
from jaxnlp.training.state import TrainState, copy
from jaxnlp.trees import PyTree, replace_leaves

if TYPE_CHECKING:
    from rich.progress import Progress

    from jaxnlp.training.run import Run


class Callback:
    """Override any of the methods; `fit` calls them in the order they are written here.

    Attributes:
        every: When the run pauses for `on_pause`: every so many steps, each "epoch", or never.
            Unless never, it also pauses after the last step.
    """

    every: int | Literal["epoch"] | None = "epoch"

    def before_start(self, run: "Run", state: TrainState) -> TrainState:
        """May change the state that the run starts from."""
        return state

    def on_start(self, step: int, total_steps: int) -> None:
        """Before the first step. `step` is above 0 when a run is being continued."""

    def on_steps(self, step: int, losses: np.ndarray) -> None:
        """The losses of the steps up to `step` have arrived. The device keeps working."""

    def wants_state(self) -> bool:
        """Asked after each dispatch. True gets a call of `on_state` soon."""
        return False

    def on_pause(self, state: TrainState, record: Record) -> bool | None:
        """May add to the history's record, and returns True to stop the run.

        The next step donates the state's arrays, so copy any that you keep.
        """

    def on_state(self, state: TrainState) -> None:
        """Whenever the run has paused, for any callback, and every `on_pause` is done."""

    def on_finish(self, result: Result) -> Result:
        """May change what `fit` returns."""
        return result

    def close(self) -> None:
        """Always called last, after an error too."""

    def memory(self) -> dict[str, PyTree]:
        """The numbers and arrays that a checkpoint must hold for this callback to go on."""
        return {}

    def recall(self, memory: dict[str, np.ndarray], state: TrainState) -> None:
        """Takes them back when a run is resumed, each leaf under its dotted path."""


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
        like = {"best": (state.params, state.model_state)}
        self._best = replace_leaves(like, memory)["best"] if self.best_step else None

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
        if console.is_terminal and is_first_process():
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


class HistoryFile(Callback):
    """Writes the history as JSON Lines while the run goes on. A resumed run rewrites it whole."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._written = Path(path), 0

    def before_start(self, run: "Run", state: TrainState) -> TrainState:
        self._history = run.history
        return state

    def on_start(self, step: int, total_steps: int) -> None:
        if is_first_process():
            with write_text(self._path) as file:
                self._write_from(0, file)

    def on_state(self, state: TrainState) -> None:
        if is_first_process():
            with writing_errors(self._path), self._path.open("a", encoding="utf-8") as file:
                self._write_from(self._written, file)

    def _write_from(self, first: int, file: TextIO) -> None:
        file.writelines(f"{json_line(record)}\n" for record in self._history.records[first:])
        self._written = len(self._history.records)
