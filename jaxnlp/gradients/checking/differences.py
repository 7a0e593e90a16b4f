"""Central finite differences that know how far they can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_OTHER_STEPS = (1 / 30, 30, 1 / 1000, 1000)  # multiples of the first, tried if that one is poor


@dataclass(frozen=True)
class Slope:
    value: float
    uncertainty: float
    is_kink: bool = False


def first_step(epsilon: float) -> float:
    """Rounding error grows as epsilon / h and truncation as h^2; this about balances them."""
    return epsilon ** (1 / 3)


def slope(
    along: Callable[[float], float], centre: float, step: float, epsilon: float, wanted: float
) -> Slope:
    """The derivative at 0 of a function of one number, whose value there is `centre`.

    Other steps are tried until the uncertainty is below `wanted`: smaller ones clear a nearby
    kink or a sharp bend, and larger ones rise above rounding.
    """
    best, jump = _estimate(along, centre, step, epsilon)
    jumps = []
    for multiple in _OTHER_STEPS:
        if best.uncertainty <= wanted:
            break
        found, new_jump = _estimate(along, centre, step * multiple, epsilon)
        jumps.append(new_jump)
        # A long step may pass over fine structure, so it has to agree with the short one.
        if found.uncertainty < best.uncertainty and (multiple < 1 or _overlap(found, best)):
            best = found
    # A jump in slope is real if a shorter step finds it undiminished.
    if jumps and jump > wanted and 0.5 * jump < jumps[0] < 2 * jump:
        return Slope(best.value, best.uncertainty, is_kink=best.uncertainty > jump / 4)
    return best


def _overlap(first: Slope, second: Slope) -> bool:
    return not abs(first.value - second.value) > first.uncertainty + second.uncertainty


def _estimate(
    along: Callable[[float], float], centre: float, step: float, epsilon: float
) -> tuple[Slope, float]:
    """From five points. Also gives the jump between the slopes on the two sides."""
    left, near_left, near_right, right = (along(step * k) for k in (-1, -0.5, 0.5, 1))
    if not np.isfinite([left, near_left, near_right, right]).all():
        return Slope(np.nan, np.inf), 0.0
    wide, narrow = (right - left) / (2 * step), (near_right - near_left) / step
    # Curvature's share of the two sides' gap halves with the step; a kink's share stays.
    jump = abs(4 * (near_right - 2 * centre + near_left) - (right - 2 * centre + left)) / step
    rounding = 16 * epsilon * max(abs(centre), abs(left), abs(right)) / step
    uncertainty = 3 * abs(wide - narrow) + 2 * jump + rounding
    return Slope((4 * narrow - wide) / 3, uncertainty), max(0.0, jump - rounding)
