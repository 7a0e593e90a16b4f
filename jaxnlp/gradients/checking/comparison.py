"""Comparing one parameter's gradients with each other and with finite differences."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jaxnlp.gradients.checking.differences import Line, Slope, measure_slope
from jaxnlp.gradients.checking.points import error_scale, ordinary_size, step_units
from jaxnlp.gradients.checking.report import AUTODIFF, DIFFERENCES, MANUAL

DIRECTIONS = 2
SHARP = 0.005  # a pass needs agreement this close, so that an error of 1% never passes


@dataclass(frozen=True)
class Precision:
    """What counts as agreement.

    Attributes:
        function_epsilon: The precision of the function's arithmetic.
        gradient_epsilon: That of the coarsest gradient's.
        noise: The rounding error of the function's value.
        largest: The largest finite derivative of any parameter.
        given_tolerance: The caller's choice, if any.
    """

    function_epsilon: float
    gradient_epsilon: float
    noise: float
    largest: float
    given_tolerance: float | None

    @property
    def tolerance(self) -> float:
        """The largest relative error that is not called a mistake."""
        return self.given_tolerance or max(1e-6, min(2 * self.gradient_epsilon**0.5, 0.1))

    @property
    def cancellation(self) -> float:
        """The share of their size that may be left over when many terms should cancel."""
        return min(1e3 * self.gradient_epsilon, 1e-5)


@dataclass(frozen=True)
class Finding:
    """What the sources of a derivative say about one entry.

    Attributes:
        place: The entry's flat index.
        values: Each source's derivative.
        error: The largest gap between them, relative to the parameter's derivatives.
        disagreeing: The pairs of sources whose gap is more than rounding.
    """

    place: int
    values: dict[str, float]
    error: float
    disagreeing: frozenset[frozenset[str]]

    def culprit(self) -> str | None:
        """Returns the source that disagrees with the others, or None if that cannot be told."""
        suspects = set(self.values).intersection(*self.disagreeing)
        if len(suspects) == 2:  # one against one, where a finite difference has the last word
            suspects.discard(DIFFERENCES)
        return suspects.pop() if len(suspects) == 1 else None


class Comparison:
    """Probes one parameter: chosen entries one at a time, then all of them in random directions.

    Args:
        moved: Returns the function's value with this parameter replaced.
        centre: Its value where the parameter is.
        parameter: The parameter.
        gradients: Each source's gradient for it.
        gradient_noise: The rounding error of each entry of those, if it has been measured.
        precision: What counts as agreement.

    Attributes:
        slopes: The finite differences taken so far, by flat index.
        kinks: How many were set aside because the slope jumps.
    """

    def __init__(
        self,
        moved: Callable[[np.ndarray], float],
        centre: float,
        parameter: np.ndarray,
        gradients: dict[str, np.ndarray],
        gradient_noise: np.ndarray | float,
        precision: Precision,
    ) -> None:
        self._moved, self._centre, self._precision = moved, centre, precision
        self._shape, self._flat = parameter.shape, parameter.ravel()
        self._units = step_units(self._flat)
        self._gradients = {source: gradient.ravel() for source, gradient in gradients.items()}
        first, last = (list(self._gradients.values())[i] for i in (0, -1))
        self._sizes, self._gaps = np.maximum(abs(first), abs(last)), abs(first - last)
        self.slopes: dict[int, Slope] = {}
        self.kinks = 0

        self._scale = error_scale(self._sizes)
        self._references = np.maximum(self._sizes, self._scale)
        # Terms that cancel may be as large as other parameters' derivatives, up to a usual size.
        usual = min(precision.largest, 1 / max(ordinary_size(parameter), 1))
        floor = precision.cancellation * max(self._scale, usual)
        self._rounding = floor + 4 * np.ravel(gradient_noise)
        # A small entry must also be roughly right in itself, where rounding permits.
        share = max(SHARP, precision.tolerance, 1e4 * (precision.given_tolerance or 0))
        in_itself = np.maximum(share * self._sizes, 8 * precision.gradient_epsilon * self._scale)
        self._wanted = precision.tolerance * self._references + floor
        self._allowed = np.minimum(self._wanted, in_itself) + self._rounding

    def run(self, entries: int, rng: np.random.Generator) -> Finding:
        """Returns the worst disagreement or, if there is none, the entry closest to one."""
        for place in self._choose_entries(entries, rng):
            self._probe_entry(place)
        if len(self.slopes) < len(self._flat):
            for _ in range(DIRECTIONS):
                if not any(self._finding(place).disagreeing for place in self.slopes):
                    self._search(self._units * rng.choice([-1.0, 1.0], len(self._flat)))
        findings = map(self._finding, self.slopes)
        return max(findings, key=lambda each: (bool(each.disagreeing), each.error))

    def is_zero(self) -> bool:
        """Returns whether the gradients hold nothing but rounding."""
        return bool((self._sizes <= self._rounding).all())

    def possible_error(self, are_independent: bool) -> float:
        """Returns the largest relative error that the comparison has not ruled out.

        Args:
            are_independent: Whether two gradients that agree need no finite difference to
                confirm them.
        """
        smooth = {place: slope for place, slope in self.slopes.items() if not slope.is_kink}
        if not smooth:
            return np.inf
        # A gap beyond what is allowed was excused only for want of a sharp difference.
        gaps = self._gaps / np.where(self._gaps > self._allowed, self._sizes, self._references)
        gaps[[place for place in self.slopes if place not in smooth]] = 0
        if are_independent:
            return float(gaps.max())
        gradient = next(iter(self._gradients.values()))
        errors = [
            (abs(gradient[place] - slope.value) + slope.uncertainty) / self._references[place]
            for place, slope in smooth.items()
        ]
        ranked = np.sort(np.nan_to_num(errors, nan=np.inf, posinf=np.inf))
        # Among many entries a few lie close to a kink. Those need only be roughly confirmed.
        return float(max(ranked[len(ranked) * 4 // 5], ranked[-1] / 20, gaps.max()))

    def measured(self) -> dict[int, float]:
        """Returns the finite differences that are sharp enough to stand for the truth."""
        smooth = {place: s for place, s in self.slopes.items() if np.isfinite(s.uncertainty)}
        scale = max([self._scale, *(abs(s.value) for s in smooth.values() if not s.is_kink)])
        limit = 10 * self._precision.tolerance * scale
        return {place: s.value for place, s in smooth.items() if s.uncertainty <= limit}

    def _choose_entries(self, count: int, rng: np.random.Generator) -> list[int]:
        """Returns the largest entries, those where the sources differ most, and some at random."""
        size = len(self._flat)
        if size <= count:
            return list(range(size))
        rankings = [self._sizes]
        if len(self._gradients) == 2:
            rankings += [self._gaps, self._gaps / (self._allowed + 1e-300)]
        few = max(1, count // 8)
        chosen = [np.argpartition(ranking, -few)[-few:] for ranking in rankings]
        if self._scale:  # most of a sparse gradient is zero, which tests little
            chosen.append(rng.choice(self._sizes.nonzero()[0], count // 3))
        chosen.append(rng.choice(size, count, replace=False))
        return list(dict.fromkeys(np.concatenate(chosen).tolist()))[: max(count, len(rankings))]

    def _slope(self, line: Line, claims: list[float], wanted: float) -> Slope:
        found = measure_slope(line, claims, wanted)
        self.kinks += bool(found.is_kink)
        return found

    def _probe_entry(self, place: int) -> None:
        """Takes the finite difference of one entry."""
        moved = self._flat.copy()

        def at(step: float) -> float:
            moved[place] = self._flat[place] + step
            return self._moved(moved.reshape(self._shape))

        claims = [gradient[place] for gradient in self._gradients.values()]
        wanted = min(self._wanted[place], SHARP / 2 * self._references[place])
        epsilon, noise = self._precision.function_epsilon, self._precision.noise
        # The step itself is rounded, when it is added to the entry.
        entry = np.fmin(abs(self._flat[place]), self._units[place])
        noise = max(noise, epsilon * entry * self._sizes[place] / 4)
        line = Line(at, self._centre, noise, self._units[place], epsilon)
        self.slopes[place] = self._slope(line, claims, wanted)

    def _disagrees_along(self, direction: np.ndarray) -> bool:
        """Returns whether the function's slope along a direction contradicts a gradient."""
        # A step of the usual length in every entry at once would cross many kinks.
        direction = direction / np.count_nonzero(direction) ** 0.25

        def at(step: float) -> float:
            return self._moved((self._flat + step * direction).reshape(self._shape))

        claims = [gradient @ direction for gradient in self._gradients.values()]
        # A masked entry takes a vast step, but its derivative is exactly zero and adds no error.
        allowed = self._precision.tolerance * np.linalg.norm(self._sizes * direction)
        allowed += np.linalg.norm(self._rounding * direction * (self._sizes > 0))
        line = Line(at, self._centre, self._precision.noise, 1.0, self._precision.function_epsilon)
        found = self._slope(line, claims, float(allowed))
        return not found.is_kink and not all(found.admits(claim, allowed) for claim in claims)

    def _search(self, direction: np.ndarray) -> None:
        """If the slope along a direction is wrong, halves it until one entry is left to probe."""
        if not self._disagrees_along(direction):
            return
        start, stop = 0, len(direction)
        while stop - start > 1:
            middle = (start + stop) // 2
            half = np.zeros_like(direction)
            half[start:middle] = direction[start:middle]
            start, stop = (start, middle) if self._disagrees_along(half) else (middle, stop)
        self._probe_entry(start)

    def _finding(self, place: int) -> Finding:
        """Returns how the sources compare at an entry that has been probed."""
        found, precision = self.slopes[place], self._precision
        values = {source: float(gradient[place]) for source, gradient in self._gradients.items()}
        if found.is_kink:  # there is no derivative, only conventions
            return Finding(place, values, 0.0, frozenset())
        reference = max(self._references[place], self._allowed[place], 1e-300)
        if np.isfinite(found.uncertainty):
            values[DIFFERENCES] = float(found.value)
            reference = max(reference, abs(found.value) - found.uncertainty)
        error, disagreeing = 0.0, set()
        for first, second in combinations(values, 2):
            gap, doubt = abs(values[first] - values[second]), found.uncertainty
            if (first, second) == (MANUAL, AUTODIFF):  # either may hold what large terms left
                doubt = precision.cancellation * min(precision.largest, 1e8 * self._scale)
            if gap > self._allowed[place] + doubt:
                disagreeing.add(frozenset((first, second)))
            if gap > doubt or doubt < precision.tolerance * reference:
                error = max(error, float(gap / reference))
        return Finding(place, values, error, frozenset(disagreeing))
