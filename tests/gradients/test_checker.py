from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.benchmarks import planted_mistakes as planted
from jaxnlp import gradients
from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients import check
from jaxnlp.models import mlp

X = jnp.array([1.0, 2.0])


def check_planted(mistake, problem):
    manual = partial(planted.backward, mistake=mistake)
    return check(planted.loss, problem.params, problem.data, manual=manual)


@pytest.mark.slow
@pytest.mark.parametrize("mistake", planted.MISTAKES)
def test_every_planted_mistake_is_caught_and_blamed_on_its_source(mistake):
    for problem in (planted.make_problem(1, scale=1e-5), planted.make_problem(0, at_kink=True)):
        report = check_planted(mistake, problem)
        assert {row.culprit for row in report.parameters if not row.ok} == {"manual"}, report
    if mistake != "bias with an extra axis":  # which JAX itself refuses in a rule
        problem = planted.make_problem(1, scale=1)
        report = check(rule_by_callback(mistake, problem.data), problem.params)
        assert {row.culprit for row in report.parameters if not row.ok} == {"autodiff"}, report


def rule_by_callback(mistake, data):
    def pull_back(params, d_loss):
        grads = jax.pure_callback(lambda p: planted.backward(p, data, mistake), params, params)
        return (jax.tree.map(lambda grad: d_loss * grad, grads),)

    f = jax.custom_vjp(lambda params: planted.loss(params, data))
    f.defvjp(lambda params: (planted.loss(params, data), params), pull_back)
    return f


@pytest.mark.slow
def test_correct_gradients_raise_no_alarm(cases):
    for seed in cases(60):
        report = check_planted(None, planted.make_problem(seed))
        assert report.ok, (seed, report)


@pytest.mark.parametrize(
    ("mistake", "name", "hint"),
    [
        ("wrong sign", "w1", "wrong sign"),
        ("sum for mean", "b3", "factor of 9, as from a sum where the loss takes a mean"),
        ("mean taken twice", "b3", "a mean where the loss takes a sum over 9"),
        ("1% too large", "table", "factor of 1.01"),
        ("square matrix transposed", "w1", "transposed"),
        ("reshaped, not transposed", "w2", "transposed"),
        ("repeated ids counted once", "table", "a repeated index is counted once"),
        ("L2 left out", "w3", "a term is left out: 0.002 times the parameter"),
        ("skip connection left out", "table", "a term left out"),
        ("two gradients swapped", "b1", "swapped with the gradient of gain"),
        ("one parameter all zero", "gain", "all zero"),
    ],
)
def test_the_likely_mistake_is_named(mistake, name, hint):
    assert hint in check_planted(mistake, planted.make_problem(1, scale=1))[name].hint


def test_a_wrong_sign_in_a_small_loss_fails_with_its_place_and_values():
    report = check(lambda x: 1e-4 * (x**2).sum(), X, manual=lambda x: -2e-4 * x)
    row = report["params"]
    assert (report.ok, row.index, row.culprit, row.hint) == (False, (1,), "manual", "wrong sign")
    assert row.error == pytest.approx(2)
    assert list(row.values.values()) == pytest.approx([-4e-4, 4e-4, 4e-4])


@pytest.mark.parametrize("tiny", [1e-4, 1e-8])
def test_a_tiny_gradient_cannot_hide_beside_a_large_one(tiny):
    def f(p):
        return 1e3 * (p["w"] ** 2).sum() + tiny * p["b"] ** 2

    report = check(f, {"w": X, "b": 1.0}, manual=lambda p: {"w": 2e3 * p["w"], "b": 3 * tiny})
    assert (report["w"].ok, report["b"].ok) == (True, False)
    sizes = jnp.array([1, tiny])
    assert not check(lambda x: sizes @ x**2, X, manual=lambda x: sizes * x * jnp.array([2, 3]))


def test_nan_on_both_sides_is_no_pass():
    report = check(jnp.sqrt, -1.0, manual=lambda x: 0.5 / jnp.sqrt(x))
    assert not report.ok
    assert "not finite" in str(report)


@pytest.mark.parametrize("relu", [jax.nn.relu, lambda z: jnp.where(z > 0, z, 0)])
def test_dead_units_are_no_pass_even_beside_a_live_parameter(relu):
    def f(p):
        return (relu(X @ p["w"] - 50).sum() + p["out"]) ** 2

    params = {"w": jnp.ones((2, 3)), "out": 1.0}
    report = check(f, params, manual=jax.grad(f))
    assert (report.ok, report["w"].status, report["out"].status) == (False, "untested", "ok")
    assert "nothing was tested" in str(report)
    assert "nothing was tested" in check(lambda x: 0 * x.sum(), X).verdict()


