"""Tracing and compiling the user's code afresh for each check, without disturbing JAX's caches."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

SMALL_PROGRAM = 100_000  # numbers; below this, optimising the code takes longer than running it


class Tracer:
    """Traces functions, and notes whether JAX's caches hold on to NumPy arrays that they read.

    JAX keeps one converted copy of a NumPy array for as long as any trace refers to it, whether
    or not float64 is enabled. A copy made in the one mode crashes code that runs in the other,
    so the caches that hold it have to be cleared when the mode changes.
    """

    def __init__(self) -> None:
        self._copies: list[weakref.ref[np.ndarray]] = []

    def trace(self, function: Callable[..., Any], arrays: list[Any]) -> Any:
        """Returns the jaxpr of `function(arrays)`, or None if JAX cannot trace it.

        NumPy code fails on tracers in any number of ways. A real mistake is not lost here: it
        is raised again when the function is called with values.
        """
        has_failed = False

        def attempt(arrays: list[Any]) -> Any:
            nonlocal has_failed
            try:
                return function(arrays)
            except Exception:  # caught inside the trace, which then ends and shows what it read
                has_failed = True
                return None

        traced = jax.make_jaxpr(attempt)(arrays)
        for program in programs(traced):
            for constant in getattr(program, "consts", []):
                if isinstance(constant, np.ndarray) and constant.itemsize >= 8:
                    self._copies.append(weakref.ref(constant))
        if has_failed:
            return None
        return traced.replace(consts=[_device_copy(constant) for constant in traced.consts])

    def is_holding_arrays(self) -> bool:
        """Returns whether any 64-bit copy outlived its trace, as under the user's `jax.jit`."""
        return any(copy() is not None for copy in self._copies)


def _device_copy(constant: Any) -> Any:
    return jax.device_put(np.array(constant)) if isinstance(constant, np.ndarray) else constant


def clear_caches() -> None:
    """Forgets every trace, JAX's and the checker's."""
    _compile.cache_clear()
    jax.clear_caches()


def inner_programs(equation: Any) -> list[Any]:
    """Returns the jaxprs that an equation runs, such as a loop's body."""
    return [
        part for part in jax.tree.leaves(list(equation.params.values())) if hasattr(part, "eqns")
    ]


def programs(jaxpr: Any) -> Iterator[Any]:
    """Yields a jaxpr and those inside it, at every depth."""
    yield jaxpr
    for equation in jaxpr.eqns:
        for inner in inner_programs(equation):
            yield from programs(inner)


def has_operation(jaxpr: Any, kind: str) -> bool:
    """Returns whether a jaxpr, at any depth, uses a primitive with `kind` in its name."""
    equations = (equation for program in programs(jaxpr) for equation in program.eqns)
    return any(kind in equation.primitive.name for equation in equations)


def is_opaque(jaxpr: Any) -> bool:
    """Returns whether code hides its arithmetic: it was not traced, or it calls back to Python."""
    return jaxpr is None or has_operation(jaxpr, "callback")


def compile_traced(traced: Any, arguments: list[Any]) -> Callable[[list[Any]], list[jax.Array]]:
    """Compiles a jaxpr, and returns it as a function of a list of arrays.

    `jax.jit` would reuse an old trace of the same function, and so miss a rule or a constant
    changed since. This cache goes by the program's text, and takes constants as arguments.
    """

    def run(constants: list[Any], arguments: list[Any]) -> Any:
        return jaxpr_as_fun(traced.replace(consts=constants))(*arguments)

    constants = list(traced.consts)
    lowered = jax.jit(run).lower(constants, arguments)
    text = lowered.as_text()
    is_small = sum(np.size(array) for array in (*constants, *arguments)) < SMALL_PROGRAM
    # The text does not show which Python function a callback runs.
    build = _compile.__wrapped__ if "callback" in text else _compile
    compiled = build(
        _Program(text, str(jax.tree.structure(constants)), arguments[0].sharding, lowered), is_small
    )
    return lambda arguments: compiled(constants, arguments)


@dataclass(frozen=True)
class _Program:
    """A lowered program, which equals any other with the same text, inputs and device."""

    text: str
    inputs: str
    place: Any
    lowered: Any = field(compare=False)


@lru_cache(maxsize=32)
def _compile(program: _Program, is_small: bool) -> Any:
    quick = {"xla_backend_optimization_level": 0} if is_small else None
    return program.lowered.compile(compiler_options=quick)
