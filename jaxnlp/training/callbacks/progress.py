"""Showing a run's progress, on a terminal or in a file."""

from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.output import json_line
from jaxnlp.files.writing import write_text, writing_errors
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.hosts import is_first_process
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState

if TYPE_CHECKING:
    from rich.progress import Progress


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

    def before_start(self, run: Run, state: TrainState) -> TrainState:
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
