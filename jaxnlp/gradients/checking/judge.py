"""Giving each parameter its verdict at one point."""

from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from jaxnlp.gradients.checking.comparison import SHARP, Comparison, Finding, Precision
from jaxnlp.gradients.checking.diagnosis import Evidence, likely_mistake
from jaxnlp.gradients.checking.points import Point, nearby, random_direction
from jaxnlp.gradients.checking.report import AUTODIFF, DIFFERENCES, MANUAL, ParameterReport
from jaxnlp.gradients.checking.sources import Sources

Gradients: TypeAlias = dict[str, dict[str, np.ndarray]]  # by source, then by parameter


class Judge:
    """Compares the sources of a derivative at one point, and writes the rows of the report.

    Args:
        sources: The function and its gradients.
        point: Where to compare them.
        tolerance: The caller's choice, if any.
        entries: How many entries of each parameter get a finite difference of their own.
        rng: For the choice of entries and directions.
    """

    def __init__(
        self,
        sources: Sources,
        point: Point,
        tolerance: float | None,
        entries: int,
        rng: np.random.Generator,
    ) -> None:
        self._sources, self._function = sources, sources.function
        self._point, self._entries, self._rng = point, entries, rng
        self._parameters = dict(zip(self._function.names, point, strict=True))
        self._on_device = self._function.on_device(point)
        self._value = sources.value(self._on_device)
        self._gradients = {source: sources.gradient(source, point) for source in sources.names}
        sizes = [
            abs(leaf).max(initial=0, where=np.isfinite(leaf))
            for gradient in self._gradients.values()
            for name, leaf in gradient.items()
            if name in self._parameters
        ]
        self._precision = Precision(
            sources.function_epsilon,
            sources.gradient_epsilon,
            sources.value_noise(point, self._value),
            max(sizes, default=0.0),
            tolerance,
        )
        self._loosest_pass = max(SHARP, tolerance or 0)

    @property
    def tolerance(self) -> float:
        """The largest relative error that passes."""
        return min(self._precision.tolerance, self._loosest_pass)

    def rows(self, names: list[str]) -> dict[str, ParameterReport]:
        """Returns a row for each of these parameters, and for any gradient of no parameter."""
        rows = {}
        for name in names:
            unusable = _unusable(name, self._parameters[name], self._value, self._gradients)
            rows[name] = unusable or self._compare(name)

        # Before a gradient is called wrong, its own rounding is measured and allowed for.
        if suspects := [name for name, row in rows.items() if row.status == "wrong"]:
            noise = self._sources.gradient_noise(self._point, suspects)
            epsilon = self._sources.gradient_epsilon
            self._precision = replace(self._precision, gradient_epsilon=epsilon)
            for name in suspects:
                rows[name] = self._compare(name, noise[name], diagnose=True)

        for name in self._gradients.get(MANUAL, {}):
            if name not in self._function.all_names:
                hint = "the parameters have no such entry"
                rows[name] = ParameterReport(name, "unexpected", culprit=MANUAL, hint=hint)
        return rows

    def _compare(
        self, name: str, noise: np.ndarray | float = 0.0, *, diagnose: bool = False
    ) -> ParameterReport:
        """Returns a parameter's row, allowing for this much rounding in its gradients."""
        leaf, parameter = self._function.names.index(name), self._parameters[name]
        own = {source: gradient[name] for source, gradient in self._gradients.items()}
        moved = partial(self._value_with, self._on_device, leaf)
        comparison = Comparison(moved, self._value, parameter, own, noise, self._precision)
        worst = comparison.run(self._entries, self._rng)
        index = tuple(map(int, np.unravel_index(worst.place, parameter.shape)))
        row = ParameterReport(name, "ok", worst.error, index, worst.values, kinks=comparison.kinks)
        if worst.disagreeing:
            hint = self._diagnose(name, worst, comparison) if diagnose else None
            return replace(row, status="wrong", culprit=worst.culprit(), hint=hint)
        if comparison.is_zero():
            if not self._has_effect(leaf):
                return replace(row, status="no effect", error=None)
            hint = "nothing was tested: the gradient is zero here (dead units, or an optimum)"
            return replace(row, status="untested", hint=hint)
        possible = comparison.possible_error(self._sources.are_independent)
        if possible > self._loosest_pass:
            hint = "nothing was tested: f is too rough or too flat to measure"
            if possible < 0.5:
                hint = (
                    f"no mistake shows, but rounding could hide an error of {possible:.1%}: "
                    "compute in a wider dtype, or accept that with tolerance="
                )
            return replace(row, status="untested", hint=hint)
        return row

    def _value_with(self, base: Point, leaf: int, moved: np.ndarray) -> float:
        """Returns the function's value with one parameter replaced."""
        return self._sources.value([*base[:leaf], moved, *base[leaf + 1 :]])

    def _has_effect(self, leaf: int) -> bool:
        """Returns whether the function changes when this parameter moves far."""
        point = nearby(self._function.start, 1e-2, self._rng)
        base = self._function.on_device(point)
        value = self._sources.value(base)
        noise = self._sources.value_noise(point, value)
        for distance in (1, 3, 3, 30, 30, 1000):
            moved = point[leaf] + distance * random_direction(point[leaf], self._rng)
            change = abs(self._value_with(base, leaf, moved) - value)
            if not change <= min(1e3 * distance * noise, 1e-3 * abs(value)):
                return True
        return False

    def _diagnose(self, name: str, worst: Finding, comparison: Comparison) -> str:
        """Returns the likely mistake in a parameter's wrong gradient."""
        culprit, parameter, gradients = worst.culprit(), self._parameters[name], self._gradients
        suspect = culprit if culprit in gradients else next(iter(gradients))
        if not self._sources.is_linear(suspect, self._point, name):
            return "the backward pass ignores its cotangent, or is not linear in it"
        others = [gradient[name] for source, gradient in gradients.items() if source != suspect]
        if others and culprit != DIFFERENCES and not comparison.kinks:
            places, truth = np.arange(parameter.size), others[0].ravel()
        else:
            measured = comparison.measured() or {worst.place: list(worst.values.values())[-1]}
            places, truth = np.array(list(measured)), np.array(list(measured.values()))
        tolerance = min(10 * self._precision.tolerance, 0.1)
        evidence = Evidence(gradients[suspect][name], places, truth, parameter, tolerance)
        siblings = {other: leaf for other, leaf in gradients[suspect].items() if other != name}
        hint = likely_mistake(evidence, siblings, self._function.data)
        if culprit == DIFFERENCES:
            return f"both gradients share a mistake or a stop_gradient: {hint}"
        if culprit == AUTODIFF:
            return f"look at custom derivative rules and stop_gradient: {hint}"
        return hint


