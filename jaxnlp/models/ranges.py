"""Ids and labels out of range, which JAX would clamp or wrap around without a word."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import JaxnlpError

LossFunction = TypeVar("LossFunction", bound=Callable[..., Any])


def require_in_range(name: str, ids: Any, size: int) -> None:
    """Raises for concrete ids outside 0 to size - 1. Traced ids have no values to look at."""
    is_traced = isinstance(ids, jax.core.Tracer)
    ids = ids if is_traced else np.asarray(ids)
    if not jnp.issubdtype(ids.dtype, jnp.integer):
        raise JaxnlpError(f"each {name} must be an integer; got {ids.dtype}")
    if not is_traced and ids.size:
        for extreme in (ids.min(), ids.max()):
            if not 0 <= extreme < size:
                raise JaxnlpError(f"the {name} {extreme} is outside the range 0 to {size - 1}")


def nan_outside_range(values: jax.Array, ids: Any, size: int) -> jax.Array:
    """Returns the values with NaN wherever the id is out of range, so that a traced one shows."""
    # Added, since XLA turns a product with a one-hot array into a choice, which drops the NaN.
    return values + jnp.where((ids >= 0) & (ids < size), 0, jnp.nan).astype(values.dtype)


def checked_by(check: Callable[[Any, Any], None]) -> Callable[[LossFunction], LossFunction]:
    """Returns a decorator that gives a loss a `check(params, batch)`, for `fit` to run first."""

    def attach(loss: LossFunction) -> LossFunction:
        vars(loss)["check"] = check
        return loss

    return attach
