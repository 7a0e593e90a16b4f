from functools import partial

import chex
import jax
import numpy as np
import optax
import pytest
from scipy.sparse import csr_array

import jaxnlp
from jaxnlp import classify, gradients
from jaxnlp.classify.training.batches import Batches
from jaxnlp.gradients.cases import CASES, random_like
from jaxnlp.models import bag, logistic, mlp
from jaxnlp.models.sparse import SparseRows
from jaxnlp.training import Table
from tests.gradients.agreement import assert_equals_autodiff


def random_batch(rng, rows, features, classes, form, several=False):
    dense = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < 0.7)
    dense[0] = 0
    labels = rng.random((rows, classes)) < 0.5 if several else rng.integers(classes, size=rows)
    matrix = csr_array(dense)
    if form == "compact":
        targets = csr_array(labels if several else np.eye(classes)[labels])
        source = Batches(matrix, targets, np.ones(rows), rows, share_penalty=True)
        return source.read(0, 0, 0, 1)[0].batch
    if form == "sparse":
        return SparseRows(matrix.data, matrix.indices, matrix.indptr), labels
    return dense, labels


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_logistic_regression_over_random_shapes(seed, float64):
    rng = np.random.default_rng(seed)
    rows, features, classes = *rng.integers(3, 20, 2).tolist(), 2 + seed % 4
    params = random_like(logistic.init, logistic.Config(features, classes), rng)
    batch = random_batch(
        rng, rows, features, classes, ["dense", "sparse", "compact"][seed % 3], seed > 3
    )
    options = {"l2": 0.3 * (seed != 1), "margin": seed % 4}
    pair = (partial(f, **options) for f in (logistic.loss, gradients.logistic.backward))
    assert_equals_autodiff(*pair, params, batch)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_bag_model_over_random_shapes(seed, float64):
    rng = np.random.default_rng(seed)
    rows, words, classes, dim = rng.integers(3, 14, 4).tolist()
    params = random_like(bag.init, bag.Config(words, classes, dim), rng)
    form = ["dense", "sparse", "compact"][seed % 3]
    batch = random_batch(rng, rows, words + 1, classes, form, several=seed == 3)
    pair = (partial(f, margin=seed) for f in (bag.loss, gradients.bag.backward))
    assert_equals_autodiff(*pair, params, batch)


@pytest.mark.slow
@pytest.mark.parametrize("depth", range(4))
@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_the_mlp_over_random_shapes_with_both_losses(activation, depth, float64):
    rng = np.random.default_rng([depth, len(activation), ord(activation[0])])
    rows, features, classes, *hidden = rng.integers(3, 14, 3 + depth).tolist()
    config = mlp.Config(features, classes, tuple(hidden), activation, dropout=0.2 * (depth % 2))
    params = random_like(mlp.init, config, rng)
    batch = random_batch(rng, rows, features, classes, ["dense", "sparse", "compact"][depth % 3])
    assert_equals_autodiff(mlp.loss, gradients.mlp.backward, params, batch)
    batch = batch[0], rng.random((len(batch[1]), classes))
    assert_equals_autodiff(
        mlp.squared_error_loss, gradients.mlp.squared_error_backward, params, batch
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "backward"),
    [
        (classify.Logistic(0.2, margin=3), partial(gradients.logistic.backward, l2=0.2, margin=3)),
        (classify.MLP((6, 5), dropout=0.3), gradients.mlp.backward),
        (classify.Bag(5, margin=3), partial(gradients.bag.backward, margin=3)),
    ],
    ids=["logistic", "mlp", "bag"],
)
def test_the_losses_that_classify_trains_with_have_these_gradients(model, backward, float64):
    rng = np.random.default_rng(0)
    start = model.init(jax.random.key(0), 9, 4)
    params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), start)
    assert_equals_autodiff(model.loss, backward, params, random_batch(rng, 17, 9, 4, "compact"))


@pytest.mark.parametrize("model", CASES)
def test_no_backward_pass_uses_autodiff(model, monkeypatch):
    from jax._src.interpreters import ad

    def forbidden(*args, **options):
        raise AssertionError("autodiff was used")

    for trace in (ad.JVPTrace, ad.LinearizeTrace):
        monkeypatch.setattr(trace, "__init__", forbidden)
    with pytest.raises(AssertionError, match="autodiff was used"):
        jax.grad(lambda x: x * x)(1.0)
    for case in CASES[model](np.random.default_rng(0)):
        grads = jax.eval_shape(case.backward, case.params, case.batch, jax.random.key(0))
        chex.assert_trees_all_equal_shapes(grads, case.params)


@pytest.mark.slow
def test_a_hundred_steps_by_hand_match_a_hundred_by_autodiff(float64):
    rng = np.random.default_rng(0)
    params = mlp.init(jax.random.key(0), mlp.Config(6, 3, (8, 5), dropout=0.1))
    data = rng.normal(size=(50, 6)), rng.integers(3, size=50)
    run = partial(jaxnlp.fit, mlp.loss, params, optax.adam(0.02), data, batch_size=16, steps=100)
    by_hand, automatic = run(gradient=gradients.mlp.backward), run()
    chex.assert_trees_all_close(by_hand.params, automatic.params, rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(by_hand.losses, automatic.losses, rtol=1e-9)
    assert by_hand.history[-1]["loss"] < 0.8 * by_hand.history[0]["loss"]


@pytest.mark.slow
def test_a_gradient_by_hand_also_serves_row_sparse_steps():
    rng = np.random.default_rng(0)
    dense, labels = random_batch(rng, 40, 30, 3, "dense")
    source = Batches(csr_array(dense), csr_array(np.eye(3)[labels]), np.ones(40), 8)
    params = logistic.init(jax.random.key(0), logistic.Config(30, 3))
    run = partial(jaxnlp.fit, logistic.loss, params, optax.adagrad(0.1), source, steps=20)
    by_hand = run(
        gradient=gradients.logistic.backward,
        tables=[Table("weight", "0.features", padding=-1, distinct=True)],
    )
    chex.assert_trees_all_close(by_hand.params, run().params, atol=1e-6)
