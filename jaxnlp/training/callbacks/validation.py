"""Scoring parameters on data that they are not trained on."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Literal

import jax
from jax.sharding import Mesh

from jaxnlp.errors import JaxnlpError
from jaxnlp.training.accumulate import accumulate
from jaxnlp.training.caching import reuse_compiled
from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.data.feeding import Feeder, steps_that_fit
from jaxnlp.training.data.reading import Reader, SourceReader
from jaxnlp.training.data.sources import DEFAULT_BATCH_SIZE, Microbatches, Source, as_source
from jaxnlp.training.data.streams import StreamReader, is_stream
from jaxnlp.training.gradient import Loss, Objective
from jaxnlp.training.history import History, Record
from jaxnlp.training.state import TrainState, placement_of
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
    off, pass a loss that leaves it out. The arguments are as for `fit`; a stream is read to its
    end.

    >>> evaluate(lambda mean, batch, key: (batch - mean) ** 2, 2.0, jax.numpy.array([1.0, 5.0]))
    {'loss': 5.0}
    """
    placement = placement_of(params, model_state, mesh)
    objective = Objective(loss, reduction=reduction, placement=placement)
    reader: Reader
    if is_stream(data):
        reader, capacity = StreamReader(data, 1, seed=0, step=0, steps=sys.maxsize), 1
    else:
        reader = SourceReader(as_source(data, batch_size, 1), 1, 0, placement)
        capacity = min(reader.last_step, steps_that_fit(reader))

    def measure(params: PyTree, model_state: PyTree, batches: Microbatches) -> StepInfo:
        def one_step(batch: Microbatches) -> StepInfo:
            key = jax.random.key(0)
            return StepInfo.from_sums(
                accumulate(objective, params, model_state, batch, key, grad=False)[0]
            )

        return jax.lax.map(one_step, batches)

    history, sent = History(0, reader.steps_per_epoch), []
    with placement.context():
        placed = placement.put({"params": params, "model_state": model_state})
        arguments = placed["params"], placed["model_state"]
        example = *arguments, reader.first[0].batch
        compiled = reuse_compiled(placement.jit(measure), objective, example, ["evaluate"])
        feeder = Feeder(reader, placement, params, objective.checks, capacity)
        for batches, count in feeder.dispatches(0, lambda: reader.last_step):
            sent.append((compiled(*arguments, batches), count))
            if len(sent) > 1:  # one dispatch late, so that the device never waits
                history.add(*sent.pop(0))
        history.add(*sent.pop())
    return history.means(reader.steps_per_epoch, history.step, skip_not_finite=False)


class Validation(Callback):
    """Adds `evaluate`'s scores to the history, as "validation_loss" and so on.

    Args:
        every: How often to score: every so many steps, or each "epoch".
        params: Gives the parameters to score from a `TrainState`, such as an average that the
            optimizer keeps. The other arguments are as for `evaluate`.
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
        params: Callable[[TrainState], PyTree] = attrgetter("params"),
    ) -> None:
        if isinstance(data, Iterator):
            raise JaxnlpError(
                "validation data is read many times, and an iterator only once; pass arrays, or "
                "an iterable that starts again, such as a Grain dataset"
            )
        self.every, self._params_of = every, params
        source = data if is_stream(data) else as_source(data, batch_size, 1)
        self._evaluate = partial(evaluate, loss, data=source, reduction=reduction, mesh=mesh)

    def on_pause(self, state: TrainState, record: Record) -> None:
        scores = self._evaluate(self._params_of(state), model_state=state.model_state)
        record.update({f"validation_{name}": score for name, score in scores.items()})


def validation_callback(
    objective: Objective,
    data: PyTree | Source,
    batch_size: int | None,
    microbatches: int,
) -> Validation:
    """Returns the callback for `fit`'s `validation=`, which scores a microbatch at a time."""
    size = max(1, (batch_size or DEFAULT_BATCH_SIZE) // microbatches)
    return Validation(
        objective.loss,
        data,
        batch_size=None if isinstance(data, Source) else size,
        reduction=objective.reduction,
        mesh=objective.placement.mesh,
    )
