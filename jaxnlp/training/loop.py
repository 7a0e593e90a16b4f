"""`fit`, the loop that trains every model."""

from collections.abc import Sequence
from typing import Any

import jax
import optax
from jax.sharding import Mesh

from jaxnlp.devices import data_parallel, replicate
from jaxnlp.training.callbacks.validation import validation_callback
from jaxnlp.training.data import Source, StepReader, as_source
from jaxnlp.training.dispatch import Feeder, compile_steps
from jaxnlp.training.gradient import Gradient, Loss, Objective
from jaxnlp.training.guards import FiniteGuard, require_splittable
from jaxnlp.training.history import Result
from jaxnlp.training.run import Run
from jaxnlp.training.sparse_rows import Table
from jaxnlp.training.state import TrainState, starting_state
from jaxnlp.trees import PyTree


def fit(
    loss: Loss,
    params: PyTree | TrainState,
    optimizer: optax.GradientTransformation,
    data: PyTree | Source,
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
) -> Result:
    """Trains any pytree with any loss and any optax optimizer, and returns a `Result`.

    `loss`, `optimizer`, `gradient`, `reduction`, `tables` and `compute_dtype` are as for
    `make_step`.

    >>> import numpy as np
    >>> def loss(mean, batch, key):
    ...     return (batch - mean) ** 2
    >>> result = fit(loss, 0.0, optax.sgd(0.25), np.array([1.0, 2.0, 6.0]), epochs=30)
    >>> print(f"{result.params:.3f}")
    3.000

    Args:
        params: The parameters to start from, or the `TrainState` of a run to go on with. They
            are copied, and stay usable.
        data: A pytree of arrays with a leading example axis, or a `Source`.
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
        mesh: The devices that share each step; by default all that JAX sees, on every host.

    Raises:
        NonFiniteError: The loss or the parameters became NaN or infinite.
    """
    objective = Objective(loss, gradient, reduction, compute_dtype)
    mesh, tables = data_parallel(mesh), tuple(tables)
    state = starting_state(params, optimizer, key, model_state)
    reader = StepReader(as_source(data, batch_size, microbatches), microbatches, state.seed, mesh)
    if microbatches > 1 and not isinstance(data, Source):
        require_splittable(objective, state, reader)
    if validation is not None:
        scoring = validation_callback(objective, validation, batch_size, microbatches, mesh)
        callbacks = [scoring, *callbacks]

    feeder = Feeder(reader, steps_per_dispatch, state.params, checks=(loss, *tables))
    train_steps = compile_steps(objective, optimizer, tables, mesh, state, reader.first_batch)
    guard = FiniteGuard(optimizer, params)

    with Run(reader, int(state.step), epochs, steps, callbacks, guard) as run:
        state = replicate(run.start(state), mesh)
        while not run.is_finished:
            batches, count = feeder.read(run.step, run.next_pause)
            state, info = train_steps(state, batches, count)
            run.record(info, count)
            if run.should_pause():
                run.pause(state)
        return run.finish(state)
