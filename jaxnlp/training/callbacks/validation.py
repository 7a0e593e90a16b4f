"""Scoring parameters on data that they are not trained on."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import jax
from jax.sharding import Mesh

from jaxnlp.devices import data_parallel, replicate
from jaxnlp.training.accumulate import accumulate
from jaxnlp.training.caching import reuse_compiled
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.data import DEFAULT_BATCH_SIZE, Microbatches, Source, StepReader, as_source
from jaxnlp.training.dispatch import Feeder, steps_that_fit
from jaxnlp.training.gradient import Loss, Objective
from jaxnlp.training.history import History, Record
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
    """Returns the weighted means of the loss and its metrics over all the data.

    The loss gets the same key every time, so that scores can be compared. To switch dropout
    off, pass a loss that leaves it out. The arguments are as for `fit`.

    >>> evaluate(lambda mean, batch, key: (batch - mean) ** 2, 2.0, jax.numpy.array([1.0, 5.0]))
    {'loss': 5.0}
    """
    objective, mesh = Objective(loss, reduction=reduction), data_parallel(mesh)
    reader = StepReader(as_source(data, batch_size, 1), 1, seed=0, mesh=mesh)
    steps = reader.steps_per_epoch
    feeder = Feeder(reader, min(steps, steps_that_fit(reader)), params, checks=[loss])
    measure = reuse_compiled(_compile, objective, (params, model_state, reader.first_batch), mesh)
    params, model_state = replicate((params, model_state), mesh)
    history = History(0, steps)
    while history.step < steps:
        batches, count = feeder.read(history.step, steps)
        history.add(measure(params, model_state, batches), count)
    return history.means(steps, steps, skip_not_finite=False)


def _compile(objective: Objective, mesh: Mesh | None) -> Callable[..., StepInfo]:
    def measure(params: PyTree, model_state: PyTree, batches: Microbatches) -> StepInfo:
        def one_step(batch: Microbatches) -> StepInfo:
            key = jax.random.key(0)
            sums, _, _ = accumulate(objective, params, model_state, batch, key, mesh, grad=False)
            return StepInfo.from_sums(sums)

        return jax.lax.map(one_step, batches)

    return jax.jit(measure)


class Validation(Callback):
    """Adds `evaluate`'s scores to the history, as "validation_loss" and so on.

    Args:
        every: How often to score: every so many steps, or each "epoch". The other arguments are
            as for `evaluate`.
    """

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


def validation_callback(
    objective: Objective,
    data: PyTree | Source,
    batch_size: int | None,
    microbatches: int,
    mesh: Mesh | None,
) -> Validation:
    """Returns the callback for `fit`'s `validation=`, which scores a microbatch at a time."""
    size = max(1, (batch_size or DEFAULT_BATCH_SIZE) // microbatches)
    return Validation(
        objective.loss,
        data,
        batch_size=None if isinstance(data, Source) else size,
        reduction=objective.reduction,
        mesh=mesh,
    )