def test_a_parameter_that_cannot_matter_passes_and_its_gradient_must_be_zero():
    def f(p):
        return jax.nn.log_softmax(p["z"] + p["shift"])[0]

    params = {"z": X, "shift": 0.3, "unused": X, "step": 3}
    statuses = {row.name: row.status for row in check(f, params).parameters}
    assert statuses == {"shift": "no effect", "unused": "no effect", "z": "ok"}
    report = check(f, params, manual=lambda p: {**jax.grad(f, allow_int=True)(p), "unused": X})
    assert report["unused"].status == "wrong"


@pytest.mark.parametrize(
    ("gradient", "name", "status"),
    [
        ({"a": np.ones((3, 1)), "b": 1.0}, "a", "wrong shape"),
        ({"a": np.ones(3)}, "b", "missing"),
        ({"a": np.ones(3), "b": None}, "b", "missing"),
        ({"a": np.ones(3), "b": 1.0, "c": 1.0}, "c", "unexpected"),
    ],
)
def test_shapes_and_structure_are_checked_first(gradient, name, status):
    report = check(
        lambda p: p["a"].sum() + p["b"], {"a": np.ones(3), "b": 2.0}, manual=lambda p: gradient
    )
    assert (report.ok, report[name].status) == (False, status)


def test_a_repeat_counted_once_is_named_in_a_rule_too():
    ids = jnp.array([2, 2, 5])
    lookup = jax.custom_vjp(lambda table: table[ids])
    lookup.defvjp(lambda t: (t[ids], t), lambda t, g: (jnp.zeros_like(t).at[ids].set(g),))
    row = check(lambda t: jnp.sin(lookup(t)).sum(), jnp.arange(12.0).reshape(6, 2))["params"]
    assert (row.culprit, row.index[0]) == ("autodiff", 2)
    assert "repeated index is counted once (rows 2)" in row.hint


@pytest.mark.parametrize("relu", [jax.nn.relu, lambda z: jnp.maximum(z, 0)])
@pytest.mark.parametrize("width", [3, 400])
def test_kinks_are_set_aside_and_counted_but_hide_no_mistake(relu, width):
    x = np.array([[0.0, 0.0], [1.0, 2.0]])
    params = {"w": np.random.default_rng(0).normal(0.5, 1, (2, width)), "b": np.zeros(width)}

    def manual(p, factor=1):
        active = 1.0 * (x @ p["w"] + p["b"] > 0)
        return {"w": x.T @ active, "b": factor * active.sum(0)}

    def f(p):
        return relu(x @ p["w"] + p["b"]).sum()

    report = check(f, params, manual=manual)
    assert (report.ok, report["w"].kinks) == (True, 0)
    assert report["b"].kinks >= 3
    assert check(f, params, manual=partial(manual, factor=1.01))["b"].status == "wrong"


@pytest.mark.slow
@pytest.mark.parametrize("casts_back", [False, True])
def test_wide_float32_layers_with_dropout_pass_and_a_one_percent_error_fails(casts_back):
    key = jax.random.key(0)
    params = mlp.init(key, mlp.Config(1000, 10, (1000,), dropout=0.3))
    batch = jax.random.normal(key, (8, 1000)), jnp.arange(8)

    def narrow(tree):
        is_float = lambda x: casts_back and jnp.issubdtype(x.dtype, jnp.floating)  # noqa: E731
        return jax.tree.map(lambda x: x.astype(jnp.float32) if is_float(x) else x, tree)

    def f(*args):
        return mlp.loss(*narrow(args)).sum()

    def manual(*args, factor=1):
        return jax.tree.map(lambda g: factor * g, gradients.mlp.backward(*narrow(args)))

    with jax.default_matmul_precision("bfloat16"):
        gradients.assert_correct(f, params, batch, key, manual=jax.jit(manual))
        report = check(f, params, batch, key, manual=jax.jit(partial(manual, factor=1.01)))
    assert {row.status for row in report.parameters} == {"wrong"}


