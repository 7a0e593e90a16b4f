import chex
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp.errors import JaxnlpError
from jaxnlp.training import Examples, Table, row_adagrad
from tests.training.problems import lookup_loss, lookup_problem

TABLE = Table("table", "ids")
OPTIMIZERS = {
    "sgd": optax.sgd(optax.linear_schedule(0.1, 0.01, 20)),
    "adagrad": optax.adagrad(0.1),
    "row adagrad": row_adagrad(0.1),
    "clipped": optax.chain(optax.clip_by_global_norm(0.5), optax.sgd(0.1)),
}


@pytest.mark.parametrize("microbatches", [1, 3])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_sparse_steps_equal_dense_steps_with_repeated_ids(name, microbatches):
    # The table is as long as a step has ids, and as wide as the head is long: shapes tell nothing.
    params, data = lookup_problem(rows=24)
    options = {"batch_size": 6, "epochs": 3, "microbatches": microbatches}
    dense = jaxnlp.fit(lookup_loss, params, OPTIMIZERS[name], data, **options)
    sparse = jaxnlp.fit(lookup_loss, params, OPTIMIZERS[name], data, tables=[TABLE], **options)
    chex.assert_trees_all_close(sparse.params, dense.params, atol=2e-5)
    chex.assert_trees_all_close(sparse.state.opt_state, dense.state.opt_state, rtol=1e-4)
    assert not np.allclose(sparse.params["table"], params["table"])


def test_tables_have_their_own_ids_and_padding_updates_no_row():
    rng = np.random.default_rng(1)
    params = {"users": rng.normal(size=(5, 2)), "items": {"vectors": rng.normal(size=(9, 2))}}
    params["items"]["bias"] = np.zeros(9)
    data = {"user": rng.integers(5, size=20), "items": rng.integers(-1, 8, size=(20, 3))}
    data["real"] = data["items"] >= 0

    def loss(params, batch, key):
        items, user = params["items"], params["users"][batch["user"]]
        scores = (items["vectors"][batch["items"]] * user[:, None]).sum(-1)
        return ((scores + items["bias"][batch["items"]] - 1) ** 2 * batch["real"]).sum(-1)

    tables = [Table("users", "user")]
    tables += [Table(f"items.{name}", "items", padding=-1) for name in ("vectors", "bias")]
    dense = jaxnlp.fit(loss, params, optax.adagrad(0.1), data, batch_size=8)
    sparse = jaxnlp.fit(loss, params, optax.adagrad(0.1), data, batch_size=8, tables=tables)
    chex.assert_trees_all_close(sparse.params, dense.params, atol=1e-6)

    decayed = jaxnlp.fit(loss, params, optax.adamw(0.1, weight_decay=1), data, tables=tables)
    unnamed = np.float32(params["items"]["vectors"][-1])
    np.testing.assert_array_equal(decayed.params["items"]["vectors"][-1], unnamed)


@pytest.mark.parametrize("microbatches", [1, 2])
def test_distinct_ids_are_still_merged_across_microbatches(microbatches):
    def loss(params, batch, key):
        return lookup_loss(params, batch, key, pool=lambda rows: rows)

    params, _ = lookup_problem()
    data = {"ids": np.array([0, 1, 2, 3, 3, 2, 1, 5]), "y": np.ones(8, "f4")}
    arguments = loss, params, optax.adagrad(0.1), Examples(data, 4, shuffle=False)
    dense = jaxnlp.fit(*arguments, microbatches=microbatches)
    table = Table("table", "ids", distinct=True)
    sparse = jaxnlp.fit(*arguments, microbatches=microbatches, tables=[table])
    chex.assert_trees_all_close(sparse.params, dense.params, atol=1e-6)


@pytest.mark.parametrize("bad_id", [12, -1])
def test_an_id_outside_the_table_is_refused(bad_id):
    params, data = lookup_problem(rows=12)
    data["ids"][7, 2] = bad_id
    with pytest.raises(JaxnlpError, match=f"the id {bad_id}, but .* rows 0 to 11"):
        jaxnlp.fit(lookup_loss, params, optax.sgd(0.1), data, tables=[TABLE])


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.lbfgs(),
        optax.sm3(0.1),
        optax.adafactor(0.1, min_dim_size_to_factor=2),
        optax.MultiSteps(optax.sgd(0.1), 2).gradient_transformation(),
    ],
)
def test_an_optimizer_that_cannot_work_row_by_row_is_refused(optimizer):
    params, data = lookup_problem()
    with pytest.raises(JaxnlpError, match=r"cannot be sliced|holds updates back"):
        jaxnlp.fit(lookup_loss, params, optimizer, data, tables=[TABLE])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([Table("tabel", "ids")], "'tabel' is not in the parameters"),
        ([Table("table", "id")], "'id' is not in the batch"),
        ([Table("table", "y")], "must be integers"),
        ([TABLE, TABLE], "declared twice"),
    ],
)
def test_a_wrong_declaration_is_named(tables, message):
    params, data = lookup_problem()
    with pytest.raises(JaxnlpError, match=message):
        jaxnlp.fit(lookup_loss, params, optax.sgd(0.1), data, tables=tables)


def test_the_parameters_may_be_a_bare_table():
    def loss(table, ids, key):
        return table[ids] ** 2

    ids = np.array([1, 1, 2])
    result = jaxnlp.fit(loss, jnp.ones(4), optax.sgd(0.3), ids, tables=[Table("", "")])
    np.testing.assert_allclose(result.params, [1, 0.6, 0.8, 1], rtol=1e-6)
