"""`fit`: read steps' data, dispatch them, and pause when a callback wants the state."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import jax
import optax
from jax.sharding import Mesh

from jaxnlp.devices import data_parallel, replicate
from jaxnlp.errors import JaxnlpError
from jaxnlp.training.callbacks import Callback
from jaxnlp.training.data import DEFAULT_BATCH_SIZE, Source, StepReader, as_source
from jaxnlp.training.dispatch import Pace, check_ids, compile_steps
from jaxnlp.training.finite import require_finite_losses, require_finite_params
from jaxnlp.training.history import Result
from jaxnlp.training.objective import Gradient, Loss
from jaxnlp.training.placement import own_share, place_steps
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState, copy
from jaxnlp.training.step import StepInfo
from jaxnlp.training.tables import Table
from jaxnlp.training.validation import Validation
from jaxnlp.trees import PyTree, same_structure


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
    callbacks: Sequence[Callback] = (),
    model_state: PyTree = None,
    microbatches: int = 1,
    steps_per_dispatch: int | None = None,
    gradient: Gradient | None = None,
    reduction: str = "mean",
    tables: Sequence[Table] = (),
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
) -> Result:
    """Trains any pytree with any loss and any optax optimizer.

    `loss`, `optimizer`, `gradient`, `reduction`, `tables` and `compute_dtype` are as for
    `make_step`. As with `jax.jit`, the compiled step is reused for the same functions, so they
    must be pure.

    Args:
        params: The parameters to start from, or the `TrainState` of a run to go on with. They
            are copied, and stay usable.
        data: A pytree of arrays with a leading example axis, or a `Source`.
        batch_size: Examples in a step, for arrays; 32 by default.
        epochs: The length of the whole run, any steps already made included; 1 by default.
        steps: The same in steps. With both, the shorter one holds.
        key: A JAX key or a seed, for shuffling and for the loss; 0 by default.
        validation: Data to score after each epoch.
        callbacks: Such as `EarlyStopping` and `ProgressBar`.
        model_state: State that the loss updates itself, such as BatchNorm's.
        microbatches: The parts of a step, run in turn or on several devices.
        steps_per_dispatch: Changes speed, never results; chosen as the run goes by default.
        mesh: The devices that share each step; by default all that JAX sees, on every host.

    Raises:
        NonFiniteError: The loss or the parameters became NaN or infinite.
    """
    source = as_source(data, batch_size, microbatches)
    mesh, tables = data_parallel(mesh), tuple(tables)
    state = _starting_state(params, optimizer, key, model_state)
    reader = StepReader(source, microbatches, state.seed, own_share(microbatches, mesh))
    if validation is not None:
        each = max(1, (batch_size or DEFAULT_BATCH_SIZE) // microbatches)
        size = None if isinstance(validation, Source) else each
        scoring = Validation(loss, validation, batch_size=size, reduction=reduction, mesh=mesh)
        callbacks = [scoring, *callbacks]
    run = Run(reader, int(state.step), epochs, steps, callbacks)
    history, pace = run.history, Pace(reader, steps_per_dispatch)
    dispatch = compile_steps(
        loss,
        optimizer,
        gradient=gradient,
        reduction=reduction,
        tables=tables,
        compute_dtype=compute_dtype,
        mesh=mesh,
    )

    def receive(info: StepInfo, count: int) -> None:
        losses = history.add(info, count)
        require_finite_losses(losses, history.step)
        pace.steps_finished(count)
        for callback in callbacks:
            callback.on_steps(history.step, losses)

    def advance(state: TrainState, stop: int) -> TrainState:
        """Runs up to a step, or until a callback wants the state."""
        step, in_flight = history.step, []
        while step < stop:
            count = min(pace.steps, stop - step)
            stack = reader.read(step, count, pace.capacity)
            check_ids(loss, tables, state.params, stack[:count].batch)
            state, info = dispatch(state, place_steps(stack, microbatches, mesh), count)
            step += count
            # Read the previous dispatch's losses only now, so that the device never waits.
            in_flight.append((info, count))
            if len(in_flight) > 1:
                receive(*in_flight.pop(0))
            if any([callback.wants_state() for callback in callbacks]):  # noqa: C419 (all are asked)
                break
        receive(*in_flight.pop())
        return state

    with ExitStack() as cleanup:
        for callback in callbacks:
            cleanup.callback(callback.close)
            state = callback.before_start(run, state)
        state = jax.device_put(state) if mesh is None else replicate(state, mesh)
        for callback in callbacks:
            callback.on_start(history.step, run.last_step)
        while not run.is_finished:
            pause = run.next_pause()
            state = advance(state, pause)
            require_finite_params(state.params, history.step)
            if history.step == pause:
                record = history.current_record()
                stops = [callback.on_pause(state, record) for callback in run.due_callbacks()]
                run.was_stopped = any(stops)
            for callback in callbacks:
                callback.on_state(state)
        result = Result(state.params, state.model_state, state, history.records, history.losses)
        for callback in callbacks:
            result = callback.on_finish(result)
    return result


def _starting_state(
    start: PyTree | TrainState,
    optimizer: optax.GradientTransformation,
    key: jax.Array | int | None,
    model_state: PyTree,
) -> TrainState:
    if not isinstance(start, TrainState):
        return TrainState.create(start, optimizer, 0 if key is None else key, model_state)
    if key is not None or model_state is not None:
        raise JaxnlpError("a TrainState brings its own key and model_state; leave them out")
    if not same_structure(start.opt_state, jax.eval_shape(optimizer.init, start.params)):
        raise JaxnlpError("this TrainState was made with another kind of optimizer")
    return copy(start)
