"""What a callback can do."""

from typing import Literal

import numpy as np

from jaxnlp.training.history import Record, Result
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree


class Callback:
    """The hooks through which a run is watched and steered, in the order that `fit` calls them.

    A callback needs only the hook that it uses, and need not inherit from this class.

    >>> class StopWhenGood:
    ...     every = 10
    ...
    ...     def on_pause(self, state, record):
    ...         return record["loss"] < 0.1

    Attributes:
        every: When the run pauses for `on_pause`: every so many steps, each "epoch", or never.
            Unless never, it also pauses after the last step.
    """

    every: int | Literal["epoch"] | None = "epoch"

    def before_start(self, run: Run, state: TrainState) -> TrainState:
        """Returns the state that the run starts from, changed or not."""
        return state

    def on_start(self, step: int, total_steps: int) -> None:
        """Is called before the first step. `step` is above 0 when a run is being continued."""

    def on_steps(self, step: int, losses: np.ndarray) -> None:
        """Gets the losses of the latest steps, up to `step`, while the device keeps working."""

    def on_metrics(self, step: int, metrics: dict[str, np.ndarray]) -> None:
        """Gets the same steps' "loss" and metrics, each with a value for every step."""

    def wants_state(self) -> bool:
        """Returns True to get a call of `on_state` now. It is asked after each dispatch."""
        return False

    def on_pause(self, state: TrainState, record: Record) -> bool | None:
        """May add to the history's record, and returns True to stop the run.

        The record's means cover the steps since this callback's last pause. The next step
        donates the state's arrays, so copy any that you keep.
        """

    def on_state(self, state: TrainState) -> None:
        """Gets the state at any callback's pause, once every `on_pause` is done."""

    def on_finish(self, result: Result) -> Result:
        """Returns what `fit` is to return, changed or not."""
        return result

    def close(self) -> None:
        """Is always called last, after an error too."""

    def memory(self) -> dict[str, PyTree]:
        """Returns the numbers and arrays that a checkpoint must hold for this callback to go on."""
        return {}

    def recall(self, memory: dict[str, np.ndarray], state: TrainState) -> None:
        """Takes them back when a run is resumed, each leaf under its dotted path."""
