"""One call of `fit`, as its callbacks see it: its length, its history and when it pauses."""

import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.training.callbacks import Callback
from jaxnlp.training.data import StepReader
from jaxnlp.training.history import History


class Run:
    def __init__(
        self,
        reader: StepReader,
        step: int,
        epochs: int | None,
        steps: int | None,
        callbacks: Sequence[Callback],
    ) -> None:
        per_epoch, lengths = reader.steps_per_epoch, []
        for name, count, unit in (("epochs", epochs, per_epoch), ("steps", steps, 1)):
            if count is not None:
                require_count(name, count)
                lengths.append(count * unit)
        self.last_step = min(lengths, default=per_epoch)
        self.history, self.was_stopped = History(step, per_epoch), False
        self._reader, self._callbacks = reader, callbacks
        self._periods: list[tuple[Callback, int]] = []
        for callback in callbacks:
            if not isinstance(callback, Callback):
                raise JaxnlpError(f"callbacks must be jaxnlp.training.Callback; got {callback!r}")
            if callback.every is not None:
                period = per_epoch if callback.every == "epoch" else callback.every
                require_count(f"{type(callback).__name__}.every", period)
                self._periods.append((callback, period))

    @property
    def is_finished(self) -> bool:
        return self.was_stopped or self.history.step >= self.last_step

    def next_pause(self) -> int:
        step = self.history.step
        return min([self.last_step, *(step - step % n + n for _, n in self._periods)])

    def due_callbacks(self) -> list[Callback]:
        step = self.history.step
        return [each for each, n in self._periods if step % n == 0 or step == self.last_step]

    def named_callbacks(self) -> dict[str, Callback]:
        """By class, so that adding a progress bar to a resumed run shifts no other's memory."""
        seen = Counter[str]()
        named = {}
        for callback in self._callbacks:
            seen[kind := type(callback).__name__] += 1
            named[f"{kind}{seen[kind]}"] = callback
        return named

    @cached_property
    def description(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed. A `Source` may add a `description`."""
        reader = self._reader
        first = reader.source.read(reader.seed, 0, 0, 1)
        checksum = 0
        for leaf in jax.tree.leaves(first):
            checksum = zlib.crc32(np.ascontiguousarray(leaf).tobytes(), checksum)
        return {
            **getattr(reader.source, "description", {}),
            "the seed's key": reader.seed,
            "the batch size (microbatches, then their shape)": [
                reader.microbatches,
                *first.weights.shape[1:],
            ],
            "the number of steps in an epoch": reader.steps_per_epoch,
            "the first batch's checksum": checksum,
        }
