from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.benchmarks.planted_layers import Setting, crf, with_custom_rule
from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients import assert_correct, check

X = jnp.array([0.5, -1.0, 2.0, 1.5])
MASKS = [-np.inf, -1e30, float(np.finfo(np.float32).min)]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("live", [[0.0, 1.0, 2.0], [0.0, 0.0]])
def test_a_mask_does_not_excuse_the_other_entries(mask, live):
    z = jnp.array([*live, mask, mask, mask, mask])
    assert_correct(jax.nn.logsumexp, z, manual=jax.nn.softmax)
    row = check(jax.nn.logsumexp, z, manual=lambda z: -100 * jax.nn.softmax(z))["params"]
    assert (row.status, row.culprit) == ("wrong", "manual")
    assert row.values["finite differences"] == pytest.approx(jax.nn.softmax(z)[row.index])
    assert "factor of -100" in row.hint


@pytest.mark.parametrize("mask", MASKS)
def test_a_doubled_gradient_fails_in_a_crf_with_forbidden_transitions(mask):
    setting = Setting(1, crf, mask, xp=np)
    assert_correct(setting.f, setting.params(), manual=setting.backward)
    doubled = partial(setting.backward, mutation="doubled")
    assert "factor of 2" in check(setting.f, setting.params(), manual=doubled)["scores"].hint


@pytest.mark.parametrize("huge", [1e4, 1e8, 1e30])
def test_a_huge_derivative_does_not_excuse_the_others(huge):
    x, slopes = np.array([1.0, 2.0, huge]), np.array([2.04, 2, 2])
    assert_correct(lambda x: (x**2).sum(), x, manual=lambda x: 2 * x)
    row = check(lambda x: (x**2).sum(), x, manual=lambda x: slopes * x)["params"]
    assert (row.status, row.index) == ("wrong", (0,))
    assert not check(lambda x: (np.asarray(x) ** 2).sum(), x, manual=lambda x: slopes * x).ok


@pytest.mark.slow
def test_one_wrong_entry_is_found_among_many_masks():
    z = np.where(np.tri(40), np.random.default_rng(0).normal(size=(40, 40)), -1e30)

    def f(z):
        return jax.nn.logsumexp(z, axis=1).sum()

    assert_correct(f, z)
    skewed = with_custom_rule(f, lambda z, d_y: (d_y * jax.nn.softmax(z)).at[31, 7].mul(1.5))
    assert check(skewed, z)["params"].index == (31, 7)


@pytest.mark.parametrize(
    "misuse", [jnp.ones_like, jnp.abs, jnp.square, lambda d: d.clip(-0.01, 0.01)]
)
@pytest.mark.parametrize("reduce", [jnp.sum, jnp.asarray])
def test_a_rule_that_ignores_its_cotangent_fails_and_is_named(misuse, reduce):
    def f(x):
        return reduce(x**2)

    assert_correct(with_custom_rule(f, lambda x, d_y: 2 * x * d_y), X)
    row = check(with_custom_rule(f, lambda x, d_y: 2 * x * misuse(d_y)), X)["params"]
    assert (row.status, row.culprit) == ("wrong", "autodiff")
    assert "ignores its cotangent" in row.hint


@pytest.mark.parametrize(("dtype", "offset"), [("bfloat16", 0), ("float64", 1e15)])
def test_a_rule_does_not_vouch_for_a_manual_gradient_that_shares_its_mistake(dtype, offset):
    def f(x):
        return offset + jnp.tanh(x.astype(dtype)).astype(x.dtype).sum()

    def backward(x, d_y=1.0):
        return 1.02 * d_y / jnp.cosh(x) ** 2

    assert check(with_custom_rule(f, backward), X, manual=backward)["params"].status == "untested"


def test_a_misordered_cotangent_fails_though_its_sum_is_right():
    def pull_back(x, d_y):
        return 2 * x * d_y  # as if the result were not reversed

    def f(x):
        return (x**2)[::-1]

    assert_correct(lambda x: with_custom_rule(f, pull_back)(x).sum(), X)
    assert check(with_custom_rule(f, pull_back), X)["params"].status == "wrong"
    assert check(f, X, manual=pull_back)["params"].culprit == "manual"
    assert_correct(f, X, manual=lambda x, d_y: pull_back(x, d_y[::-1]))


@pytest.mark.parametrize("small", [1, 1e-8])
def test_a_pytree_result_gets_a_cotangent_of_its_form_after_the_arguments(small):
    def f(x, k):
        return {"wave": 1e8 * jnp.sin(k * x), "more": (small * x.sum(), jnp.argmax(x), None)}

    def manual(x, k, d_y, factor=1):
        return 1e8 * k * jnp.cos(k * x) * d_y["wave"] + factor * small * d_y["more"][0]

    assert_correct(f, X, 3, manual=manual)
    assert_correct(f, X, 3, manual=lambda x, k, d_y: jax.vjp(partial(f, k=k), x)[1](d_y)[0])
    assert check(f, X, 3, manual=partial(manual, factor=1.01))["params"].status == "wrong"


@pytest.mark.parametrize("mask", MASKS)
def test_masked_outputs_leave_the_others_testable(mask):
    def f(z):
        return jax.nn.log_softmax(z + np.array([0, 0, mask, 0]))

    assert_correct(f, X)
    assert check(with_custom_rule(f, lambda z, d_y: d_y), X)["params"].status == "wrong"


def test_a_backward_pass_must_block_the_cotangent_of_a_constant_output():
    kept = np.array([True, True, False, True])

    def f(x):
        return jnp.where(kept, 2 * x, -1e30)

    assert_correct(f, X, manual=lambda x, d_y: 2 * d_y * kept)
    assert check(f, X, manual=lambda x, d_y: 2 * d_y)["params"].index == (2,)


def test_a_nan_among_the_outputs_is_no_pass():
    assert check(jnp.sqrt, X)["params"].status == "not finite"


def test_a_manual_gradient_with_no_place_for_the_cotangent_is_refused():
    with pytest.raises(JaxnlpError, match=r"manual\(params, \*args, cotangent\)"):
        check(jnp.sin, X, manual=jnp.cos)
