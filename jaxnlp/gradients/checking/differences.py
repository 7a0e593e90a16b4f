"""Central finite differences that know how far they can be trusted."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

LONGEST_STEP = 0.35  # in the line's units
SHORT_STEP = 1e-6  # too short for any arithmetic but float64
STEP_RATIO = 8
# Powers of that ratio, in the order tried. Shorter steps clear a kink or a sharp bend, and
# longer ones rise above rounding.
STEP_POWERS = sorted(range(-12, 13), key=abs)


class Slope(NamedTuple):
    """An estimate of a derivative.

    Attributes:
        value: The estimate.
        uncertainty: A bound on its error; infinite if the function was not finite.
        jump: How far the slope on the right is from that on the left.
        is_kink: Whether that jump is real, so that there is no derivative to compare with.
    """

    value: Any
    uncertainty: Any
    jump: Any = 0.0
    is_kink: bool = False

    def admits(self, value: float, margin: float) -> bool:
        """Returns whether the derivative may lie within `margin` of `value`."""
        return not abs(self.value - value) > self.uncertainty + margin

    def is_sharp(self) -> bool:
        """Returns whether the estimate is nonzero and good to a few digits."""
        return bool(self.uncertainty < 3e-3 * abs(self.value))


class Line(NamedTuple):
    """The function along one line through the parameters.

    Attributes:
        at: Returns its value at a distance along the line.
        centre: Its value at distance 0.
        noise: The rounding error of one value.
        unit: A distance over which the function may be expected to change.
        epsilon: The precision of its arithmetic.
    """

    at: Callable[[float], float]
    centre: float
    noise: float
    unit: float
    epsilon: float


def five_point_slope(at: Callable[[float], Any], centre: Any, step: float) -> Slope:
    """Returns the slope at 0 of a number or of each entry of an array, from five points.

    The uncertainty is what those points show. It leaves out any rounding that they do not.
    """
    left, near_left, near_right, right = (at(step * k) - centre for k in (-1, -0.5, 0.5, 1))
    wide, narrow = (right - left) / (2 * step), (near_right - near_left) / step
    # Curvature's share of the two sides' gap halves with the step; a kink's share stays.
    jump = abs(4 * (near_right + near_left) - (right + left)) / step
    return Slope((4 * narrow - wide) / 3, 3 * abs(wide - narrow) + 2 * jump, jump)


def measure_slope(line: Line, claims: Sequence[float], wanted: float) -> Slope:
    """Returns the derivative along a line, trying steps until one is accurate enough.

    One sharp estimate is enough to confirm a gradient, since the two would hardly agree by
    chance. To contradict it takes two, or else the best of all the steps.

    Args:
        line: The function.
        claims: What the gradients under test say that the derivative is.
        wanted: An uncertainty that is small enough.
    """
    found = _slope_at_best_step(line, claims, wanted)
    if any(found.admits(claim, wanted) for claim in claims):
        return found
    # Long steps take real jumps, as of an argmax, for slope. They look just like the stairs of
    # coarse rounding, so a claim that holds between the jumps is not contradicted.
    between = five_point_slope(line.at, line.centre, SHORT_STEP * line.unit)
    return _allowing_for(between, found, claims, wanted) if between.is_sharp() else found


def _slope_at_best_step(line: Line, claims: Sequence[float], wanted: float) -> Slope:
    # Rounding error grows as epsilon / step and truncation as step^2; this about balances them.
    first_step = line.unit * line.epsilon ** (1 / 3)
    tried: dict[int, Slope] = {}
    for power in STEP_POWERS:
        step = first_step * STEP_RATIO**power
        is_too_long = power > 0 and step > LONGEST_STEP * max(line.unit, 1)
        is_too_short = power < -1 and line.noise / step > 10 * wanted
        if is_too_long or is_too_short:
            continue
        found = _slope_with_rounding(line, step)
        # A step beyond the parameter's own size may leap to where the function is flat.
        is_leap = power > 0 and step > LONGEST_STEP * line.unit
        if is_leap and not (found.is_sharp() and tried[0].admits(found.value, found.uncertainty)):
            continue
        tried[power] = found
        if found.uncertainty > wanted:
            continue
        if any(found.admits(claim, wanted) for claim in claims):
            return found
        neighbours = [tried[other] for other in (power - 1, power + 1) if other in tried]
        if any(other.is_sharp() and other.admits(found.value, wanted) for other in neighbours):
            return found
    best = _best([tried[power] for power in sorted(tried)], claims, wanted)
    # A jump in slope is real if a shorter step finds it undiminished.
    jump = tried[0].jump
    is_lasting = jump > wanted and jump / 2 < tried[-1].jump < 2 * jump
    return best._replace(is_kink=is_lasting and best.uncertainty > jump / 4)


def _slope_with_rounding(line: Line, step: float) -> Slope:
    found = five_point_slope(line.at, line.centre, step)
    if not np.isfinite(found.uncertainty):
        return Slope(np.nan, np.inf)
    rounding = 8 * (line.noise / step + line.epsilon * abs(found.value))
    return Slope(found.value, found.uncertainty + rounding, max(0.0, found.jump - 3 * rounding))


def _best(slopes: list[Slope], claims: Sequence[float], wanted: float) -> Slope:
    """Returns the most certain of the estimates, which run from the shortest step up."""
    best, jump = slopes[0], 0.0
    for shorter, found in pairwise(slopes):
        # A long step may pass over fine structure, so it answers for what two short ones saw.
        jump = max(jump, min(shorter.jump, found.jump))
        # Kinks on both sides partly cancel in an estimate's own uncertainty.
        uncertainty = max(found.uncertainty, 2 * jump) + 4 * found.jump
        if uncertainty < best.uncertainty and found.admits(best.value, best.uncertainty):
            best = found._replace(uncertainty=uncertainty)
    for found in slopes:  # but short steps may be lost in rounding
        best = _allowing_for(found, best, claims, wanted)
    return best


def _allowing_for(other: Slope, best: Slope, claims: Sequence[float], wanted: float) -> Slope:
    """Returns `best`, made uncertain enough to admit any claim that a conflicting step backs."""
    if other.admits(best.value, best.uncertainty):
        return best
    gaps = [abs(claim - best.value) for claim in claims if other.admits(claim, wanted)]
    return best._replace(uncertainty=max([best.uncertainty, *gaps]))