def _unusable(
    name: str, parameter: np.ndarray, value: float, gradients: Gradients
) -> ParameterReport | None:
    """Returns the row of a parameter whose gradients cannot be compared, or None if they can."""
    if MANUAL in gradients:
        if name not in gradients[MANUAL]:
            hint = "the manual gradient has no such entry"
            return ParameterReport(name, "missing", culprit=MANUAL, hint=hint)
        if (shape := gradients[MANUAL][name].shape) != parameter.shape:
            hint = f"its shape is {shape}, not {parameter.shape}"
            if shape == parameter.shape[::-1]:
                hint += ": it is transposed"
            return ParameterReport(name, "wrong shape", culprit=MANUAL, hint=hint)
    if not parameter.size:
        return ParameterReport(name, "no effect")
    own = {source: gradient[name] for source, gradient in gradients.items()}
    cause = None if np.isfinite(value) else f"f is {value}"
    if bad := [source for source, leaf in own.items() if not np.isfinite(leaf).all()]:
        index = tuple(np.argwhere(~np.isfinite(own[bad[0]]))[0].tolist())
        values = {source: float(leaf[index]) for source, leaf in own.items()}
        culprit = bad[0] if len(bad) == 1 and not cause else None
        return ParameterReport(name, "not finite", None, index, values, culprit, cause)
    return ParameterReport(name, "not finite", hint=cause) if cause else None
