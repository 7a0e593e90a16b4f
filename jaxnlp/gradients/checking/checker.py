"""`check`: a manual gradient, `jax.grad` and finite differences, each against the others."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError, require_count, require_number
from jaxnlp.gradients.checking.comparison import Comparison, Finding, Precision
from jaxnlp.gradients.checking.diagnosis import Evidence, likely_mistake
from jaxnlp.gradients.checking.report import AUTODIFF, DIFFERENCES, MANUAL, ParameterReport, Report
from jaxnlp.gradients.checking.subject import Point, Subject, epsilon, named
from jaxnlp.trees import PyTree

FLOAT64_EPSILON = float(np.finfo(np.float64).eps)
SMALL_MODEL = 300  # parameters; up to here, every entry gets its own finite difference
ENTRIES = 12  # beyond it, this many for each parameter


def check(
    f: Callable[..., Any],
    params: PyTree,
    *args: Any,
    manual: Callable[..., PyTree] | None = None,
    tolerance: float | None = None,
    entries: int | None = None,
    seed: int = 0,
) -> Report:
    """Checks the gradient of the scalar `f(params, *args)` by `params`, in float64.

    The manual gradient and `jax.grad` are compared in every entry. Finite differences test
    chosen entries and, for the rest, random directions. JAX's settings are left as they were.

    Args:
        f: In JAX or, given `manual`, in plain NumPy. Pass any random key among `args`.
        params: Any pytree. Leaves that are not floats are held constant.
        args: Passed on, with their float arrays widened to float64.
        manual: `manual(params, *args)` is the gradient, in JAX or NumPy. Without it, autodiff is
            checked against finite differences, which tests a `custom_vjp` or `custom_jvp`.
        tolerance: The largest error that passes, relative to a parameter's largest derivative:
            1e-6, or more if the functions themselves compute in less than float64.
        entries: How many entries of each parameter get a finite difference of their own.
        seed: For the choice of entries and directions.
    """
    require_count("seed", seed, minimum=0)
    require_count("entries", 1 if entries is None else entries)
    require_number("tolerance", 1 if tolerance is None else tolerance, positive=True)
    # A TPU has no float64.
    device = "cpu" if jax.default_backend() == "tpu" else jax.default_device.value
    with (
        jax.enable_x64(),
        jax.default_matmul_precision("highest"),
        jax.default_device(device),
        jax.debug_nans(False),
        np.errstate(all="ignore"),
    ):
        try:
            return _Check(
                Subject(f, params, args, widen=True), manual, tolerance, entries, seed
            ).run()
        except TypeError:  # a loop's carry or a convolution may insist on the original dtype
            with jax.enable_x64(any(x.dtype == np.float64 for x in _jax_arrays(params))):
                subject = Subject(f, params, args, widen=False)
                return _Check(subject, manual, tolerance, entries, seed).run()


def _jax_arrays(tree: PyTree) -> list[jax.Array]:
    return [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)]


def assert_correct(f: Callable[..., Any], params: PyTree, *args: Any, **options: Any) -> Report:
    """`check` for tests: raises an AssertionError that shows the report."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    report = check(f, params, *args, **options)
    if not report.ok:
        raise AssertionError(f"the gradient check did not pass\n{report}")
    return report


