"""Saving a run as it goes, and going on with it exactly."""

import json
import math
import re
import shutil
import signal
import threading
import time
from pathlib import Path
from typing import Any, Literal

import jax

from jaxnlp.errors import (
    FileError,
    JaxnlpError,
    notify,
    require_choice,
    require_count,
    require_number,
)
from jaxnlp.files.streams import PathLike
from jaxnlp.files.writing import require_writable_folder
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.callbacks.checkpoint_files import (
    UNFINISHED,
    Checkpoint,
    Writer,
    require_same,
    saved_steps,
)
from jaxnlp.training.data.streams import StreamReader
from jaxnlp.training.history import Record, Result
from jaxnlp.training.hosts import from_all_processes, is_first_process, texts_of_all_processes
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState


class Checkpoints(Callback):
    """Saves the run now and then, at each new best, at its end, and on Ctrl-C or SIGTERM.

    Training goes on while a checkpoint is written. After a signal, the program ends as it would
    have. A checkpoint holds the state, the history, the place in a stream and the other callbacks'
    memories.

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
        if re.match(r"\w{2,}:/", str(folder)):
            raise FileError(f"checkpoints cannot go to {folder}; mount that storage as a folder")
        self.folder, self.every = Path(folder), every
        self._resume, self._seconds, self._keep = resume, seconds, keep
        self._keeps_all = not for_recovery
        self._monitor, self._sign = monitor, 1 if mode == "min" else -1
        self._handlers: dict[int, Any] = {}
        self._writer: Writer | None = None

    def steps(self) -> list[int]:
        """Returns the steps of the complete checkpoints, in order."""
        return list(saved_steps(self.folder))

    def best_step(self) -> int | None:
        """Returns the step of the checkpoint with the best score; None if none has a score."""
        return self._best_saved()[1]

    def restore(self, like: TrainState, step: int | None = None) -> TrainState:
        """Returns the state at a step or the latest, with the structure and sharding of `like`."""
        saved = saved_steps(self.folder)
        if not saved or step not in (None, *saved):
            raise JaxnlpError(f"{self.folder} holds checkpoints of the steps {list(saved)}")
        return Checkpoint(saved[step or max(saved)]).state(like)

    def remove(self) -> None:
        """Deletes the checkpoints, and the folder if that leaves it empty."""
        for place in saved_steps(self.folder).values():
            # Renamed first, so that half of one is never taken for a whole one.
            place.rename(place.with_name(f"step_0.orbax-checkpoint-tmp-{place.name}"))
        self._remove_unfinished()
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _remove_unfinished(self) -> None:
        for place in list(self.folder.iterdir()) if self.folder.is_dir() else []:
            if UNFINISHED.fullmatch(place.name):
                shutil.rmtree(place)

    def _score(self, records: list[Record], step: int) -> float:
        """Returns the score at a step, signed so that lower is better; NaN if it has none."""
        has_record = records and records[-1]["step"] == step
        return self._sign * records[-1].get(self._monitor, math.nan) if has_record else math.nan

    def _best_saved(self) -> tuple[float, int | None]:
        best: tuple[float, int | None] = math.inf, None
        for step, place in saved_steps(self.folder).items():
            try:
                score = self._score(Checkpoint(place).fields["history"]["records"], step)
            except FileError:  # a kill while an old one was being deleted leaves half of it
                continue
            if score < best[0]:
                best = score, step
        return best

    def before_start(self, run: Run, state: TrainState) -> TrainState:
        require_writable_folder(self.folder)
        saved = saved_steps(self.folder)
        latest = max(saved, default=0)
        if (from_all_processes(latest) != latest).any():
            raise JaxnlpError(f"the hosts see different checkpoints in {self.folder}; share it")
        if latest and not self._resume:
            raise JaxnlpError(
                f"{self.folder} holds a checkpoint of step {latest}; resume that run, delete the "
                "folder, or choose another"
            )
        if is_first_process():
            self._remove_unfinished()
        self._run, self._saved_at, self._saved_step = run, time.monotonic(), latest
        self._signal = self._agreed_signal = 0
        self._is_due, self._best = False, self._best_saved()
        if isinstance(run.reader, StreamReader):
            run.reader.keeps_position = True
        if latest:
            state = self._load(Checkpoint(saved[latest]), state)
        if threading.current_thread() is threading.main_thread():
            self._handlers = {
                n: signal.signal(n, self._note) for n in (signal.SIGINT, signal.SIGTERM)
            }
        return state

    def _load(self, checkpoint: Checkpoint, like: TrainState) -> TrainState:
        run, fields = self._run, checkpoint.fields
        saved, now = fields["description"], json.loads(json.dumps(run.reader.description))
        if fields["format_version"] == 1:  # it lacks the later checks, and has an earlier recipe
            now = {name: now[name] for name in now if name in saved or name == "the recipe"}
        require_same(self.folder, saved, now)
        state, arrays, history = checkpoint.state(like), checkpoint.arrays(), fields["history"]
        run.history.restore(
            history["step"], history["names"], arrays["measurements"], history["records"]
        )
        run.was_stopped = fields["was_stopped"]
        if isinstance(run.reader, StreamReader):
            run.reader.seek(history["step"], fields["positions"][jax.process_index()])
        for name, callback in run.named_callbacks().items():
            prefix = f"callbacks.{name}."
            memory = {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}
            if memory:
                callback.recall(memory, state)
        return state

    def _save(self, state: TrainState) -> None:
        run, history = self._run, self._run.history
        memories = {
            name: callback.memory()
            for name, callback in run.named_callbacks().items()
            if hasattr(callback, "memory")
        }
        fields = {
            "description": run.reader.description,
            "history": {"step": run.step, "names": history.names, "records": history.records},
            "was_stopped": run.was_stopped,
        }
        if isinstance(run.reader, StreamReader):
            positions = texts_of_all_processes(json.dumps(run.reader.position()))
            fields["positions"] = [json.loads(position) for position in positions]
        self._writer = self._writer or Writer(self.folder, self._wanted)
        arrays = {"measurements": history.measurements, "callbacks": memories}
        self._writer.save(run.step, state, arrays, fields)
        self._saved_at, self._saved_step = time.monotonic(), run.step

    def _wanted(self, steps: list[int]) -> set[int | None]:
        return {*steps[-self._keep :], self._best[1]}

    def _note(self, number: int, frame: object) -> None:
        self._signal = number
        self._restore_handlers()  # so that a second one acts at once

    def wants_state(self) -> bool:
        is_late = time.monotonic() - self._saved_at >= self._seconds
        self._agreed_signal, is_late = from_all_processes(self._signal, is_late).max(0).tolist()
        self._is_due = bool(self._agreed_signal or is_late)
        return self._is_due

    def on_pause(self, state: TrainState, record: Record) -> None:
        self._is_due = self._is_due or not self._run.is_finished

    def on_state(self, state: TrainState) -> None:
        run = self._run
        score = self._score(run.history.records, run.step)
        is_best = score < self._best[0]
        is_wanted = self._is_due or (self._keeps_all and (run.is_finished or is_best))
        if is_wanted and run.step != self._saved_step:
            if is_best:
                self._best = score, run.step
            self._save(state)
        self._is_due = False
        if self._agreed_signal:
            self.close()
            notify(f"saved step {run.step} in {self.folder}; resume to go on from there")
            is_interrupt = self._agreed_signal == signal.SIGINT
            raise KeyboardInterrupt if is_interrupt else SystemExit(128 + self._agreed_signal)

    def on_finish(self, result: Result) -> Result:
        self.close()
        if self._signal:  # it came after the last step
            signal.raise_signal(self._signal)
        return result

    def close(self) -> None:
        writer, self._writer = self._writer, None
        try:
            if writer:
                writer.finish()
        finally:
            self._restore_handlers()

    def _restore_handlers(self) -> None:
        while self._handlers:
            number, handler = self._handlers.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
