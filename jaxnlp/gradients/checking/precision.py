"""Finding how coarse a computation's arithmetic is, so that rounding is not taken for a mistake.

Precision is given as an epsilon: the gap between 1 and the next number.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxnlp.gradients.checking.differences import five_point_slope
from jaxnlp.gradients.checking.points import Point, nearby, random_direction
from jaxnlp.gradients.checking.tracing import inner_programs, programs


def dtype_epsilon(dtype: Any) -> float:
    """Returns the precision of a real or complex dtype, and 0 for an exact one."""
    return float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.inexact) else 0.0


FLOAT64, FLOAT32, BFLOAT16 = map(dtype_epsilon, (jnp.float64, jnp.float32, jnp.bfloat16))


def traced_epsilon(jaxpr: Any) -> float:
    """Returns the coarsest precision to which a traced program rounds any number."""
    coarsest = FLOAT64
    for equation in _operations(jaxpr):
        if equation.primitive.name == "reduce_precision":
            coarsest = max(coarsest, 2.0 ** -equation.params["mantissa_bits"])
        given, made = _epsilons(equation.invars), _epsilons(equation.outvars)
        if given and made and max(made) > min(given):
            coarsest = max(coarsest, *made)
    return coarsest


def _operations(jaxpr: Any) -> list[Any]:
    """Returns the equations that do arithmetic themselves, and do not only run others."""
    equations = [equation for program in programs(jaxpr) for equation in program.eqns]
    return [equation for equation in equations if not inner_programs(equation)]


def _epsilons(variables: list[Any]) -> list[float]:
    """Returns the precisions of the float variables. Python's own numbers are left out."""
    types = [variable.aval for variable in variables]
    dtypes = [each.dtype for each in types if not getattr(each, "weak_type", True)]
    return [epsilon for epsilon in map(dtype_epsilon, dtypes) if epsilon]


def measured_epsilon(
    compute: Callable[[Point], Any], point: Point, rng: np.random.Generator, *, is_continuous: bool
) -> float:
    """Returns the precision of code that cannot be traced, from how it answers small moves.

    Rounding makes a staircase of a smooth function. Over a step too short for its precision,
    the function is jagged, or flat, and so does not have the slope that longer steps show.

    Args:
        compute: Returns a number or a flat array for a point.
        point: Where to measure.
        rng: For the directions.
        is_continuous: False for a gradient, whose real jumps spoil the slope of a long step.
    """
    votes = [_looks_coarser(_random_line(compute, point, rng), is_continuous) for _ in range(5)]
    than_float64, than_float32 = np.concatenate(votes, axis=1)
    epsilon = FLOAT64
    if 2 * than_float64.sum() > len(than_float64):
        epsilon = BFLOAT16 if 2 * than_float32.sum() > len(than_float32) else FLOAT32
    if not is_continuous or epsilon == BFLOAT16:
        return epsilon
    # One term in half precision, beside finer ones, shows only as frequent jumps.
    jumps = sum(_has_jump(_random_line(compute, point, rng), epsilon) for _ in range(3))
    return BFLOAT16 if jumps > 1 else epsilon


def _random_line(
    compute: Callable[[Point], Any], point: Point, rng: np.random.Generator
) -> Callable[[float], np.ndarray]:
    """Returns the results as a function of the distance along a line that starts off any kink."""
    start = nearby(point, 1e-2, rng)
    direction = [random_direction(leaf, rng) for leaf in point]

    def at(step: float) -> np.ndarray:
        return np.atleast_1d(compute([x + step * d for x, d in zip(start, direction, strict=True)]))

    return at


def _has_jump(at: Callable[[float], np.ndarray], epsilon: float) -> bool:
    """Returns whether a function jumps by more than rounding, found by halving a stretch of it."""

    def rise(start: float, width: float) -> float:
        return (at(start + width) - at(start)).item()

    def unexplained_rise(start: float, width: float) -> float:
        return abs(rise(start, width) - 1000 * rise(start + 0.4995 * width, width / 1000))

    start, width = 0.0, 0.2
    rounding = 1e3 * epsilon * max(abs(at(start).item()), abs(at(width).item()))
    while width > 1e-8:
        width /= 2
        if unexplained_rise(start + width, width) > unexplained_rise(start, width):
            start += width
    before, inside, after = (abs(rise(start + k * width, width)) for k in (-1, 0, 1))
    return inside > 10 * max(before, after) + rounding


def _looks_coarser(at: Callable[[float], np.ndarray], is_continuous: bool) -> np.ndarray:
    """Returns [2, results]: whether each result that moves looks coarser than float64, float32."""
    centre = at(0)
    slopes = {step: five_point_slope(at, centre, step) for step in (1e-6, 1e-4, 0.05)}
    verdicts = []
    for epsilon, step, jaggedness in [(FLOAT64, 1e-6, 1e-6), (FLOAT32, 1e-4, 0.5)]:
        short, rounding = slopes[step], 16 * epsilon * abs(centre) / step
        is_coarser = short.uncertainty > jaggedness * abs(short.value) + rounding
        for long_step, long in slopes.items():
            doubt = short.uncertainty + rounding + long_step * abs(long.value)
            is_coarser |= (short.value == 0) & (abs(long.value) > doubt)
            if is_continuous:
                is_coarser |= abs(short.value - long.value) > doubt + long.uncertainty
        verdicts.append(is_coarser)
    return np.array(verdicts)[:, slopes[0.05].value != 0]


def rounding_noise(
    compute: Callable[[Point], Any], point: Point, epsilon: float, rng: np.random.Generator
) -> Any:
    """Returns how much each result changes when the last digits of the parameters do.

    No result is more exact than that, and one in which large terms cancel is far less exact
    than its own size suggests.
    """
    centre = compute(point)
    changes = [abs(compute(nearby(point, 2 * epsilon, rng)) - centre) for _ in range(6)]
    return np.nan_to_num(np.max(changes, axis=0), posinf=0)
