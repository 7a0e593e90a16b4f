"""Scoring parameters on data that they are not trained on."""

from functools import partial
from typing import Literal

import jax
from jax.sharding import Mesh

from jaxnlp.devices import data_parallel, replicate
from jaxnlp.training.callbacks import Callback
from jaxnlp.training.data import Microbatches, Source, StepReader, as_source
from jaxnlp.training.devices import add_up
from jaxnlp.training.dispatch import Pace, check_ids
from jaxnlp.training.history import History, Record
from jaxnlp.training.objective import Loss, Objective
from jaxnlp.training.placement import place_steps
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import StepInfo
from jaxnlp.trees import PyTree


def evaluate(
    loss: Loss,
    params: PyTree,
    data: PyTree | Source,
    *,
    batch_size: int | None = None,
    reduction: str = "mean",
    model_state: PyTree = None,
    mesh: Mesh | None = None,
) -> Record:
    """The weighted means of the loss and its metrics over all the data.

    The loss gets the same key every time, so that scores can be compared. To switch dropout
    off, pass a loss that leaves it out. The arguments are as for `fit`.
    """
    reader = StepReader(as_source(data, batch_size, 1), 1, seed=0)
    steps = reader.steps_per_epoch
    capacity = min(steps, Pace(reader, None).capacity)
    objective = Objective(loss, reduction=reduction)
    history, mesh = History(0, steps), data_parallel(mesh)
    params, model_state = replicate((params, model_state), mesh)
    for first in range(0, steps, capacity):
        count = min(capacity, steps - first)
        stack = reader.read(first, count, capacity)
        check_ids(loss, (), params, stack[:count].batch)
        history.add(
            _measure(objective, mesh, params, model_state, place_steps(stack, 1, mesh)), count
        )
    record = history.current_record()
    return {name: value for name, value in record.items() if name not in ("step", "epoch")}


@partial(jax.jit, static_argnums=(0, 1))
def _measure(
    objective: Objective,
    mesh: Mesh | None,
    params: PyTree,
    model_state: PyTree,
    stack: Microbatches,
) -> StepInfo:
    def measure(microbatches: Microbatches) -> StepInfo:
        sums_of_one = partial(objective.sums, grad=False)
        sums, _ = add_up(sums_of_one, params, model_state, microbatches, jax.random.key(0), mesh)
        return StepInfo.from_sums(sums)

    return jax.lax.map(measure, stack)


class Validation(Callback):
    """Adds `evaluate`'s scores to the history, as "validation_loss" and so on."""

    def __init__(
        self,
        loss: Loss,
        data: PyTree | Source,
        *,
        every: int | Literal["epoch"] = "epoch",
        batch_size: int | None = None,
        reduction: str = "mean",
        mesh: Mesh | None = None,
    ) -> None:
        self.every = every
        source = as_source(data, batch_size, 1)
        self._evaluate = partial(evaluate, loss, data=source, reduction=reduction, mesh=mesh)

    def on_pause(self, state: TrainState, record: Record) -> None:
        scores = self._evaluate(state.params, model_state=state.model_state)
        record.update({f"validation_{name}": score for name, score in scores.items()})
