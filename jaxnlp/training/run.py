"""The bookkeeping of one call of `fit`: its length, its history, and calling its callbacks."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Self

from jaxnlp.errors import JaxnlpError, notify, require_count
from jaxnlp.training.checks.guards import FiniteGuard
from jaxnlp.training.data.reading import Reader
from jaxnlp.training.history import History, Result
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import StepInfo

HOOKS = (
    *("before_start", "on_start", "on_steps", "on_metrics", "wants_state"),
    *("on_pause", "on_state", "on_finish", "close"),
)


class Run:
    """One call of `fit`, as a context that closes the callbacks when it ends.

    Attributes:
        reader: The run's data.
        step: How many steps have been sent to the device.
        last_step: The step after which the run ends, unless a callback stops it.
        history: What the steps have measured; it lags behind `step` between pauses.
        was_stopped: Whether a callback has stopped the run.
    """

    def __init__(
        self, reader: Reader, step: int, callbacks: Sequence[Any], guard: FiniteGuard
    ) -> None:
        per_epoch = reader.steps_per_epoch
        self.reader, self.step, self.last_step = reader, step, reader.last_step
        self.history, self.was_stopped = History(step, per_epoch), False
        self._callbacks, self._guard = list(callbacks), guard
        self._periods = [_period(callback, per_epoch) for callback in self._callbacks]
        self._in_flight = deque[tuple[StepInfo, int]]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with ExitStack() as closing:
            for close in self._hooks("close"):
                closing.callback(close)

    def _hooks(self, name: str) -> list[Callable[..., Any]]:
        return [getattr(each, name) for each in self._callbacks if hasattr(each, name)]

    def start(self, state: TrainState) -> TrainState:
        """Returns the state to train from, which a callback may have taken from a checkpoint."""
        for before_start in self._hooks("before_start"):
            state = before_start(self, state)
        self.step = self.history.step
        for on_start in self._hooks("on_start"):
            on_start(self.step, self.last_step)
        return state

    @property
    def is_finished(self) -> bool:
        """Whether the last step has been sent, or a callback has stopped the run."""
        return self.was_stopped or self.step >= self.last_step

    @property
    def shortest_period(self) -> int | None:
        """The fewest steps between two pauses of a callback that counts in steps."""
        everies = [getattr(callback, "every", None) for callback in self._callbacks]
        return min((int(n) for n in everies if n not in (None, "epoch")), default=None)

    def next_pause(self) -> int | None:
        """Returns the step at which an `on_pause` is next due or the run ends; None once it has."""
        if self.is_finished:
            return None
        periods = filter(None, self._periods)
        return min([self.last_step, *(self.step - self.step % n + n for n in periods)])

    def record(self, info: StepInfo, count: int) -> None:
        """Notes a dispatch, and reads the one before it, so that the device never waits."""
        self.step += count
        self._in_flight.append((info, count))
        self._receive(keep=1)

    def _receive(self, keep: int) -> None:
        while len(self._in_flight) > keep:
            measured = self.history.add(*self._in_flight.popleft())
            self._guard.check_losses(measured["loss"], self.history.step)
            for on_steps in self._hooks("on_steps"):
                on_steps(self.history.step, measured["loss"])
            for on_metrics in self._hooks("on_metrics"):
                on_metrics(self.history.step, measured)

    def should_pause(self) -> bool:
        """Returns whether the run has ended, or a callback needs the state now."""
        wishes = [wants_state() for wants_state in self._hooks("wants_state")]
        return any(wishes) or self.is_finished or bool(self._due())

    def _due(self) -> list[tuple[Any, int]]:
        """Returns the callbacks whose `on_pause` is due after this step, each with its period."""
        return [
            (callback, period)
            for callback, period in zip(self._callbacks, self._periods, strict=True)
            if period and (self.step == self.last_step or self.step % period == 0)
        ]

    def pause(self, state: TrainState) -> None:
        """Waits for the device, and shows the state to the callbacks."""
        self._pause(state, self._due())

    def _pause(self, state: TrainState, due: list[tuple[Any, int]]) -> None:
        self._receive(keep=0)
        self._guard.check_params(state.params, self.step)
        is_last = self.step == self.last_step
        if due or is_last:
            longest = self.reader.steps_per_epoch if is_last else max(n for _, n in due)
            record = self.history.latest_record(longest)
            own_means = {name: record[name] for name in self.history.names}
            for callback, period in due:
                if hasattr(callback, "on_pause"):
                    # Each sees the means since its own last pause, whatever others there are.
                    record.update(self.history.means(period, self.step))
                    self.was_stopped |= bool(callback.on_pause(state, record))
            record.update(own_means)
        for on_state in self._hooks("on_state"):
            on_state(state)

    def finish(self, state: TrainState) -> Result:
        """Returns what `fit` returns, after the callbacks have had their say."""
        if not self.is_finished:
            notify(f"the stream ended after {self.step:,} of the run's {self.last_step:,} steps")
            self.last_step = self.step
            self._pause(state, [(each, n) for each, n in self._due() if self.step % n])
        self._guard.report_skipped()
        metrics = self.history.columns()
        losses = metrics.pop("loss")
        result = Result(
            state.params, state.model_state, state, self.history.records, losses, metrics
        )
        for on_finish in self._hooks("on_finish"):
            result = on_finish(result)
        return result

    def named_callbacks(self) -> dict[str, Any]:
        """Keys callbacks by class name, so that checkpointed state survives adding one."""
        seen = Counter[str]()
        named = {}
        for callback in self._callbacks:
            kind = type(callback).__name__
            seen[kind] += 1
            named[f"{kind}{seen[kind]}"] = callback
        return named


def _period(callback: Any, steps_per_epoch: int) -> int | None:
    """Returns the number of steps between a callback's pauses, or None if it needs none."""
    if isinstance(callback, type) or not any(hasattr(callback, hook) for hook in HOOKS):
        raise JaxnlpError(
            "callbacks must be jaxnlp.training.Callback instances, or objects with one of its "
            f"hooks ({', '.join(HOOKS)}); got {callback!r}"
        )
    every = getattr(callback, "every", "epoch" if hasattr(callback, "on_pause") else None)
    if every is None:
        return None
    period = steps_per_epoch if every == "epoch" else every
    require_count(f"{type(callback).__name__}.every", period)
    return int(period)
