import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import jaxnlp
from jaxnlp.classify.training.batches import Batches
from jaxnlp.errors import JaxnlpError, NonFiniteError
from jaxnlp.models import logistic, mlp
from jaxnlp.models.sparse import SparseRows
from jaxnlp.training import Examples

KEY = jax.random.key(0)


def sparse_problem(seed=0, rows=9, features=7):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(rows, features)) * (rng.random((rows, features)) < 0.4)
    dense[2] = 0
    return dense.astype(np.float32), rng.permutation(rows) % 3


def as_sparse(dense):
    matrix = csr_array(dense)
    return SparseRows(matrix.data, matrix.indices, matrix.indptr)


def random_params(module):
    config = logistic.Config(7, 3) if module is logistic else mlp.Config(7, 3, (5, 4), "tanh")
    rng = np.random.default_rng(1)
    return jax.tree.map(lambda p: jnp.asarray(rng.normal(size=p.shape)), module.init(KEY, config))


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_reaches_scikit_learns_optimum(classes, float64):
    rng = np.random.default_rng(classes)
    x, weights = rng.normal(size=(80, 5)), rng.uniform(0.5, 2, 80)
    y = (x[:, :classes] + rng.normal(size=(80, classes))).argmax(1)
    reference = LogisticRegression(C=1 / (0.01 * weights.sum()), tol=1e-10).fit(x, y, weights)
    result = jaxnlp.fit(
        lambda params, batch, key: logistic.loss(params, batch, key, l2=0.01),
        logistic.init(KEY, logistic.Config(5, classes)),
        optax.lbfgs(),
        Examples((x, y), 80, weights=weights),
        steps=40,
    )
    found = jax.nn.softmax(logistic.apply(result.params, x))
    np.testing.assert_allclose(found, reference.predict_proba(x), atol=1e-6)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("activation", mlp.ACTIVATIONS)
def test_the_mlp_computes_what_scikit_learns_does(activation):
    x, y = sparse_problem()
    name = {"sigmoid": "logistic"}.get(activation, activation)
    reference = MLPClassifier((5, 4), name, max_iter=3, random_state=0).fit(x, y)
    layers = tuple(map(logistic.Linear, reference.coefs_, reference.intercepts_))
    found = jax.nn.softmax(mlp.apply(mlp.MLP(layers, activation), as_sparse(x)))
    np.testing.assert_allclose(found, reference.predict_proba(x), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("module", [logistic, mlp])
def test_sparse_inputs_work_under_every_transformation(module):
    (dense, labels), params = sparse_problem(), random_params(module)

    def results(inputs):
        def total(params):
            return module.loss(params, (inputs, labels)).sum()

        twice = jax.tree.map(lambda p: jnp.stack([p, 2 * p]), params)
        tangent = jax.jvp(total, (params,), (params,))
        return jax.grad(total)(params), tangent, jax.hessian(total)(params), jax.vmap(total)(twice)

    found, expected = jax.jit(results)(as_sparse(dense)), jax.jit(results)(dense)
    chex.assert_trees_all_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("module", [logistic, mlp])
@pytest.mark.parametrize("seed", range(3))
def test_training_batches_give_the_dense_loss_and_every_true_gradient(module, seed):
    (dense, labels), params = sparse_problem(seed), random_params(module)
    source = Batches(csr_array(dense), csr_array(np.eye(3)[labels]), np.ones(9, "f4"), 9)
    compact, sparse = source.read(0, 0, 0, 1)[0].batch[0], as_sparse(dense)

    def gradients(inputs_of, values):
        def total(params, values):
            return module.loss(params, (inputs_of(values), labels)).sum()

        return jax.jit(jax.value_and_grad(total, (0, 1)))(params, values)

    loss, (d_params, d_dense) = gradients(lambda values: values, dense)
    for inputs_of, values in [
        (lambda values: sparse.replace(values=values), sparse.values),
        (lambda v: compact.replace(rows=compact.rows.replace(values=v)), compact.rows.values),
    ]:
        found, (d_found, d_values) = gradients(inputs_of, values)
        chex.assert_trees_all_close((found, d_found), (loss, d_params), atol=1e-5, rtol=1e-5)
        padded = np.pad(np.asarray(d_dense)[dense != 0], (0, len(values) - len(sparse.values)))
        np.testing.assert_allclose(d_values, padded, atol=1e-5)


@pytest.mark.slow
def test_dropout_needs_a_key_and_keeps_the_mean():
    params = mlp.init(KEY, mlp.Config(3, 2, (50,), dropout=0.5))
    x = jnp.ones((4000, 3))
    plain, dropped = mlp.apply(params, x), mlp.apply(params, x, KEY)
    assert plain.std(0).max() < 1e-4 < 0.1 < dropped.std(0).min()
    np.testing.assert_allclose(dropped.mean(0), plain[0], atol=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("module", [logistic, mlp])
@pytest.mark.parametrize("label", [3, -1])
def test_a_label_out_of_range_is_never_trained_on(module, label):
    (x, y), params = sparse_problem(), random_params(module)
    y[4] = label
    with pytest.raises(JaxnlpError, match=f"the label {label} is outside the range 0 to 2"):
        jaxnlp.fit(module.loss, params, optax.sgd(0.1), (x, y))
    with pytest.raises(NonFiniteError, match="out of range"):
        jaxnlp.fit(lambda *args: module.loss(*args), params, optax.sgd(0.1), (x, y))


def test_a_feature_id_past_the_table_is_never_clamped():
    params = random_params(logistic)
    inputs = SparseRows(np.ones(2, "f4"), np.array([0, 7]), np.array([0, 1, 2]))
    with pytest.raises(JaxnlpError, match="the feature id 7"):
        logistic.apply(params, inputs)
    assert np.isnan(jax.jit(logistic.apply)(params, inputs)).all(1).tolist() == [False, True]


@pytest.mark.parametrize("module", [logistic, mlp])
def test_a_model_casts_its_inputs_to_its_own_precision_and_sums_in_float32(module):
    (x, y), params = sparse_problem(), random_params(module)
    narrow = jax.tree.map(lambda p: jnp.asarray(p, jnp.bfloat16), params)
    for inputs in (x, as_sparse(x)):
        assert jax.eval_shape(module.apply, narrow, inputs).dtype == jnp.bfloat16
        assert jax.eval_shape(module.loss, narrow, (inputs, y)).dtype == jnp.float32
