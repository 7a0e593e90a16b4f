"""`check`: a manual gradient, `jax.grad` and finite differences, each against the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError, require_count, require_number
from jaxnlp.gradients.checking.cotangents import balanced, mutes_some, random_cotangent
from jaxnlp.gradients.checking.function import Function
from jaxnlp.gradients.checking.judge import Judge
from jaxnlp.gradients.checking.points import Point, nearby
from jaxnlp.gradients.checking.precision import FLOAT64
from jaxnlp.gradients.checking.report import Report
from jaxnlp.gradients.checking.sources import Sources
from jaxnlp.gradients.checking.tracing import Tracer, clear_caches
from jaxnlp.trees import PyTree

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
    """Checks the gradient of `f(params, *args)` by `params`, and returns a `Report`.

    The manual gradient and JAX's are compared in every entry. Finite differences test chosen
    entries and, for the rest, random directions. It all runs in float64 where `f` allows that,
    and JAX's settings are left as they were. What the precision cannot decide is "untested",
    which is neither a pass nor a mistake.

    Args:
        f: Returns a number, an array or a pytree. It is in JAX or, given `manual`, in NumPy.
            Pass any random key among `args`.
        params: Any pytree. Leaves that are not floats are held constant.
        args: Passed on, with their float arrays widened to float64.
        manual: The gradient, in JAX or NumPy: `manual(params, *args)` if `f` returns a number,
            and otherwise `manual(params, *args, cotangent)`, with a cotangent shaped like the
            result. Without it, autodiff is checked, which tests a `custom_vjp` or `custom_jvp`.
        tolerance: The largest error that passes, relative to a parameter's derivatives: 1e-6,
            or more if the functions themselves compute in less than float64.
        entries: How many entries of each parameter get a finite difference of their own.
        seed: For the cotangent and the choice of entries and directions.

    Raises:
        JaxnlpError: If there is nothing to check, or `f` is not the same from call to call.

    Example:
        >>> import numpy as np
        >>> from jaxnlp import gradients
        >>> x = np.array([0.5, 2.0])
        >>> gradients.check(np.sin, x, manual=lambda x, d_y: d_y * np.cos(x)).ok
        True
        >>> report = gradients.check(lambda x: (x**2).sum(), x, manual=lambda x: -2 * x)
        >>> report["params"].status, report["params"].hint
        ('wrong', 'wrong sign')
    """
    require_count("seed", seed, minimum=0)
    if entries is not None:
        require_count("entries", entries)
    if tolerance is not None:
        require_number("tolerance", tolerance, positive=True)

    def run(*, widen: bool) -> Report:
        arrays = [leaf for leaf in jax.tree.leaves(params) if isinstance(leaf, jax.Array)]
        with _settings(widen or any(array.dtype == np.float64 for array in arrays)) as tracer:
            function = Function(f, params, args, tracer, widen=widen)
            return _check(function, manual, tolerance, entries, seed)

    try:
        return run(widen=True)
    except TypeError:  # a loop's carry or a convolution may insist on the original dtype
        pass
    except jax.errors.JaxRuntimeError:  # so may a callback; or an old trace is in the way
        clear_caches()
        with suppress(TypeError, jax.errors.JaxRuntimeError):
            return run(widen=True)
    return run(widen=False)


def assert_correct(f: Callable[..., Any], params: PyTree, *args: Any, **options: Any) -> Report:
    """Runs `check` and returns its report, or raises an AssertionError that shows the report.

    It takes the arguments of `check`. An untested parameter raises too.

    Example:
        >>> import jax.numpy as jnp
        >>> from jaxnlp import gradients
        >>> gradients.assert_correct(jnp.tanh, jnp.array([0.5, 2.0])).verdict()
        'OK: the gradients agree within 1e-06'
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    report = check(f, params, *args, **options)
    if not report.ok:
        raise AssertionError(f"the gradient check did not pass\n{report}")
    return report


@contextmanager
def _settings(is_float64: bool) -> Iterator[Tracer]:
    """Sets JAX and NumPy up for exact work and for NaNs, and yields a tracer to use meanwhile."""
    tracer = Tracer()
    device = "cpu" if jax.default_backend() == "tpu" else jax.default_device.value  # no float64
    try:
        with (
            jax.enable_x64(is_float64),
            jax.default_matmul_precision("highest"),
            jax.default_device(device),
            jax.debug_nans(False),
            jax.debug_infs(False),
            np.errstate(all="ignore"),
        ):
            yield tracer
    finally:
        if not jax.enable_x64.value and tracer.is_holding_arrays():
            clear_caches()


def _check(
    function: Function,
    manual: Callable[..., PyTree] | None,
    tolerance: float | None,
    entries: int | None,
    seed: int,
) -> Report:
    """Judges every parameter, and then again where the first look could have missed a mistake."""
    rng = np.random.default_rng(seed)
    if entries is None:
        is_small = sum(leaf.size for leaf in function.start) <= SMALL_MODEL
        entries = SMALL_MODEL if is_small else ENTRIES
    notes = []
    if function.autodiff_error:
        reason = f"JAX cannot differentiate f ({function.autodiff_error})"
        if manual is None:
            raise JaxnlpError(f"{reason}, so there is nothing to check but manual=")
        notes.append(f"{reason}, so only finite differences were compared.")

    def judge(sources: Sources, point: Point) -> Judge:
        return Judge(sources, point, tolerance, entries, rng)

    unbalanced = random_cotangent(function.outputs, rng)
    cotangent = balanced(unbalanced, function.outputs)
    sources = Sources(function, manual, cotangent, rng)
    at_start = judge(sources, function.start)
    rows = at_start.rows(function.names)

    # A kink excuses any slope, so those parameters are judged again where there is none.
    if at_kinks := [name for name, row in rows.items() if row.kinks and row.status != "wrong"]:
        found = judge(sources, nearby(function.start, 1e-2, rng)).rows(at_kinks)
        rows |= {name: replace(found[name], kinks=rows[name].kinks) for name in at_kinks}

    # Balancing mutes outputs such as a mask of -1e30. No finite difference can see past those,
    # but two gradients can still be compared.
    if len(sources.names) == 2 and not function.is_scalar and mutes_some(cotangent, unbalanced):
        passed = [name for name, row in rows.items() if row.ok and not row.kinks]
        found = judge(Sources(function, manual, unbalanced, rng), function.start).rows(passed)
        rows |= {name: row for name, row in found.items() if row.status == "wrong"}

    if sources.gradient_epsilon > FLOAT64:
        notes.append("Some arithmetic is coarser than float64, so the tolerance is wider.")
    return Report(list(rows.values()), at_start.tolerance, notes)
