"""The forms that a loss may take, and what the loop does with each."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp.errors import JaxnlpError, JaxnlpWarning, NonFiniteError
from jaxnlp.models import embedding
from jaxnlp.training import Examples, Weighted, evaluate, freeze
from tests.training.problems import mean_squared, mesh_of, noisy, regression, squared

SGD = optax.sgd(0.1)
RNG = np.random.default_rng(0)
TOKENS = {"y": RNG.normal(size=(16, 6)), "mask": np.arange(6) < RNG.integers(1, 7, (16, 1))}


def token_errors(params, batch):
    return (params - batch["y"]) ** 2


def by_token(params, batch, key):
    metrics = {"positive": Weighted(batch["y"] > 0, batch["mask"]), "first": batch["y"][:, 0]}
    return Weighted(token_errors(params, batch), batch["mask"]), metrics


def token_mean(params, batch, key):
    return (token_errors(params, batch) * batch["mask"]).sum() / batch["mask"].sum()


@pytest.mark.parametrize("microbatches", [1, 4])
def test_a_mean_over_tokens_is_the_same_for_any_split(microbatches):
    result = jaxnlp.fit(by_token, 1.0, SGD, TOKENS, batch_size=16, microbatches=microbatches)
    real = TOKENS["y"][TOKENS["mask"]]
    assert result.params == pytest.approx(1 - 0.2 * np.mean(1 - real))
    expected = {"loss": np.mean((1 - real) ** 2), "positive": np.mean(real > 0)}
    expected["first"] = TOKENS["y"][:, 0].mean()
    assert result.history[0] == pytest.approx({"step": 1, "epoch": 1, **expected}, rel=1e-5)
    assert evaluate(by_token, 1.0, TOKENS, batch_size=5) == pytest.approx(expected, rel=1e-5)


def contrastive(params, batch, key):
    scores = params * batch["y"] @ batch["y"].T
    return jax.nn.logsumexp(scores, 1) - jnp.diag(scores)


@pytest.mark.parametrize(
    "loss", [token_mean, contrastive, lambda params, batch, key: token_errors(params, batch).sum()]
)
def test_a_loss_that_microbatches_would_change_is_refused_with_advice_that_works(loss):
    with pytest.raises(JaxnlpError, match="microbatches would change the loss"):
        jaxnlp.fit(loss, 0.0, SGD, TOKENS, batch_size=16, microbatches=4)
    assert jaxnlp.fit(loss, 0.0, SGD, Examples(TOKENS, 4), microbatches=4).params != 0


@pytest.mark.slow
def test_a_scalar_mean_with_dropout_may_be_split():
    params, data = regression(32)
    scalar = jaxnlp.fit(lambda *args: noisy(*args).mean(), params, SGD, data, microbatches=4)
    each = jaxnlp.fit(noisy, params, SGD, data, microbatches=4)
    chex.assert_trees_all_close(scalar.params, each.params, atol=1e-6)


@pytest.mark.slow
def test_a_loss_that_compares_examples_sees_no_padding():
    result = jaxnlp.fit(contrastive, 0.1, optax.sgd(0), Examples(TOKENS, 10, shuffle=False))
    assert result.losses[1] == pytest.approx(contrastive(0.1, {"y": TOKENS["y"][10:]}, None).mean())


def test_a_scalar_loss_cannot_ignore_the_examples_weights():
    params, data = regression(8)
    with pytest.raises(JaxnlpError, match="a scalar loss cannot apply"):
        jaxnlp.fit(mean_squared, params, SGD, Examples(data, 4, weights=np.arange(1, 9)))


def test_a_value_for_each_token_needs_its_weights():
    with pytest.raises(JaxnlpError, match=r"shape \(16, 6\).*Weighted\(values, mask\)"):
        jaxnlp.fit(lambda params, batch, key: token_errors(params, batch), 0.0, SGD, TOKENS)


@pytest.mark.parametrize("devices", [None, 4])
def test_the_models_state_passes_through_the_microbatches_in_turn(devices):
    def loss(params, batch, key, state):
        count, largest, rng = state
        new = count + len(batch), jnp.maximum(largest, batch.max()), jax.random.split(rng)[0]
        return params * batch, {}, new

    start, mesh = (0, 0.0, jax.random.key(1)), devices and mesh_of(devices)
    result = jaxnlp.fit(
        loss, 0.0, SGD, np.arange(96.0), microbatches=4, model_state=start, mesh=mesh
    )
    rng = start[2]
    for _ in range(12):
        rng = jax.random.split(rng)[0]
    assert result.model_state[:2] == (96, 95)
    np.testing.assert_array_equal(*map(jax.random.key_data, (result.model_state[2], rng)))


def test_a_lower_precision_rounds_no_data():
    def loss(params, batch, key):
        return (2000 + params.astype(jnp.float32) - batch) ** 2

    result = jaxnlp.fit(loss, 0.0, SGD, np.full(4, 2019.0), epochs=60, compute_dtype="bfloat16")
    assert result.params == pytest.approx(19, abs=0.1)


@pytest.mark.parametrize("microbatches", [1, 2])
def test_float16_gradients_of_a_large_batch_do_not_overflow(microbatches):
    def loss(params, batch, key):
        return params * batch.astype(params.dtype)

    options = {"batch_size": 4096, "microbatches": microbatches, "compute_dtype": "float16"}
    result = jaxnlp.fit(loss, 0.0, SGD, np.full(4096, 64.0), **options)
    assert result.params == pytest.approx(-6.4, rel=0.02)


def test_an_optimizer_that_skips_bad_steps_may_do_so():
    params, data = regression(12)
    optimizer = optax.apply_if_finite(SGD, 3)
    good = {name: np.delete(array, [4, 5, 6, 7], 0) for name, array in data.items()}
    expected = jaxnlp.fit(squared, params, SGD, Examples(good, 4, shuffle=False))
    data["y"][5] = np.nan
    with pytest.warns(JaxnlpWarning, match="1 of the steps, first in step 2"):
        result = jaxnlp.fit(squared, params, optimizer, Examples(data, 4, shuffle=False))
    chex.assert_trees_all_close(result.params, expected.params)
    assert result.history[0]["loss"] == pytest.approx(expected.history[0]["loss"])
    assert np.isnan(evaluate(squared, params, data, batch_size=4)["loss"])


def test_a_frozen_mask_of_minus_infinity_is_no_fault():
    def loss(params, batch, key):
        return -jax.nn.log_softmax(params["logits"] + params["mask"])[batch]

    params = {"logits": np.zeros(3), "mask": np.array([0, 0, -np.inf])}
    result = jaxnlp.fit(loss, params, freeze(SGD, "mask"), np.zeros(2, int))
    np.testing.assert_allclose(result.params["logits"], [0.05, -0.05, 0])


def test_opaque_sam_gets_its_second_gradient():
    ascent = optax.chain(optax.contrib.normalize(), optax.sgd(0.5))
    sam = optax.contrib.sam(SGD, ascent, opaque_mode=True)
    result = jaxnlp.fit(lambda params, batch, key: params**2 + batch, 1.0, sam, np.zeros(1))
    assert result.params == pytest.approx(1 - 0.1 * 2 * 1.5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("optimizer", "name"),
    [(optax.lookahead(SGD, 2, 0.5), "lookahead"), (optax.contrib.dpsgd(0.1, 1, 1, 0), "dpsgd")],
)
def test_an_optimizer_that_cannot_work_is_refused_by_name(optimizer, name):
    params, data = regression()
    with pytest.raises(JaxnlpError, match=name):
        jaxnlp.fit(squared, params, optimizer, data)


def test_a_nan_loss_names_an_id_out_of_range_as_a_cause():
    params = embedding.init(jax.random.key(0), embedding.Config(4, 2))
    with pytest.raises(NonFiniteError, match="an id or label that is out of range"):
        jaxnlp.fit(lambda p, ids, key: embedding.apply(p, ids).sum(1), params, SGD, np.array([9]))
