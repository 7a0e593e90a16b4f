"""`fit`, the loop that trains every model."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import jax
import optax
from jax.sharding import Mesh

from jaxnlp.training.callbacks.validation import validation_callback
from jaxnlp.training.checks.guards import FiniteGuard, require_splittable
from jaxnlp.training.data.feeding import Feeder, open_reader
from jaxnlp.training.data.sources import Source
from jaxnlp.training.dispatch import compile_steps
from jaxnlp.training.gradient import Gradient, Loss, Objective
from jaxnlp.training.history import Result
from jaxnlp.training.run import Run
from jaxnlp.training.sparse_rows import Table
from jaxnlp.training.state import TrainState, placement_of, starting_state
from jaxnlp.training.step import Step
from jaxnlp.trees import PyTree


def fit(
    loss: Loss,
    params: PyTree | TrainState,
    optimizer: optax.GradientTransformation,
    data: PyTree | Source | Iterable[PyTree],
    *,
    batch_size: int | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    key: jax.Array | int | None = None,
    validation: PyTree | Source | None = None,
    callbacks: Sequence[Any] = (),
    model_state: PyTree = None,
    microbatches: int = 1,
    steps_per_dispatch: int | None = None,
    gradient: Gradient | None = None,
    reduction: str = "mean",
    tables: Sequence[Table] = (),
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
    norms: bool = False,
) -> Result:
    """Trains any pytree with any loss and any optax optimizer, and returns a `Result`.

    `loss`, `optimizer`, `gradient`, `reduction`, `tables`, `compute_dtype` and `norms` are as
    for `make_step`.

    >>> import numpy as np
    >>> def loss(mean, batch, key):
    ...     return (batch - mean) ** 2
    >>> result = fit(loss, 0.0, optax.sgd(0.25), np.array([1.0, 2.0, 6.0]), epochs=30)
    >>> print(f"{result.params:.3f}")
    3.000

    Args:
        params: The parameters to start from, or the `TrainState` of a run to go on with. They
            are copied, and stay usable. Sharded ones keep their sharding.
        data: A pytree of arrays with a leading example axis; a `Source`; or a stream, which is
            any iterable of batches and needs `steps`.
        batch_size: Examples in a step, for arrays; 32 by default.
        epochs: The length of the whole run, any steps already made included; 1 by default.
        steps: The same in steps. With both, the shorter one holds.
        key: A JAX key or a seed, for shuffling and for the loss; 0 by default.
        validation: Data to score after each epoch.
        callbacks: Such as `EarlyStopping` and `ProgressBar`, or any object with one of
            `Callback`'s hooks.
        model_state: State that the loss updates itself, such as BatchNorm's.
        microbatches: The parts of a step, run in turn or on several devices.
        steps_per_dispatch: Changes speed, never results; chosen as the run goes by default.
        mesh: The devices that share each step; by default the parameters' own mesh, or else all
            that JAX sees, on every host.

    Raises:
        NonFiniteError: The loss or the parameters became NaN or infinite.
    """
    placement = placement_of(params, model_state, mesh)
    objective = Objective(loss, gradient, reduction, compute_dtype, placement)
    step = Step(objective, optimizer, tuple(tables), norms)
    if validation is not None:
        scoring = validation_callback(objective, validation, batch_size, microbatches)
        callbacks = [scoring, *callbacks]

    state = starting_state(params, optimizer, key, model_state)
    reader = open_reader(data, state, placement, batch_size, microbatches, epochs, steps)
    run = Run(reader, int(state.step), callbacks, FiniteGuard(optimizer, params))
    checks = [*objective.checks, *(table.check for table in tables)]
    feeder = Feeder(
        reader, placement, state.params, checks, steps_per_dispatch, run.shortest_period
    )

    with placement.context(), run:
        state = placement.put(state)
        require_splittable(objective, state, data, reader)
        train_steps = compile_steps(step, state, reader.first[0].batch)
        if (resumed := run.start(state)) is not state:  # a callback brought a checkpoint's
            state = placement.put(resumed)
        with closing(feeder.dispatches(run.step, run.next_pause)) as dispatches:
            for batches, count in dispatches:
                state, info = train_steps(state, batches, count)
                run.record(info, count)
                if run.should_pause():
                    run.pause(state)
        return run.finish(state)
