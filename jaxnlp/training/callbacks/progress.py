"""Showing a run's progress, on a terminal or in a file."""

from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import numpy as np

from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.output import json_line
from jaxnlp.files.writing import write_text, writing_errors
from jaxnlp.progress import progress_bar
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.hosts import is_first_process
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState


class ProgressBar(Callback):
    """Shows the steps, the latest loss and the time left, if standard error is a terminal."""

    every = None

    def __init__(self, description: str = "Training") -> None:
        self._description = description
        self._bar = ExitStack()

    def on_start(self, step: int, total_steps: int) -> None:
        bar = progress_bar(self._description, total_steps, is_shown=is_first_process())
        self._update = self._bar.enter_context(bar)
        self._update(completed=step)

    def on_steps(self, step: int, losses: np.ndarray) -> None:
        self._update(completed=step, note=f"loss {losses.mean():.4f}")

    def close(self) -> None:
        self._bar.close()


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