class _Check:
    def __init__(
        self,
        subject: Subject,
        manual: Callable[..., PyTree] | None,
        tolerance: float | None,
        entries: int | None,
        seed: int,
    ) -> None:
        if manual is None and not subject.has_autodiff:
            raise JaxnlpError(
                "JAX cannot differentiate f, so there is nothing to check but manual="
            )
        self._subject, self._manual, self._given_tolerance = subject, manual, tolerance
        self._rng = np.random.default_rng(seed)
        is_small = sum(leaf.size for leaf in subject.start) <= SMALL_MODEL
        self._entries = entries or (SMALL_MODEL if is_small else ENTRIES)
        self._epsilon = subject.epsilon  # the coarsest of the function and the manual gradient

    def run(self) -> Report:
        subject = self._subject
        rows = self._at(subject.start, subject.names)
        # A kink excuses any slope, so those parameters are judged where there is none.
        if at_kinks := [
            name for name, row in rows.items() if row.kinks and row.status in ("ok", "untested")
        ]:
            for name, row in self._at(self._nearby(), at_kinks).items():
                rows[name] = dataclasses.replace(row, kinks=rows[name].kinks)
        notes = []
        if not subject.has_autodiff:
            notes.append("JAX cannot differentiate f, so only finite differences were compared.")
        if self._epsilon > FLOAT64_EPSILON:
            notes.append("Some arithmetic is coarser than float64, so the tolerance is wider.")
        return Report(list(rows.values()), self._tolerance, notes)

    @property
    def _tolerance(self) -> float:
        return self._given_tolerance or max(1e-6, min(2 * self._epsilon**0.5, 0.1))

    def _nearby(self) -> Point:
        return [self._shaken(leaf, 1e-2) for leaf in self._subject.start]

    def _shaken(self, leaf: np.ndarray, amount: float) -> np.ndarray:
        """Each entry moves in proportion to itself, and so keeps its sign, unless it is zero."""
        sizes = np.where(leaf == 0, np.sqrt(np.mean(leaf**2)) or 1.0, leaf) if leaf.size else leaf
        return leaf + amount * sizes * self._rng.uniform(-1, 1, leaf.shape)

    def _at(self, point: Point, names: list[str]) -> dict[str, ParameterReport]:
        subject, sources = self._subject, {}
        rows: dict[str, ParameterReport] = {}
        if self._manual:
            sources[MANUAL], rows = self._manual_gradients(point)
        base = subject.on_device(point)
        centre = subject.value(base)
        again = subject.value(base)
        if subject.has_autodiff:
            again, grads = subject.autodiff(base)
            sources[AUTODIFF] = dict(zip(subject.names, grads, strict=True))
        if abs(again - centre) > subject.epsilon**0.5 * max(abs(centre), 1):
            raise JaxnlpError(
                f"f gave {centre} and then {again} for the same parameters: fix its random key or "
                "mask, and make any custom forward rule return what the function does"
            )
        sizes = [abs(g).max(initial=0) for found in sources.values() for g in found.values()]
        largest = max(filter(np.isfinite, sizes), default=0.0)
        noise = largest * min(1e3 * self._epsilon, 1e-5)
        precision = Precision(subject.epsilon, self._tolerance, noise, self._epsilon)
        for leaf, name in enumerate(subject.names):
            if name in names and name not in rows:
                moved = partial(subject.value, base, leaf)
                rows[name] = self._judge(name, point[leaf], moved, centre, sources, precision)
        return {name: rows[name] for name in [*names, *rows] if name in rows}

    def _manual_gradients(
        self, point: Point
    ) -> tuple[dict[str, np.ndarray], dict[str, ParameterReport]]:
        """Those of the right shape, and a row for each of the others."""
        assert self._manual
        found = named(self._subject.call(self._manual, point))
        gradients, rows = {}, {}
        for name, leaf in zip(self._subject.names, point, strict=True):
            if name not in found:
                hint = "the manual gradient has no such entry"
                rows[name] = ParameterReport(name, "missing", culprit=MANUAL, hint=hint)
            elif (array := np.asarray(found[name])).shape != leaf.shape:
                hint = f"its shape is {array.shape}, not {leaf.shape}"
                hint += ": it is transposed" * (array.shape == leaf.shape[::-1])
                rows[name] = ParameterReport(name, "wrong shape", culprit=MANUAL, hint=hint)
            else:
                gradients[name] = array.astype(np.float64)
                self._epsilon = max(self._epsilon, epsilon(array.dtype))
        for name in found:
            if name not in self._subject.all_names:
                hint = "the parameters have no such entry"
                rows[name] = ParameterReport(name, "unexpected", culprit=MANUAL, hint=hint)
        return gradients, rows

    def _judge(
        self,
        name: str,
        parameter: np.ndarray,
        moved: Callable[[np.ndarray], float],
        centre: float,
        sources: dict[str, dict[str, np.ndarray]],
        precision: Precision,
    ) -> ParameterReport:
        gradients = {source: found[name] for source, found in sources.items()}
        if not parameter.size:
            return ParameterReport(name, "no effect")
        if fault := _not_finite(name, centre, gradients):
            return fault
        comparison = Comparison(moved, centre, parameter, gradients, precision)
        worst = comparison.run(self._entries, self._rng)
        index = tuple(map(int, np.unravel_index(worst.place, parameter.shape)))
        row = partial(
            ParameterReport,
            name,
            error=worst.error,
            index=index,
            values=worst.values,
            kinks=comparison.kinks,
        )
        if worst.disagreeing:
            hint = self._hint(name, parameter, worst, comparison, sources)
            return row("wrong", culprit=worst.culprit(), hint=hint)
        if comparison.is_zero:
            if not self._has_effect(name):
                return row("no effect")
            hint = "nothing was tested: the gradient is zero here (dead units, or an optimum)"
            return row("untested", hint=hint)
        if not comparison.resolved and (comparison.kinks or len(sources) == 1):
            return row("untested", hint="nothing was tested: f is too rough or too flat to measure")
        return row("ok")

    def _has_effect(self, name: str) -> bool:
        """Whether the function changes when this parameter moves far."""
        subject, point = self._subject, self._nearby()
        leaf, base = subject.names.index(name), subject.on_device(point)
        centre = subject.value(base)
        for amount in (1, 3, 3, 30, 30, 1000):
            change = abs(subject.value(base, leaf, self._shaken(point[leaf], amount)) - centre)
            if not change <= 1e3 * amount * subject.epsilon * abs(centre):
                return True
        return False

    def _hint(
        self,
        name: str,
        parameter: np.ndarray,
        worst: Finding,
        comparison: Comparison,
        sources: dict[str, dict[str, np.ndarray]],
    ) -> str:
        culprit = worst.culprit()
        suspect = culprit if culprit in sources else next(iter(sources))
        others = [found[name] for source, found in sources.items() if source != suspect]
        if others and culprit == suspect and not comparison.kinks:
            places, truth = np.arange(parameter.size), others[0].ravel()
        else:
            measured = comparison.measured() or {worst.place: list(worst.values.values())[-1]}
            places, truth = np.array(list(measured)), np.array(list(measured.values()))
        evidence = Evidence(sources[suspect][name], places, truth, parameter, 10 * self._tolerance)
        siblings = {other: g for other, g in sources[suspect].items() if other != name}
        subject = self._subject
        hint = likely_mistake(evidence, siblings, subject.integer_arrays, subject.example_counts)
        if culprit == DIFFERENCES:
            return f"both gradients share a mistake or a stop_gradient: {hint}"
        if culprit == AUTODIFF:
            return f"look at custom derivative rules and stop_gradient: {hint}"
        return hint


def _not_finite(
    name: str, centre: float, gradients: dict[str, np.ndarray]
) -> ParameterReport | None:
    bad = [source for source, gradient in gradients.items() if not np.isfinite(gradient).all()]
    if not bad:
        return (
            None
            if np.isfinite(centre)
            else ParameterReport(name, "not finite", hint=f"f is {centre}")
        )
    index = tuple(np.argwhere(~np.isfinite(gradients[bad[0]]))[0].tolist())
    values = {source: float(gradient[index]) for source, gradient in gradients.items()}
    culprit = bad[0] if len(bad) == 1 and np.isfinite(centre) else None
    hint = None if np.isfinite(centre) else f"f is {centre}"
    return ParameterReport(name, "not finite", None, index, values, culprit, hint)
