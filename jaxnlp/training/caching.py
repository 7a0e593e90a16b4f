"""Reusing a compiled function from one call of `fit` to the next, while that is safe."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import jax

from jaxnlp.training.gradient import Objective
from jaxnlp.trees import PyTree, checksum, without_keys


def reuse_compiled(
    function: Callable[..., Any], objective: Objective, arguments: PyTree, settings: Sequence[Any]
) -> Callable[..., Any]:
    """Returns a jitted function, or an earlier one that was made from the same things.

    A loss may read a global variable or an attribute that has changed since, so a user's is traced
    again on `arguments`, its `(params, model_state, batch)`. That is far quicker than compiling.
    """
    module = getattr(objective.plain_loss, "__module__", None) or ""
    fingerprint = None if module.startswith("jaxnlp.") else _fingerprint(objective, arguments)
    earlier = _earlier(fingerprint, *map(_Key, (*vars(objective).values(), *settings)))
    if not earlier:
        earlier.append(function)
    return earlier[0]


@lru_cache(maxsize=32)
def _earlier(*key: Hashable) -> list[Callable[..., Any]]:
    return []


def _fingerprint(objective: Objective, arguments: PyTree) -> Hashable:
    def call(params: PyTree, model_state: PyTree, batch: PyTree) -> PyTree:
        return objective.call(params, model_state, batch, jax.random.key(0))

    traced = objective.placement.jit(call).trace(*arguments).jaxpr  # type: ignore[attr-defined]
    return hash(str(traced)), checksum(without_keys(traced.consts))


class _Key:
    """Makes anything a cache's key. What cannot be hashed counts by its identity."""

    def __init__(self, value: Any) -> None:
        self._value = value  # kept alive, so that its identity is not reused
        try:
            self._key: Hashable = (hash(value), value)
        except TypeError:
            self._key = id(value)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self._key == other._key
