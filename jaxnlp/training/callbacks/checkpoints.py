"""Saving a run as it goes, and going on with it exactly."""

import math
import signal
import threading
import time
from pathlib import Path
from typing import Any, Literal

from jaxnlp.errors import JaxnlpError, notify, require_choice, require_count, require_number
from jaxnlp.files.streams import PathLike
from jaxnlp.training.callbacks import checkpoint_files as snapshots
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.history import Record, Result
from jaxnlp.training.hosts import from_all_processes, is_first_process
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState


class Checkpoints(Callback):
    """Saves the run now and then, at each new best, at its end, and on Ctrl-C or SIGTERM.

    After a signal, the program ends as it would have. A checkpoint holds the state, the history
    and the other callbacks' memories.

    Args:
        folder: Where. With several hosts, all must see it.
        resume: Go on from the latest checkpoint, if there is one. Otherwise a folder that holds
            checkpoints is refused.
        every: Also save every so many steps, or each "epoch".
        seconds: The longest time between saves.
        keep: How many of the latest to keep, besides the best.
        monitor: The score in the history that says which is best.
        mode: Whether the best score is the "min" or the "max".
        for_recovery: Save only what resuming needs: neither a new best nor the finished run.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        resume: bool = False,
        every: int | Literal["epoch"] | None = None,
        seconds: float = 600,
        keep: int = 2,
        monitor: str = "validation_loss",
        mode: str = "min",
        for_recovery: bool = False,
    ) -> None:
        require_count("keep", keep)
        require_number("seconds", seconds)
        require_choice("mode", mode, ("min", "max"))
        self.folder, self.every = Path(folder), every
        self._resume, self._seconds, self._keep = resume, seconds, keep
        self._keeps_all = not for_recovery
        self._monitor, self._sign = monitor, 1 if mode == "min" else -1
        self._handlers: dict[int, Any] = {}

    def steps(self) -> list[int]:
        """Of the complete checkpoints, in order."""
        return snapshots.saved_steps(self.folder)

    def best_step(self) -> int | None:
        scores = {step: snapshots.score(self.folder, step, self._monitor) for step in self.steps()}
        ranked = [(self._sign * s, step) for step, s in scores.items() if not math.isnan(s)]
        return min(ranked)[1] if ranked else None

    def restore(self, like: TrainState, step: int | None = None) -> TrainState:
        """The state at a step, or at the latest; `like` gives its structure."""
        if not self.steps() or step not in (None, *self.steps()):
            raise JaxnlpError(f"{self.folder} holds checkpoints of the steps {self.steps()}")
        return snapshots.load_state(self.folder, step or self.steps()[-1], like)

    def remove(self) -> None:
        """Deletes the checkpoints, and the folder if that leaves it empty."""
        snapshots.prune(self.folder, keep=())
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def before_start(self, run: Run, state: TrainState) -> TrainState:
        snapshots.require_writable(self.folder)
        latest = max(self.steps(), default=0)
        if (from_all_processes(latest) != latest).any():
            raise JaxnlpError(f"the hosts see different checkpoints in {self.folder}; share it")
        if latest and not self._resume:
            raise JaxnlpError(
                f"{self.folder} holds a checkpoint of step {latest}; resume that run, delete the "
                "folder, or choose another"
            )
        self._run, self._saved_at = run, time.monotonic()
        self._signal = self._agreed_signal = 0
        self._is_due = False
        state = snapshots.load_run(self.folder, latest, run, state) if latest else state
        if threading.current_thread() is threading.main_thread():
            self._handlers = {
                n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)
            }
        return state

    def _note(self, number: int, frame: object) -> None:
        self._signal = number
        self.close()  # so that a second one acts at once

    def wants_state(self) -> bool:
        is_late = time.monotonic() - self._saved_at >= self._seconds
        self._agreed_signal, is_late = from_all_processes(self._signal, is_late).max(0).tolist()
        self._is_due = bool(self._agreed_signal or is_late)
        return self._is_due

    def on_pause(self, state: TrainState, record: Record) -> None:
        self._is_due = self._is_due or not self._run.is_finished

    def _is_best(self) -> bool:
        history, best = self._run.history, self.best_step()
        record = history.records[-1] if history.records else {}
        score = (
            record.get(self._monitor, math.nan) if record.get("step") == history.step else math.nan
        )
        if best is None:
            return not math.isnan(score)
        return self._sign * score < self._sign * snapshots.score(self.folder, best, self._monitor)

    def on_state(self, state: TrainState) -> None:
        run = self._run
        if is_first_process() and (
            self._is_due or (self._keeps_all and (run.is_finished or self._is_best()))
        ):
            snapshots.save(self.folder, run, state)
            snapshots.prune(self.folder, keep=[*self.steps()[-self._keep :], self.best_step()])
        if self._is_due:
            self._is_due, self._saved_at = False, time.monotonic()
        from_all_processes(0)  # nobody goes on, or exits, before the save is whole
        if self._agreed_signal:
            notify(f"saved step {run.history.step} in {self.folder}; resume to go on from there")
            is_interrupt = self._agreed_signal == signal.SIGINT
            raise KeyboardInterrupt if is_interrupt else SystemExit(128 + self._agreed_signal)

    def on_finish(self, result: Result) -> Result:
        self.close()
        if self._signal:  # it came after the last step
            signal.raise_signal(self._signal)
        return result

    def close(self) -> None:
        while self._handlers:
            number, handler = self._handlers.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
