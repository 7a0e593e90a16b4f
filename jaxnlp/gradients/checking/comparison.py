"""Comparing one parameter's gradients with each other and with finite differences."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jaxnlp.gradients.checking.differences import Slope, first_step, slope
from jaxnlp.gradients.checking.report import AUTODIFF, DIFFERENCES, MANUAL

DIRECTIONS = 2


@dataclass(frozen=True)
class Precision:
    epsilon: float  # of the function's arithmetic
    tolerance: float  # relative to a parameter's largest derivative
    noise: float  # derivatives that differ by less cannot be told apart
    gradient_epsilon: float  # of the coarsest gradient's arithmetic


@dataclass(frozen=True)
class Finding:
    """The sources' values at one entry."""

    place: int
    values: dict[str, float]
    error: float
    disagreeing: frozenset[frozenset[str]]

    def culprit(self) -> str | None:
        if len(self.values) == 2:
            return next(iter(self.values)) if DIFFERENCES in self.values else None
        in_every_pair = set(self.values).intersection(*self.disagreeing)
        if len(self.disagreeing) == 1:  # the third source lies between them, so take its nearest
            middle = self.values[DIFFERENCES]
            return max(sorted(in_every_pair), key=lambda s: abs(self.values[s] - middle))
        return in_every_pair.pop() if in_every_pair else None


class Comparison:
    """Probes one parameter: chosen entries one at a time, then all of them in random directions.

    Args:
        moved: The function's value with this parameter replaced.
        centre: Its value where the parameter is.
        parameter: The parameter.
        gradients: Each source's gradient for it.
        precision: What counts as agreement.
    """

    def __init__(
        self,
        moved: Callable[[np.ndarray], float],
        centre: float,
        parameter: np.ndarray,
        gradients: dict[str, np.ndarray],
        precision: Precision,
    ) -> None:
        self._moved, self._centre, self._precision = moved, centre, precision
        self._parameter, self._flat = parameter, parameter.ravel()
        self._gradients = {source: gradient.ravel() for source, gradient in gradients.items()}
        self._sizes = np.max([abs(gradient) for gradient in self._gradients.values()], axis=0)
        self._scale = float(self._sizes.max())
        self._typical = float(np.sqrt(np.mean(self._flat**2))) or 1.0
        self.slopes: dict[int, Slope] = {}
        self.kinks = 0
        self.resolved = 0  # probes sharp enough to have shown a mistake

    def run(self, entries: int, rng: np.random.Generator) -> Finding:
        """The worst disagreement, or if there is none the entry that comes closest to one."""
        for place in self._choose_entries(entries, rng):
            self._probe_entry(place)
        for _ in range(DIRECTIONS * (len(self.slopes) < len(self._flat))):
            if any(self._finding(place).disagreeing for place in self.slopes):
                break
            self._search(rng.choice([-1.0, 1.0], len(self._flat)))
        findings = map(self._finding, self.slopes)
        return max(findings, key=lambda each: (bool(each.disagreeing), each.error))

    @property
    def is_zero(self) -> bool:
        return self._scale <= self._precision.noise

    def measured(self) -> dict[int, float]:
        """The finite differences that are sharp enough to stand for the truth."""
        scale = max([self._scale, *(abs(s.value) for s in self.slopes.values() if not s.is_kink)])
        limit = 10 * self._precision.tolerance * scale
        return {place: s.value for place, s in self.slopes.items() if s.uncertainty <= limit}

    def _allowed(self, size: np.ndarray | float, scale: float) -> np.ndarray:
        """A small entry must also be roughly right in itself, where rounding permits."""
        epsilon, tolerance = self._precision.gradient_epsilon, self._precision.tolerance
        in_itself = np.maximum(1e4 * tolerance * size, 1e6 * epsilon * scale)
        return np.minimum(tolerance * scale, in_itself) + self._precision.noise

    def _choose_entries(self, count: int, rng: np.random.Generator) -> list[int]:
        """The largest, those where the sources differ most, and some at random."""
        size = len(self._flat)
        if size <= count:
            return list(range(size))
        rankings = [self._sizes]
        if len(self._gradients) == 2:
            gaps = abs(self._gradients[MANUAL] - self._gradients[AUTODIFF])
            rankings += [gaps, gaps / (self._allowed(self._sizes, self._scale) + 1e-300)]
        few = max(1, count // 8)
        chosen = [np.argpartition(ranking, -few)[-few:] for ranking in rankings]
        if self._scale:  # most of a sparse gradient is zero, which tests little
            chosen.append(rng.choice(self._sizes.nonzero()[0], count // 3))
        chosen.append(rng.choice(size, count, replace=False))
        return list(dict.fromkeys(np.concatenate(chosen).tolist()))[: max(count, len(rankings))]

    def _slope(self, along: Callable[[float], float], length: float, scale: float) -> Slope:
        epsilon, tolerance = self._precision.epsilon, self._precision.tolerance
        found = slope(along, self._centre, first_step(epsilon) * length, epsilon, tolerance * scale)
        self.kinks += found.is_kink
        self.resolved += found.uncertainty <= max(0.005, 5 * tolerance) * scale
        return found

    def _probe_entry(self, place: int) -> None:
        moved = self._flat.copy()

        def along(step: float) -> float:
            moved[place] = self._flat[place] + step
            return self._moved(moved.reshape(self._parameter.shape))

        length = max(abs(self._flat[place]), self._typical)
        self.slopes[place] = self._slope(along, length, self._scale)

    def _disagrees_along(self, direction: np.ndarray) -> bool:
        def along(step: float) -> float:
            return self._moved((self._flat + step * direction).reshape(self._parameter.shape))

        # A step of the usual length in every entry at once would cross many kinks.
        length = self._typical / np.count_nonzero(direction) ** 0.25
        scale = float(np.linalg.norm(self._sizes * direction))
        found = self._slope(along, length, scale)
        allowed = self._precision.tolerance * scale + found.uncertainty + self._precision.noise
        gaps = [abs(g @ direction - found.value) for g in self._gradients.values()]
        return not found.is_kink and max(gaps) > allowed

    def _search(self, direction: np.ndarray) -> None:
        """If the slope along a direction is wrong, halves it until one entry is left."""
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
        found = self.slopes[place]
        values = {source: float(gradient[place]) for source, gradient in self._gradients.items()}
        if found.is_kink:  # any slope between the two sides' is a fair convention
            return Finding(place, values, 0.0, frozenset())
        scale = self._scale
        if np.isfinite(found.uncertainty):
            values[DIFFERENCES] = found.value
            scale = max(scale, abs(found.value) - found.uncertainty)
        error, disagreeing = 0.0, set()
        for pair in combinations(values, 2):
            gap, doubt = (
                abs(values[pair[0]] - values[pair[1]]),
                found.uncertainty * (DIFFERENCES in pair),
            )
            if gap > self._allowed(max(abs(values[s]) for s in pair), scale) + doubt:
                disagreeing.add(frozenset(pair))
            if gap > doubt or doubt < self._precision.tolerance * scale:
                error = max(error, gap / max(scale, self._precision.noise, 1e-300))
        return Finding(place, values, error, frozenset(disagreeing))
