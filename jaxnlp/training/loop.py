"""`fit`: read steps' data, dispatch them, and pause when a callback wants the state."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.errors import JaxnlpError, NonFiniteError, require_count
from jaxnlp.training.callbacks import Callback
from jaxnlp.training.data import DEFAULT_BATCH_SIZE, Source, StepReader, as_source
from jaxnlp.training.devices import data_parallel, replicate
from jaxnlp.training.dispatch import Pace, check_ids, compile_steps
from jaxnlp.training.history import History, Result
from jaxnlp.training.objective import Gradient, Loss
from jaxnlp.training.state import TrainState, copy
from jaxnlp.training.step import StepInfo
from jaxnlp.training.tables import Table
from jaxnlp.training.trees import PyTree, named_leaves, same_structure
from jaxnlp.training.validation import Validation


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

    `loss`, `optimizer`, `gradient`, `reduction`, `tables` and `mesh` are as for `make_step`. As
    with `jax.jit`, the compiled step is reused for the same functions, so they must be pure.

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

    Raises:
        NonFiniteError: The loss or the parameters became NaN or infinite.
    """
    source = as_source(data, batch_size, microbatches)
    mesh, tables = data_parallel(mesh), tuple(tables)
    state = replicate(_starting_state(params, optimizer, key, model_state), mesh)
    reader = StepReader(source, microbatches, state.seed)
    last_step = _run_length(epochs, steps, reader.steps_per_epoch)
    if validation is not None:
        size = max(1, (batch_size or DEFAULT_BATCH_SIZE) // microbatches)
        validation = (
            validation if isinstance(validation, Source) else as_source(validation, size, 1)
        )
        callbacks = [Validation(loss, validation, reduction=reduction, mesh=mesh), *callbacks]
    pauses = _Pauses(callbacks, reader.steps_per_epoch, last_step)
    dispatch = compile_steps(
        loss,
        optimizer,
        gradient=gradient,
        reduction=reduction,
        tables=tables,
        compute_dtype=compute_dtype,
        mesh=mesh,
    )
    pace = Pace(reader, steps_per_dispatch)
    step = int(state.step)
    history = History(step, reader.steps_per_epoch)

    def receive(info: StepInfo, count: int) -> None:
        losses = history.add(info, count)
        _require_finite_losses(losses, history.step)
        pace.steps_finished(count)
        for callback in callbacks:
            callback.on_steps(history.step, losses)

    with ExitStack() as cleanup:
        for callback in callbacks:
            cleanup.callback(callback.close)
            callback.on_start(step, last_step)
        while step < last_step:
            pause, in_flight = pauses.next_after(step), None
            while step < pause:
                count = min(pace.steps, pause - step)
                stack = reader.read(step, count, pace.capacity)
                check_ids(loss, tables, state.params, stack[:count].batch)
                state, info = dispatch(state, stack, count)
                # Read the previous dispatch's losses only now, so that the device never waits.
                if in_flight:
                    receive(*in_flight)
                step, in_flight = step + count, (info, count)
            receive(info, count)
            _require_finite_params(state.params, step)
            record = history.current_record()
            stops = [callback.on_pause(state, record) for callback in pauses.due_at(step)]
            if any(stops):
                break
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


def _run_length(epochs: int | None, steps: int | None, steps_per_epoch: int) -> int:
    lengths = []
    for name, count, unit in (("epochs", epochs, steps_per_epoch), ("steps", steps, 1)):
        if count is not None:
            require_count(name, count)
            lengths.append(count * unit)
    return min(lengths, default=steps_per_epoch)


class _Pauses:
    """The steps after which callbacks see the state."""

    def __init__(self, callbacks: Sequence[Callback], steps_per_epoch: int, last_step: int) -> None:
        self._last_step = last_step
        self._periods: list[tuple[Callback, int]] = []
        for callback in callbacks:
            if not isinstance(callback, Callback):
                raise JaxnlpError(f"callbacks must be jaxnlp.training.Callback; got {callback!r}")
            if callback.every is not None:
                period = steps_per_epoch if callback.every == "epoch" else callback.every
                require_count(f"{type(callback).__name__}.every", period)
                self._periods.append((callback, period))

    def next_after(self, step: int) -> int:
        return min([self._last_step, *(step - step % n + n for _, n in self._periods)])

    def due_at(self, step: int) -> list[Callback]:
        return [each for each, n in self._periods if step % n == 0 or step == self._last_step]


def _require_finite_losses(losses: np.ndarray, last_step: int) -> None:
    bad = np.flatnonzero(~np.isfinite(losses))
    if len(bad):
        step = last_step - len(losses) + int(bad[0]) + 1
        raise NonFiniteError(
            f"the loss is {losses[bad[0]]} at step {step}; lower the learning rate, or look for "
            "values in the data that are not finite or are out of range",
            step,
        )


@jax.jit
def _are_finite(params: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: jnp.isfinite(leaf).all(), params)


def _require_finite_params(params: PyTree, step: int) -> None:
    """A NaN gradient spoils the parameters a step before the loss shows it."""
    for name, is_finite in named_leaves(jax.device_get(_are_finite(params))).items():
        if not is_finite:
            raise NonFiniteError(
                f"the parameter {name!r} is not finite after step {step}, although the loss was; "
                "its gradient is NaN or the learning rate is too high",
                step,
            )
