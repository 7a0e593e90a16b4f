"""The function under test, as a function of a list of float64 arrays."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients.checking.compiling import compile_traced, equations
from jaxnlp.trees import PyTree, path_name

Point: TypeAlias = list[np.ndarray]  # the float leaves of the parameters

_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)


def _is_float(leaf: Any) -> bool:
    is_array = isinstance(leaf, jax.Array | np.ndarray | np.generic)
    return jnp.issubdtype(leaf.dtype, jnp.floating) if is_array else isinstance(leaf, float)


def named(tree: PyTree) -> dict[str, Any]:
    return {path_name(path) or "params": leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def epsilon(dtype: Any) -> float:
    return float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.floating) else 0.0


class Subject:
    """Evaluates `f` and its gradients: compiled if it allows that, and in float64 if it does.

    Attributes:
        names: Of the float parameters. Other leaves are held constant.
        start: Their values.
        epsilon: The precision of the coarsest arithmetic between them and the result.
        has_autodiff: False for a function that JAX cannot trace, such as one in plain NumPy.
        integer_arrays: Those that the function reads, which may be indices.
    """

    def __init__(
        self, f: Callable[..., Any], params: PyTree, args: Sequence[Any], *, widen: bool
    ) -> None:
        self._f, self._widen = f, widen
        self._leaves, self._structure = jax.tree.flatten(params)
        self._places = [i for i, leaf in enumerate(self._leaves) if _is_float(leaf)]
        self.all_names = list(named(params))
        if any(np.iscomplexobj(leaf) for leaf in self._leaves):
            raise JaxnlpError(
                "complex parameters cannot be checked; pass their two parts as floats"
            )
        if not self._places:
            raise JaxnlpError("params holds no floats to differentiate by; write 1.0, not 1")
        self.names = [self.all_names[i] for i in self._places]
        self.start: Point = [np.array(self._leaves[i], np.float64) for i in self._places]
        self._dtypes = [
            np.float64 if widen else jnp.result_type(self._leaves[i]) for i in self._places
        ]
        self._args = jax.tree.map(self._widened, list(args))
        self.epsilon, self.has_autodiff = max(map(epsilon, self._dtypes)), True
        self._constants = jax.tree.leaves(list(args))
        self._prepare()

    def _widened(self, leaf: Any) -> Any:
        is_float_array = _is_float(leaf) and not isinstance(leaf, float)
        return leaf.astype(np.float64) if self._widen and is_float_array else leaf

    def _params(self, floats: Sequence[Any]) -> PyTree:
        leaves = list(self._leaves)
        for place, leaf in zip(self._places, floats, strict=True):
            leaves[place] = leaf
        return jax.tree.unflatten(self._structure, leaves)

    def _as_given(self, point: Sequence[Any]) -> PyTree:
        """Fresh copies, in NumPy or JAX as the caller's were."""
        kinds = (jnp if isinstance(self._leaves[i], jax.Array) else np for i in self._places)
        parts = zip(kinds, point, self._dtypes, strict=True)
        return self._params([kind.array(leaf, dtype) for kind, leaf, dtype in parts])

    def _scalar(self, params: PyTree) -> Any:
        value = self._f(params, *self._args)
        if isinstance(value, tuple | list | dict) or value is None or np.shape(value) != ():
            found = f"shape {value.shape}" if hasattr(value, "shape") else type(value).__name__
            raise JaxnlpError(f"f must return one number, such as a sum or a mean; got {found}")
        return value

    def _prepare(self) -> None:
        def value(floats: list[Any]) -> list[Any]:
            return [self._scalar(self._params(floats))]

        def value_and_grad(floats: list[Any]) -> list[Any]:
            result, grads = jax.value_and_grad(lambda floats: value(floats)[0])(floats)
            return [result, *grads]

        arrays = self.on_device(self.start)
        self._value: Callable[[list[Any]], list[Any]]
        self._value_and_grad: Callable[[list[Any]], list[Any]]
        try:
            forward, both = (jax.make_jaxpr(each)(arrays) for each in (value, value_and_grad))
        except _NEEDS_VALUES:
            self._value = lambda floats: [self._scalar(self._as_given(floats))]
            self._value_and_grad = value_and_grad
            self._note_precision([np.asarray(self._value(arrays)[0]).dtype])
            try:
                value_and_grad(arrays)
            except _NEEDS_VALUES:
                self.has_autodiff = False
            return
        self._value, self._value_and_grad = (compile_traced(j, arrays) for j in (forward, both))
        self._constants += list(forward.consts)
        self._note_precision(
            [
                equation.outvars[0].aval.dtype
                for equation in equations(forward.jaxpr)
                if equation.primitive.name == "convert_element_type"
                and epsilon(equation.invars[0].aval.dtype)
                and not equation.invars[0].aval.weak_type
            ]
        )

    def _note_precision(self, dtypes: list[Any]) -> None:
        self.epsilon = max([self.epsilon, *map(epsilon, dtypes)])

    @property
    def integer_arrays(self) -> list[np.ndarray]:
        arrays = [c for c in self._constants if hasattr(c, "dtype") and hasattr(c, "shape")]
        return [np.asarray(a) for a in arrays if jnp.issubdtype(a.dtype, jnp.integer)]

    @property
    def example_counts(self) -> set[int]:
        """The leading sizes of the data, any of which may be the size of the batch."""
        return {c.shape[0] for c in self._constants if getattr(c, "shape", ())}

    def on_device(self, point: Point) -> list[jax.Array]:
        return [jax.device_put(leaf.astype(t)) for leaf, t in zip(point, self._dtypes, strict=True)]

    def value(self, base: list[jax.Array], leaf: int | None = None, moved: Any = None) -> float:
        """The function at `base`, or with one leaf moved."""
        arrays: list[Any] = list(base)
        if leaf is not None:
            arrays[leaf] = np.asarray(moved, self._dtypes[leaf])
        return float(np.asarray(self._value(arrays)[0]))

    def autodiff(self, base: list[jax.Array]) -> tuple[float, Point]:
        value, *grads = self._value_and_grad(base)
        return float(value), [np.asarray(grad, np.float64) for grad in grads]

    def call(self, gradient: Callable[..., PyTree], point: Point) -> PyTree:
        return gradient(self._as_given(point), *self._args)
