"""The user's function and backward pass, as functions of a list of float64 arrays."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients.checking.points import Point
from jaxnlp.gradients.checking.precision import dtype_epsilon, traced_epsilon
from jaxnlp.gradients.checking.tracing import Tracer, compile_traced, has_operation, is_opaque
from jaxnlp.trees import PyTree, named_leaves


def _is_float(leaf: Any) -> bool:
    if hasattr(leaf, "dtype"):
        return bool(jnp.issubdtype(leaf.dtype, jnp.floating))
    return isinstance(leaf, float)


def _by_name(tree: PyTree) -> dict[str, Any]:
    return {name or "params": leaf for name, leaf in named_leaves(tree).items()}


def _copy_if_mutable(leaf: Any) -> Any:
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def _to_numpy(leaf: Any) -> Any:
    is_numeric = isinstance(leaf, jax.Array) and not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return np.asarray(leaf) if is_numeric else leaf


def _float_leaves(tree: PyTree) -> list[Any]:
    return [leaf for leaf in jax.tree.leaves(tree) if _is_float(leaf)]


def _with_floats(tree: PyTree, floats: Sequence[Any]) -> PyTree:
    """Returns the tree with its float leaves replaced, in order."""
    remaining = iter(floats)
    return jax.tree.map(lambda leaf: next(remaining) if _is_float(leaf) else leaf, tree)


class Function:
    """Evaluates `f(params, *args)` and its gradients, compiled where JAX can trace them.

    Args:
        f: The function under test.
        params: Any pytree. Leaves that are not floats are held constant.
        args: Its other arguments.
        tracer: Traces it.
        widen: Whether to turn all their floats into float64.

    Attributes:
        names: The dotted paths of the float parameters.
        all_names: Those of every leaf.
        start: The float parameters' values.
        outputs: The float leaves of the result there.
        is_scalar: Whether the result is one number, and not an array or a container.
        epsilon: The coarsest precision that dtypes show in `f`.
        is_opaque: Whether `f` runs code whose dtypes cannot be seen, such as NumPy's.
        may_have_rule: Whether its autodiff may run a hand-written `custom_vjp`.
        traced_backward: The jaxpr of its backward pass, or None if that cannot be traced.
        autodiff_error: Why JAX cannot differentiate `f`, or None if it can.
        data: The arrays that `f` reads besides the parameters.
    """

    def __init__(
        self,
        f: Callable[..., Any],
        params: PyTree,
        args: Sequence[Any],
        tracer: Tracer,
        *,
        widen: bool,
    ) -> None:
        leaves = _by_name(params)
        if len(leaves) != len(jax.tree.leaves(params)):
            raise JaxnlpError("two parameters have the same dotted path; rename one of them")
        if any(map(np.iscomplexobj, leaves.values())):
            raise JaxnlpError(
                "complex parameters cannot be checked; pass their two parts as floats"
            )
        self.all_names = list(leaves)
        self.names = [name for name, leaf in leaves.items() if _is_float(leaf)]
        if not self.names:
            raise JaxnlpError("params holds no floats to differentiate by; write 1.0, not 1")
        floats = _float_leaves(params)
        self.start: Point = [np.array(leaf, np.float64) for leaf in floats]
        self._f, self._params, self._args, self._tracer = f, params, tuple(args), tracer
        self._dtypes = [np.float64 if widen else jnp.result_type(leaf) for leaf in floats]
        self._libraries = [jnp if isinstance(leaf, jax.Array) else np for leaf in floats]
        if widen:
            self._args = jax.tree.map(self._widened, self._args)
        self.data = [leaf for leaf in jax.tree.leaves(args) if hasattr(leaf, "dtype")]
        self._prepare_forward()
        self._prepare_backward()

    @staticmethod
    def _widened(leaf: Any) -> Any:
        return leaf.astype(np.float64) if hasattr(leaf, "dtype") and _is_float(leaf) else leaf

    def _prepare_forward(self) -> None:
        """Compiles `f` if it can be traced, calls it once, and notes its outputs and precision."""
        arrays = self.on_device(self.start)
        traced = self._tracer.trace(self._call_f, arrays)
        self._compiled = traced and compile_traced(traced, arrays)
        try:
            self.outputs = self.evaluate(arrays)
        except TypeError:  # NumPy code may assign into arrays, which JAX's do not allow
            self._libraries = [np] * len(arrays)
            self._args = jax.tree.map(_to_numpy, self._args)
            self.outputs = self.evaluate(arrays)
        result = self._last_result
        if any(map(np.iscomplexobj, jax.tree.leaves(result))):
            raise JaxnlpError("f returns complex numbers; return their two parts as floats")
        if not self.outputs:
            raise JaxnlpError(f"f must return floats, or a pytree that holds some; got {result!r}")
        self.is_scalar = _is_float(result) and np.shape(result) == ()
        self._no_cotangent = jax.tree.map(
            lambda leaf: 0.0 if _is_float(leaf) else np.zeros(np.shape(leaf), jax.dtypes.float0),
            result,
        )
        self.epsilon = max(map(dtype_epsilon, [*self._dtypes, *(y.dtype for y in self.outputs)]))
        self.is_opaque = is_opaque(traced)
        self.may_have_rule = traced is None or has_operation(traced, "custom_vjp")
        if traced:
            self.epsilon = max(self.epsilon, traced_epsilon(traced))
            self.data += traced.consts

    def _prepare_backward(self) -> None:
        """Compiles JAX's backward pass, or runs it uncompiled, or notes why there is none."""
        arrays = self.on_device(self.start) + [jnp.ones_like(y) for y in self.outputs]
        self._pull_back: Callable[[list[Any]], list[Any]] = self._vjp
        self.autodiff_error: str | None = None
        self.traced_backward = self._tracer.trace(self._vjp, arrays)
        if self.traced_backward:
            self._pull_back = compile_traced(self.traced_backward, arrays)
            return
        try:
            self._vjp(arrays)  # Python's own branches and loops work uncompiled
        except Exception as error:
            is_type_error = type(error) is TypeError  # a custom rule may insist on a dtype
            if (self._compiled and is_type_error) or isinstance(error, jax.errors.JaxRuntimeError):
                raise
            self.autodiff_error = re.split(r"\.\s|\.$|\n", str(error))[0] or repr(error)

    def _call_f(self, floats: Sequence[Any]) -> list[Any]:
        self._last_result = self._f(*self._arguments(floats))
        return _float_leaves(self._last_result)

    def _vjp(self, arrays: list[Any]) -> list[Any]:
        """Takes the parameters and then the cotangent; returns the gradients, then the outputs."""
        count = len(self.names)
        outputs, pull_back = jax.vjp(self._call_f, arrays[:count])
        return [*pull_back(arrays[count:])[0], *outputs]

    def _arguments(self, floats: Sequence[Any]) -> tuple[Any, ...]:
        """Returns `(params, *args)`, with copies of whatever the user's code could overwrite."""
        return jax.tree.map(_copy_if_mutable, (_with_floats(self._params, floats), *self._args))

    def _as_given(self, point: Sequence[Any]) -> list[Any]:
        """Returns the parameters in NumPy or JAX, as the caller's were."""
        parts = zip(self._libraries, point, self._dtypes, strict=True)
        return [library.asarray(leaf, dtype) for library, leaf, dtype in parts]

    def on_device(self, point: Point) -> list[Any]:
        """Returns a point as JAX arrays, so that many evaluations need not copy it each time."""
        return jax.device_put(list(map(np.asarray, point, self._dtypes)))

    def evaluate(self, point: Sequence[Any]) -> list[np.ndarray]:
        """Returns the float leaves of `f`'s result at a point, whose leaves may be on a device."""
        if not self._compiled:
            return [np.array(output) for output in self._call_f(self._as_given(point))]
        arrays = [
            leaf if isinstance(leaf, jax.Array) else np.asarray(leaf, dtype)
            for leaf, dtype in zip(point, self._dtypes, strict=True)
        ]
        return [np.asarray(output) for output in self._compiled(arrays)]

    def autodiff(self, point: Point, cotangent: list[np.ndarray]) -> tuple[Point, list[np.ndarray]]:
        """Returns JAX's gradient for a cotangent, and the outputs that its forward pass gave."""
        arrays, count = self.on_device(point) + jax.device_put(cotangent), len(self.names)
        results = self._pull_back(arrays)
        if not all(np.isfinite(leaf).all() for leaf in map(np.asarray, results[:count])):
            # XLA may round one number in two ways, and then no entry equals its own maximum.
            results = self._vjp(arrays)
        gradient = [np.asarray(leaf, np.float64) for leaf in results[:count]]
        return gradient, [np.asarray(output) for output in results[count:]]

    def call_manual(
        self, manual: Callable[..., PyTree], point: Point, cotangent: list[np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Returns the leaves of the manual gradient, by their dotted paths."""
        if not self._compiled:
            self.evaluate(point)  # a backward pass may read what the forward pass last stored
        found = manual(*self._manual_arguments(self._as_given(point), cotangent))
        return {name: np.array(leaf) for name, leaf in _by_name(found).items()}

    def trace_manual(self, manual: Callable[..., PyTree], cotangent: list[np.ndarray]) -> Any:
        """Returns the manual gradient's jaxpr, or None if JAX cannot trace it."""
        return self._tracer.trace(
            lambda floats: _float_leaves(manual(*self._manual_arguments(floats, cotangent))),
            self.on_device(self.start),
        )

    def require_signature(self, manual: Callable[..., PyTree]) -> None:
        """Raises an error if `manual` is owed a cotangent and has no argument for it."""
        if self.is_scalar:
            return
        try:
            inspect.signature(manual).bind(self._params, *self._args, self.outputs)
        except TypeError as error:
            raise JaxnlpError(
                "f returns an array or a pytree, so the manual gradient must take a cotangent "
                f"of that form last, as in manual(params, *args, cotangent): {error}"
            ) from None

    def _manual_arguments(
        self, floats: Sequence[Any], cotangent: list[np.ndarray]
    ) -> tuple[Any, ...]:
        if self.is_scalar:
            return self._arguments(floats)
        library = jnp if jnp in self._libraries else np
        weights = [library.array(weight) for weight in cotangent]
        return *self._arguments(floats), _with_floats(self._no_cotangent, weights)
