"""Compiling a function afresh for each check, without paying twice for the same program."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

_SMALL = 100_000  # numbers; below this, optimising the code takes longer than running it


def compile_traced(
    traced: Any, arguments: list[jax.Array]
) -> Callable[[list[Any]], list[jax.Array]]:
    """A closed jaxpr as a fast function of its list of arguments.

    `jax.jit` would reuse an old trace of the same function, and so miss a rule or a constant
    changed since. This cache goes by the program's text, and takes constants as arguments.
    """

    def run(constants: list[Any], arguments: list[Any]) -> Any:
        return jaxpr_as_fun(traced.replace(consts=constants))(*arguments)

    constants = [jax.numpy.asarray(constant) for constant in traced.consts]
    lowered = jax.jit(run).lower(constants, arguments)
    text = lowered.as_text()
    is_small = sum(array.size for array in (*constants, *arguments)) < _SMALL
    # The text does not show which Python function a callback runs.
    build = _compile.__wrapped__ if "callback" in text else _compile
    compiled = build(
        _Program(text, str(jax.tree.structure(constants)), arguments[0].sharding, lowered), is_small
    )
    return lambda arguments: compiled(constants, arguments)


@dataclass(frozen=True)
class _Program:
    text: str
    inputs: str
    place: Any
    lowered: Any = field(compare=False)


@lru_cache(maxsize=32)
def _compile(program: _Program, is_small: bool) -> Any:
    quick = {"xla_backend_optimization_level": 0} if is_small else None
    return program.lowered.compile(compiler_options=quick)


def equations(jaxpr: Any) -> Iterator[Any]:
    """At every depth."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.tree.leaves(list(equation.params.values())):
            if hasattr(inner, "eqns"):
                yield from equations(inner)