@pytest.mark.slow
def test_one_wrong_entry_among_a_million_is_found_without_a_manual_gradient():
    square = jax.custom_vjp(jnp.square)
    square.defvjp(lambda x: (x * x, x), lambda x, g: ((2 * x * g).at[765, 432].mul(1.5),))
    x = np.random.default_rng(0).uniform(1, 2, (1000, 1000))
    assert check(lambda x: square(x).mean(), x)["params"].index == (765, 432)


def test_the_odd_one_out_may_be_any_of_the_three():
    def f(x):
        return (x * jax.lax.stop_gradient(x)).sum()

    assert check(f, X, manual=lambda x: 2 * x)["params"].culprit == "autodiff"
    assert check(f, X, manual=lambda x: x)["params"].culprit == "finite differences"
    assert check(f, X, manual=lambda x: 3 * x)["params"].culprit is None


def scan_in_float32(x):
    return jax.lax.scan(lambda c, v: (c + v * v, None), jnp.float32(0), x)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "f",
    [
        lambda x: float(np.sum(np.asarray(x) ** 2)),
        lambda x: (x**2).sum() if x[0] > 0 else 0.0,
        lambda x: (x[x > 0] ** 2).sum(),
        scan_in_float32,
    ],
)
def test_functions_that_resist_tracing_or_widening_are_still_checked(f):
    gradients.assert_correct(f, X, manual=lambda x: 2 * np.asarray(x))
    assert check(f, X, manual=lambda x: 2.02 * np.asarray(x))["params"].status == "wrong"


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: jnp.log(x).sum(), np.array([1e-7, 1.0])),
        (lambda x: jnp.sin(1e4 * x).sum(), np.array([0.3, 1.0])),
        (lambda x: jnp.sin(x).sum(), np.array([1e5, 3e5])),
        (lambda x: jnp.sin(x).sum(), np.array([1e8, 3e8])),
        (lambda x: jax.nn.logsumexp(x), np.array([1e-12, 3e-12])),
        (lambda x: 1e7 + (x**2).sum(), np.array([0.3, 1.0])),
        (lambda x: jnp.exp(x).sum(), np.array([-30.0, 30.0])),
        (lambda x: jnp.abs(x).sum(), np.array([1e-7, -1.0])),
        (lambda x: (x**3).sum() - 9, np.array([1.0, 2.0])),
    ],
)
def test_awkward_scales_neither_raise_an_alarm_nor_hide_a_mistake(f, x):
    gradients.assert_correct(f, x)
    skewed = jax.custom_vjp(f)
    skewed.defvjp(lambda x: (f(x), x), lambda x, g: (1.01 * g * jax.grad(f)(x),))
    assert check(skewed, x)["params"].status == "wrong"


def test_a_rule_changed_between_checks_is_seen():
    slope = [2.0]
    square = jax.custom_vjp(lambda x: (x * x).sum())
    square.defvjp(lambda x: ((x * x).sum(), x), lambda x, g: (slope[0] * x * g,))
    assert check(square, X)
    slope[0] = 3.0
    assert not check(square, X)


def test_settings_and_parameters_are_left_as_they_were():
    def spoil(x):
        x *= 2
        return x

    x = np.array([1.0, 2.0])
    gradients.assert_correct(lambda x: (x**2).sum(), x, manual=spoil)
    with pytest.raises(ZeroDivisionError):
        check(lambda x: 1 / 0, x)
    assert x.tolist() == [1, 2]
    assert (jnp.ones(1).dtype, jax.config.jax_default_matmul_precision) == (jnp.float32, None)


def test_the_assertion_shows_the_table():
    with pytest.raises(AssertionError, match=r"(?s)worst index.*params +wrong.*FAILED"):
        gradients.assert_correct(jnp.sum, X, manual=jnp.sin)


@pytest.mark.parametrize(
    ("f", "params", "message"),
    [
        (jnp.argmax, X, "must return floats"),
        (jnp.fft.fft, X, "returns complex numbers"),
        (lambda p: p["a.b"], {"a.b": 1.0, "a": {"b": 2.0}}, "same dotted path"),
        (lambda x: 1e-8 * x @ np.random.default_rng().random(2), X, "for the same parameters"),
        (jnp.sum, jnp.arange(2), "no floats"),
        (jnp.sum, X * 1j, "complex"),
        (lambda x: x @ np.random.default_rng().random(2), X, "for the same parameters"),
        (lambda x: np.asarray(x).sum(), X, "nothing to check but manual"),
    ],
)
def test_mistakes_are_named(f, params, message):
    with pytest.raises(JaxnlpError, match=message):
        check(f, params)
