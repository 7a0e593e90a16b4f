import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients import assert_correct, check


def problem(seed=0):
    """Returns x, a NumPy matrix, and the gradient of sum(tanh(x @ matrix))."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(0, 0.5, (4, 5))
    return rng.normal(size=4), matrix, lambda x: matrix @ np.cosh(np.asarray(x) @ matrix) ** -2


def status(f, x, gradient, factor=1):
    return check(f, x, manual=lambda x: factor * gradient(x))["params"].status


@pytest.mark.parametrize(
    ("dtype", "verdict"),
    [("float32", "ok"), ("complex64", "ok"), ("float16", "untested"), ("bfloat16", "untested")],
)
def test_autodiff_through_a_cast_is_tested_as_far_as_the_precision_allows(dtype, verdict, cases):
    def f(x, matrix):
        return jnp.tanh((x @ matrix).astype(dtype)).real.astype(x.dtype).sum()

    for seed in cases(5):
        x, matrix, _ = problem(seed)
        assert check(f, x, matrix, seed=seed)["params"].status == verdict
    x, matrix, gradient = problem()
    assert status(lambda x: f(x, matrix), x, gradient, -1) == "wrong"
    assert status(lambda x: f(x, matrix), x, gradient, 1.01) != "ok"


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_size_of_a_loss_does_not_push_a_float16_gradient_out_of_range(scale):
    report = check(lambda x: scale * jnp.tanh(x.astype("float16")).astype(x.dtype).sum(), 0.5)
    assert report["params"].status == "untested"
    assert report["params"].values["autodiff"] == pytest.approx(scale / np.cosh(0.5) ** 2, 0.01)


def test_the_tolerance_that_a_hint_offers_is_accepted():
    def f(x):
        return x.astype("float16") ** 2

    percent = re.search(r"([\d.]+)%", check(f, 1.5)["params"].hint)[1]
    assert_correct(f, 1.5, tolerance=float(percent) / 100 + 0.001)


@pytest.mark.slow
@pytest.mark.parametrize("penalty", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
def test_coarse_arithmetic_hidden_in_numpy_code_is_no_mistake(dtype, penalty, cases):
    for seed in cases(5):
        x, matrix, first_term = problem(seed)

        def f(x, matrix=matrix):
            return float(np.tanh((x @ matrix).astype(dtype)).sum()) + penalty * (x @ x)

        def gradient(x, first_term=first_term):
            return first_term(x) + 2 * penalty * x

        found = [status(f, x, gradient, factor) for factor in (1, 1.01)]
        assert found == (["ok", "wrong"] if dtype is np.float32 else ["untested", "untested"])
        assert status(f, x, lambda x: 2 * penalty * x) != "ok"


@pytest.mark.parametrize("library", [np, jnp])
@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_coarse_arithmetic_hidden_in_the_manual_gradient_is_no_mistake(dtype, library):
    x = np.linspace(-7, 6, 20)

    def gradient(x):
        return (1 - library.tanh(x.astype(dtype)) ** 2).astype(float)

    assert status(lambda x: jnp.tanh(x).sum(), x, gradient) in ("ok", "untested")
    assert status(lambda x: jnp.tanh(x).sum(), x, gradient, 2) == "wrong"


@pytest.mark.parametrize("stairs", [1, 20, 1000])
def test_real_jumps_in_numpy_code_are_not_taken_for_a_slope(stairs, cases):
    def f(x):
        return x @ x + np.floor(stairs * np.asarray(x)).sum()

    for seed in cases(3):
        x = problem(seed)[0]
        assert status(f, x, lambda x: 2 * x) in ("ok", "untested")
        assert status(f, x, lambda x: 4 * x) != "ok"


def assigns_by_mask(x, matrix):
    h = np.e ** (-2 * x @ matrix)
    h[h < 0] = 0
    return ((1 - h) / (1 + h)).sum()


def assigns_by_index(x, matrix):
    h = np.zeros(5)
    for i in range(5):
        h[i] = math.tanh(x @ matrix[:, i])
    return h.sum()


def loops(x, matrix):
    def add(state):
        return state[0] + 1, state[1] + jnp.tanh(x @ matrix)[state[0]]

    return jax.lax.while_loop(lambda state: state[0] < 5, add, (0, 0 * x[0]))[1]


def calls_back(x, matrix):
    z = x @ matrix
    return jax.pure_callback(np.tanh, z, z).sum()


def calls_back_in_float32(x, matrix):
    return jax.pure_callback(np.tanh, jax.ShapeDtypeStruct((5,), "float32"), x @ matrix).sum()


@pytest.mark.slow
@pytest.mark.parametrize("library", [np, jnp])
@pytest.mark.parametrize(
    "layer", [assigns_by_mask, assigns_by_index, loops, calls_back, calls_back_in_float32]
)
def test_code_without_autodiff_is_checked_against_finite_differences(layer, library):
    x, matrix, gradient = problem()
    x = library.asarray(x)

    def f(x):
        return layer(x, matrix)

    assert "only finite differences" in assert_correct(f, x, manual=gradient).notes[0]
    assert status(f, x, gradient, 1.01) == "wrong"
    with pytest.raises(JaxnlpError, match="nothing to check but manual"):
        check(f, x)
    assert (jnp.ones(4) @ matrix).dtype == np.float32


@pytest.mark.slow
@pytest.mark.parametrize("is_used_first", [False, True])
@pytest.mark.parametrize("jitted", ["f", "manual"])
def test_jitted_code_that_closes_over_numpy_works_before_and_after(jitted, is_used_first):
    x, matrix, gradient = problem()
    x = jnp.asarray(x)

    def plain(x):
        return jnp.tanh(x @ matrix).sum()

    f = jax.jit(plain) if jitted == "f" else plain
    manual = jax.jit(jax.grad(plain)) if jitted == "manual" else jax.grad(plain)
    if is_used_first:
        f(x), manual(x)
    assert_correct(f, x, manual=manual)
    np.testing.assert_allclose(jax.grad(plain)(x), gradient(x), rtol=1e-4)


def test_numpy_code_may_overwrite_its_inputs_and_keep_its_activations():
    kept = {}

    def forward(w, data):
        data *= 2
        w += 1
        kept["h"], kept["data"] = np.tanh(data @ w), data
        return kept["h"]

    def backward(w, data, d_y):
        d_y *= 1 - kept["h"] ** 2
        return kept["data"].T @ d_y

    x, matrix, _ = problem()
    data = matrix.T.copy()
    assert_correct(forward, x, data, manual=backward)
    np.testing.assert_array_equal(data, matrix.T)


def test_a_manual_gradient_that_keeps_adding_up_is_named():
    total = np.zeros(2)

    def backward(x):
        total[:] += 2 * x
        return total + 1

    with pytest.raises(JaxnlpError, match="changes between calls"):
        check(lambda x: x @ x, np.array([1.0, 2.0]), manual=backward)
