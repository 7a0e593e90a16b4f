"""Stopping a run that has reached NaN or infinity, with the step and the cause."""

from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.devices import runs_on_cpu
from jaxnlp.errors import NonFiniteError
from jaxnlp.trees import PyTree, named_leaves


def require_finite_losses(losses: np.ndarray, last_step: int) -> None:
    bad = np.flatnonzero(~np.isfinite(losses))
    if len(bad):
        step = last_step - len(losses) + int(bad[0]) + 1
        raise NonFiniteError(
            f"the loss is {losses[bad[0]]} at step {step}; lower the learning rate, or look for "
            "values in the data that are not finite or are out of range",
            step,
        )


def _are_finite(params: PyTree, numpy: ModuleType) -> PyTree:
    return jax.tree.map(lambda leaf: numpy.isfinite(leaf).all(), params)


_are_finite_on_device = jax.jit(partial(_are_finite, numpy=jnp))


def require_finite_params(params: PyTree, step: int) -> None:
    """A NaN gradient spoils the parameters a step before the loss shows it."""
    # NumPy reads a CPU's arrays in place, which spares a compilation.
    found = _are_finite(params, np) if runs_on_cpu() else _are_finite_on_device(params)
    for name, is_finite in named_leaves(jax.device_get(found)).items():
        if not is_finite:
            raise NonFiniteError(
                f"the parameter {name!r} is not finite after step {step}, although the loss was; "
                "its gradient is NaN or the learning rate is too high",
                step,
            )
