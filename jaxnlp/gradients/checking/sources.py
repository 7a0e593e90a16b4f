"""The sources of a derivative: the function's value, the manual gradient and autodiff."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients.checking import precision
from jaxnlp.gradients.checking.cotangents import weighted_sum
from jaxnlp.gradients.checking.function import Function
from jaxnlp.gradients.checking.points import Point
from jaxnlp.gradients.checking.report import AUTODIFF, MANUAL
from jaxnlp.gradients.checking.tracing import is_opaque
from jaxnlp.trees import PyTree


class Sources:
    """Evaluates `sum(cotangent * f(params))` and its gradients, and knows how exact they are.

    If `f` returns a number, the results are those of `f` itself: only autodiff is given the
    cotangent, which is then divided out again.

    Attributes:
        function: The function under test.
        names: The gradients that there are: manual, autodiff or both.
        are_independent: Whether there are two gradients, and one is JAX's own work. A custom
            rule may be the very code that was passed as the manual gradient.
        function_epsilon: The precision of the value.
        gradient_epsilon: That of the coarsest gradient, as far as it has been found.
    """

    def __init__(
        self,
        function: Function,
        manual: Callable[..., PyTree] | None,
        cotangent: list[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        self.function, self._manual, self._cotangent, self._rng = function, manual, cotangent, rng
        self._traces = {}  # each gradient's jaxpr, or None
        if manual is not None:
            function.require_signature(manual)
            self._traces[MANUAL] = function.trace_manual(manual, cotangent)
        if function.autodiff_error is None:
            self._traces[AUTODIFF] = function.traced_backward
        self.names = list(self._traces)
        self.are_independent = len(self.names) == 2 and not function.may_have_rule
        self.function_epsilon = function.epsilon
        first, again = self._total(function.outputs), self.value(function.start)
        if abs(again - first) > function.epsilon**0.5 * abs(first):
            raise JaxnlpError(
                f"f gave {first} and then {again} for the same parameters: fix its random key "
                "or mask"
            )
        if function.is_opaque:
            found = precision.measured_epsilon(self.value, function.start, rng, is_continuous=True)
            self.function_epsilon = max(function.epsilon, found)
        self.gradient_epsilon = self.function_epsilon

    def value(self, point: Sequence[Any]) -> float:
        """Returns the number whose gradient is checked."""
        return self._total(self.function.evaluate(point))

    def _total(self, outputs: list[np.ndarray]) -> float:
        if self.function.is_scalar:
            return float(outputs[0])
        return weighted_sum(self._cotangent, outputs)

    def value_noise(self, point: Point, value: float) -> float:
        """Returns the rounding error of the value at a point."""
        epsilon = self.function_epsilon
        if epsilon == precision.FLOAT64:  # so fine that each difference can find the rest itself
            return epsilon * abs(value)
        measured = precision.rounding_noise(self.value, point, epsilon, self._rng)
        return max(epsilon * abs(value), float(measured)) / 4  # that is the worst of several

    def gradient(self, source: str, point: Point, factor: float = 1) -> dict[str, np.ndarray]:
        """Returns one source's gradient by name, for the cotangent times `factor`."""
        function = self.function
        cotangent = [np.asarray(factor * weight, weight.dtype) for weight in self._cotangent]
        if source == MANUAL:
            assert self._manual is not None
            found = function.call_manual(self._manual, point, cotangent)
            dtypes = [leaf.dtype for name, leaf in found.items() if name in function.names]
            self._note_epsilon(*map(precision.dtype_epsilon, dtypes))
            return {
                name: leaf.astype(np.float64) if name in function.names else leaf
                for name, leaf in found.items()
            }
        leaves, outputs = function.autodiff(point, cotangent)
        self._require_same_forward_pass(point, self._total(outputs))
        if function.is_scalar:
            leaves = [leaf / (float(self._cotangent[0]) or 1) for leaf in leaves]
        return dict(zip(function.names, leaves, strict=True))

    def _require_same_forward_pass(self, point: Point, found: float) -> None:
        value = self.value(point)
        gap, share = abs(found - value), self.function_epsilon**0.5
        if not gap > share * abs(value):
            return
        # The value may be small only because large terms cancel, and a move brings those out.
        terms = 100 * precision.rounding_noise(self.value, point, 1e-2, self._rng)
        if gap > share * terms:
            raise JaxnlpError(
                f"f gave {value} and then {found} for the same parameters: fix its random key or "
                "mask, and make any custom forward rule return what the function does"
            )

    def _note_epsilon(self, *epsilons: float) -> None:
        self.gradient_epsilon = max([self.gradient_epsilon, *epsilons])

    def is_linear(self, source: str, point: Point, name: str) -> bool:
        """Returns whether scaling the cotangent scales a parameter's gradient, as it must."""
        if source == MANUAL and self.function.is_scalar:
            return True
        whole, half = (self.gradient(source, point, factor)[name] for factor in (1, -0.5))
        return bool(abs(whole + 2 * half).max() <= 1e-2 * abs(whole).max())

    def gradient_noise(self, point: Point, names: list[str]) -> dict[str, np.ndarray]:
        """Returns the rounding error of each entry of these parameters' gradients, flattened.

        It also looks for coarse arithmetic behind a gradient that comes as float64, and raises
        `gradient_epsilon` to match. This takes many calls, so it waits for a disagreement.
        """

        def flat(source: str, point: Point) -> np.ndarray:
            gradient = self.gradient(source, point)
            return np.concatenate([np.ravel(gradient[name]) for name in names])

        gradients = {source: partial(flat, source) for source in self.names}
        for source, compute in gradients.items():
            first, again = compute(point), compute(point)
            if abs(again - first).max() > self.gradient_epsilon**0.25 * abs(first).max():
                raise JaxnlpError(
                    f"the {source} gradient changes between calls with the same parameters: fix "
                    "its random key or mask, and reset any sums that it keeps"
                )
            self._note_epsilon(self._hidden_epsilon(source, compute, point))
        noise = sum(
            precision.rounding_noise(compute, point, self.gradient_epsilon, self._rng)
            for compute in gradients.values()
        )
        sizes = [point[self.function.names.index(name)].size for name in names]
        return dict(zip(names, np.split(noise, np.cumsum(sizes)[:-1]), strict=True))

    def _hidden_epsilon(self, source: str, compute: Callable[[Point], Any], point: Point) -> float:
        traced = self._traces[source]
        if is_opaque(traced):
            return precision.measured_epsilon(compute, point, self._rng, is_continuous=False)
        return precision.traced_epsilon(traced)
