import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp.errors import JaxnlpError
from jaxnlp.models import embedding
from jaxnlp.training import Examples, Table, TrainState, make_step, row_adagrad
from tests.training.problems import lookup_loss, lookup_problem

TABLE = Table("table", "ids")
SGD = optax.sgd(0.1)
OPTIMIZERS = {
    "sgd": optax.sgd(optax.linear_schedule(0.1, 0.01, 20)),
    "adagrad": optax.adagrad(0.1),
    "row adagrad": row_adagrad(0.1),
    "clipped": optax.chain(optax.clip_by_global_norm(0.5), optax.sgd(0.1)),
}


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


def masked_mean(lookup, is_real):
    def loss(table, ids, key):
        real = is_real(table, ids)[..., None]
        return ((jnp.where(real, lookup(table, ids), 0).sum(1) / real.sum(1) - 1) ** 2).sum(-1)

    return loss


def brackets(table, ids):
    return table[ids]


def take(table, ids):
    return jnp.take(table, ids, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("padding", "loss"),
    [
        (-1, masked_mean(brackets, lambda table, ids: ids != -1)),
        (-100, masked_mean(take, lambda table, ids: ids >= 0)),
        (0, masked_mean(take, lambda table, ids: ids > 0)),
        (499, masked_mean(brackets, lambda table, ids: ids != 499)),
        (250, masked_mean(lambda table, ids: take(table, ids) + 0, lambda table, ids: ids != 250)),
        (500, masked_mean(brackets, lambda table, ids: ids < len(table))),
        (499, lambda table, ids, key: embedding.mean(embedding.Embedding(table), ids).sum(1) ** 2),
        (499, lambda table, ids, key: (take(table, ids).sum(2) * (ids != 499)).sum(1) ** 2),
    ],
)
def test_masking_the_padding_by_its_id_equals_the_dense_step(padding, loss):
    rng = np.random.default_rng(0)
    table, ids = rng.normal(size=(500, 2)), rng.integers(1, 30, (8, 3))
    ids[::2, 1:] = padding
    dense = jaxnlp.fit(loss, table, SGD, ids, batch_size=4)
    sparse = jaxnlp.fit(loss, table, SGD, ids, batch_size=4, tables=[Table("", "", padding)])
    np.testing.assert_allclose(sparse.losses, dense.losses, rtol=1e-5)
    np.testing.assert_allclose(sparse.params, dense.params, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss",
    [
        lambda table, ids, key: (table[ids].sum(-1) * jnp.linspace(1, 2, 500)[ids]).sum(1),
        lambda table, ids, key: (table[ids].sum(-1) * (ids != 0)).sum(1),
        lambda table, ids, key: table[ids].sum((1, 2)) + (table**2).sum(),
        lambda table, ids, key: jax.nn.logsumexp(table[ids].sum(1) @ table.T, -1),
        lambda table, ids, key: embedding.mean(embedding.Embedding(table), ids).sum(1),
    ],
    ids=["weights by id", "undeclared padding", "a penalty", "tied outputs", "unknown words"],
)
def test_any_other_use_of_the_ids_or_the_table_is_refused(loss):
    table, ids, tables = np.zeros((500, 2)), np.ones((4, 3), int), [Table("", "")]
    with pytest.raises(JaxnlpError, match=r"must read a table only as table.ids."):
        jaxnlp.fit(loss, table, SGD, ids, tables=tables)
    with pytest.raises(JaxnlpError, match=r"must read a table only as table.ids."):
        make_step(loss, SGD, tables=tables)(TrainState.create(table, SGD), ids)


@pytest.mark.parametrize("verify", [False, True])
def test_the_examples_that_pad_a_batch_lose_no_distinct_row_its_update(verify):
    table = Table("", "", distinct=True, verify=verify)
    result = jaxnlp.fit(
        lambda table, ids, key: table[ids],
        np.zeros(6),
        SGD,
        np.arange(6),
        batch_size=4,
        tables=[table],
    )
    np.testing.assert_allclose(np.sort(result.params), [-0.05] * 2 + [-0.025] * 4)


@pytest.mark.parametrize("rows", [50, 10_000_000])
def test_a_step_has_no_scatter_whose_order_matters_and_no_work_for_every_row(rows):
    state = jax.eval_shape(lambda: TrainState.create(jnp.zeros((rows, 2)), SGD))
    tables = [Table("", "", verify=False)]
    step = make_step(lambda table, ids, key: table[ids].sum(1), SGD, tables=tables)
    program = str(jax.make_jaxpr(step)(state, np.zeros(16, np.int32)))
    # The one scatter that overwrites without a promise of unique indices writes the rows back.
    overwrites = re.findall(
        r"(\w+)\[[\d,]*\] = scatter\[[^=]*.*?unique_indices=(\w+)", program, re.S
    )
    assert [dtype for dtype, is_unique in overwrites if is_unique == "False"] == ["f32"]
    assert (f"i32[{rows + 1}]" in program) == (rows == 50)
