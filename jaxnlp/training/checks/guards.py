"""Stopping a run that would give a wrong result, with the cause."""

from functools import cached_property
from itertools import pairwise
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxnlp.devices import runs_on_cpu
from jaxnlp.errors import JaxnlpError, NonFiniteError, notify
from jaxnlp.training.checks.trials import agree, made_up, run_now, shapes_of
from jaxnlp.training.data.reading import Reader, SourceReader
from jaxnlp.training.data.sources import Microbatches
from jaxnlp.training.data.streams import StreamReader
from jaxnlp.training.gradient import Objective, Weighted
from jaxnlp.training.optimizers import descend
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree, named_leaves

SPLIT_TRIALS = 8


class FiniteGuard:
    """Raises `NonFiniteError` for a NaN or infinity that training has brought about."""

    def __init__(self, optimizer: optax.GradientTransformation, start: PyTree | TrainState) -> None:
        self._optimizer = optimizer
        self._first_params = start.params if isinstance(start, TrainState) else start
        self._skipped_steps: list[int] = []

    def check_losses(self, losses: np.ndarray, last_step: int) -> None:
        """Checks the losses of the steps up to `last_step`."""
        for index in np.flatnonzero(~np.isfinite(losses)).tolist():
            step = last_step - len(losses) + index + 1
            if not self._optimizer_withstands_nan:
                raise NonFiniteError(
                    f"the loss is {losses[index]} at step {step}; look for an id or label that is "
                    "out of range, or a value in the data that is not finite, or lower the "
                    "learning rate",
                    step,
                )
            self._skipped_steps.append(step)

    @cached_property
    def _optimizer_withstands_nan(self) -> bool:
        """Whether a NaN gradient gives a finite update, as under `optax.apply_if_finite`."""

        def loss(params: PyTree) -> jax.Array:
            return jnp.multiply(jnp.nan, sum(leaf.real.sum() for leaf in jax.tree.leaves(params)))

        def update() -> PyTree:
            params = made_up(shapes_of(self._first_params), 0)
            updates, _ = descend(self._optimizer, loss, self._optimizer.init(params), params)
            return _are_finite(updates, jnp)

        return all(jax.tree.leaves(run_now(update, [()])))

    def check_params(self, params: PyTree, step: int) -> None:
        """Checks the parameters, which a NaN gradient spoils a step before the loss shows it."""
        # NumPy reads a CPU's arrays in place, which spares a compilation.
        in_place = runs_on_cpu() and all(x.is_fully_addressable for x in jax.tree.leaves(params))
        found = _are_finite(params, np) if in_place else _are_finite_on_device(params, jnp)
        for name, is_finite in named_leaves(jax.device_get(found)).items():
            if is_finite:
                continue
            # A mask of -inf may have been there from the start.
            now, first = named_leaves(params)[name], named_leaves(self._first_params)[name]
            if not (jnp.isfinite(now) | (now == first)).all():
                raise NonFiniteError(
                    f"the parameter {name!r} is not finite after step {step}; its gradient is NaN "
                    "or the learning rate is too high",
                    step,
                )

    def report_skipped(self) -> None:
        """Warns of the steps whose loss was not finite, which the optimizer has passed over."""
        if steps := self._skipped_steps:
            notify(
                f"the loss was not finite in {len(steps):,} of the steps, first in step "
                f"{steps[0]}; the optimizer passed over them, and the history's means do too"
            )


def _are_finite(tree: PyTree, numpy: ModuleType) -> PyTree:
    return jax.tree.map(lambda leaf: numpy.isfinite(leaf).all(), tree)


_are_finite_on_device = jax.jit(_are_finite, static_argnums=1)


def require_splittable(objective: Objective, state: TrainState, data: Any, reader: Reader) -> None:
    """Raises an error if `fit` cuts batches into microbatches, and that would change their loss.

    A sum or mean over examples is the same when two microbatches swap halves. A mean over tokens
    is not, nor is a loss that compares examples. The key stays the same, so dropout cancels out.
    """
    if isinstance(reader, StreamReader) and jax.process_count() > 1:
        return  # the processes hold different examples, and cannot compute apart
    if reader.microbatches == 1 or state.model_state is not None:
        return  # with a state, microbatches are meant to run as batches of their own
    if isinstance(reader, SourceReader) and reader.source is not data:
        sample = reader.source.read(reader.seed, 0, 0, min(len(reader.source), SPLIT_TRIALS + 1))
    elif isinstance(reader, StreamReader) and reader.splits_batches:
        sample = reader.first
    else:
        return
    full = [sample[i].batch for i in range(len(sample.weights)) if sample.weights[i].all()]
    if len(full) < 2:
        return
    is_first_half = np.arange(sample.weights.shape[1]) < sample.weights.shape[1] // 2

    def measure(params: PyTree, batch: PyTree, seed: Any) -> jax.Array:
        # At a start of all zeros, every example may have the same loss.
        params = jax.tree.map(lambda p, noise: p + noise / 8, params, made_up(params, 1))
        one = Microbatches(batch, jnp.ones(len(jax.tree.leaves(batch)[0])))
        key = jax.random.key(seed)
        return objective.measure(params, None, one, key, grad=False)[0].loss.total

    def mixed(first: PyTree, second: PyTree) -> PyTree:
        return jax.tree.map(lambda a, b: np.where(is_first_half, a.T, b.T).T, first, second)

    compiled = objective.placement.jit(measure)

    def total(*batches: PyTree, seed: int = 0) -> np.ndarray:
        return np.sum([compiled(state.params, batch, seed) for batch in batches])

    is_splittable = all(
        agree(total(mixed(a, b), mixed(b, a)), total(a, b)) for a, b in pairwise(full)
    )
    call = objective.placement.jit(lambda *arguments: objective.call(*arguments)[0])
    output = jax.eval_shape(call, state.params, None, full[0], state.key)
    is_scalar = not isinstance(output, Weighted) and output.ndim == 0
    if is_splittable and is_scalar and total(full[0]) == total(full[0], seed=1):
        # Without dropout, a scalar can be held to the reduction that it is taken to have made.
        joined = jax.tree.map(lambda a, b: np.concatenate([a, b]), *full[:2])
        is_splittable = agree(total(joined), total(*full[:2]))
    if not is_splittable:
        raise JaxnlpError(
            f"microbatches would change the loss, which is not a {objective.reduction} over "
            "separate examples. Return a loss for each example, or for a mean over tokens "
            "jaxnlp.training.Weighted(losses, mask). To treat each microbatch as a batch of its "
            "own, pass the data as jaxnlp.training.Examples(data, microbatch_size), or have a "
            "stream yield Microbatches"
        )
