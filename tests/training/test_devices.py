import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp import classify
from jaxnlp.training import Examples, Table
from tests.samples import topic_texts
from tests.training import problems
from tests.training.problems import mesh_of

ADAGRAD = optax.adagrad(0.1)


@pytest.mark.slow
@pytest.mark.parametrize("microbatches", [1, 2, 8])
@pytest.mark.parametrize("devices", [3, 4])
@pytest.mark.parametrize("count", [3, 33])
def test_dense_steps_with_dropout_agree_on_any_number_of_devices(count, devices, microbatches):
    params, data = problems.regression(count)
    options = {"batch_size": 32, "epochs": 3, "microbatches": microbatches, "validation": data}
    one = jaxnlp.fit(problems.noisy, params, ADAGRAD, data, **options)
    many = jaxnlp.fit(problems.noisy, params, ADAGRAD, data, mesh=mesh_of(devices), **options)
    assert len(many.params["w"].devices()) == devices
    chex.assert_trees_all_close(many.params, one.params, atol=1e-6)
    chex.assert_trees_all_close(many.history, one.history, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("microbatches", [1, 4])
def test_sparse_steps_on_four_devices_equal_dense_steps_on_one(microbatches):
    params, data = problems.lookup_problem(count=33)
    dense = jaxnlp.fit(problems.lookup_loss, params, ADAGRAD, data, batch_size=16, epochs=2)
    sparse = jaxnlp.fit(
        problems.lookup_loss,
        params,
        ADAGRAD,
        data,
        batch_size=16,
        epochs=2,
        microbatches=microbatches,
        tables=[Table("table", "ids")],
        mesh=jax.make_mesh((2, 2), ("x", "y"), devices=jax.devices("cpu")),
    )
    chex.assert_trees_all_close(sparse.params, dense.params, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("loss", [problems.squared, problems.mean_squared])
def test_accumulating_uneven_parts_equals_one_batch(loss):
    params, data = problems.regression(33)
    whole = jaxnlp.fit(loss, params, ADAGRAD, data, batch_size=20, epochs=2)
    for mesh in (None, mesh_of(4)):
        parts = jaxnlp.fit(
            loss, params, ADAGRAD, data, batch_size=20, epochs=2, microbatches=4, mesh=mesh
        )
        chex.assert_trees_all_close(parts.params, whole.params, atol=1e-6)


def test_accuracy_on_four_devices_counts_every_example_once():
    def loss(params, batch, key):
        # Infinite on zeros, had they been used as padding.
        return params * jnp.log(batch), {"accuracy": batch < 33}

    data = np.arange(1.0, 34.0)
    result = jaxnlp.fit(loss, 1.0, ADAGRAD, data, batch_size=32, microbatches=4, mesh=mesh_of(4))
    assert result.history[0]["accuracy"] == pytest.approx(32 / 33)


@pytest.mark.slow
def test_a_line_search_differentiates_through_the_devices():
    params, data = problems.regression(32)
    arguments = problems.squared, params, optax.lbfgs(), Examples(data, 8)
    one = jaxnlp.fit(*arguments, microbatches=4, steps=3)
    four = jaxnlp.fit(*arguments, microbatches=4, steps=3, mesh=mesh_of(4))
    chex.assert_trees_all_close(four.params, one.params, atol=1e-4)


@pytest.mark.slow
def test_all_the_devices_are_used_unless_one_is_made_the_default():
    params, data = problems.regression()
    with jax.default_device(None):
        result = jaxnlp.fit(problems.squared, params, ADAGRAD, data)
    assert len(result.params["w"].devices()) == 4
    chex.assert_trees_all_close(
        result.params, jaxnlp.fit(problems.squared, params, ADAGRAD, data).params, atol=1e-6
    )


def test_bfloat16_computes_while_the_parameters_stay_float32():
    def loss(params, batch, key):
        assert (params["w"].dtype, batch["x"].dtype) == (jnp.bfloat16, jnp.float32)
        return problems.squared(params, batch | {"x": batch["x"].astype(jnp.bfloat16)}, key)

    params, data = problems.regression()
    half = jaxnlp.fit(loss, params, ADAGRAD, data, epochs=9, compute_dtype="bfloat16")
    full = jaxnlp.fit(problems.squared, params, ADAGRAD, data, epochs=9)
    assert half.params["w"].dtype == jnp.float32
    chex.assert_trees_all_close(half.params, full.params, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("devices", [3, None])
def test_classifiers_train_and_predict_alike_on_several_devices(devices):
    texts, labels = topic_texts(noise=0.3)
    expected = classify.train(texts, labels, model="mlp").predict_proba(texts)
    with jax.default_device(None):
        model = classify.train(texts, labels, model="mlp", mesh=devices and mesh_of(devices))
        found = model.predict_proba(texts * 100)
    np.testing.assert_allclose(found[-len(texts) :], expected, atol=1e-3)
    assert (
        classify.train(texts, labels, compute_dtype="bfloat16").evaluate(texts, labels).accuracy
        > 0.75
    )
