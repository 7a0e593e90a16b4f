"""Parameters that were sharded on purpose, on four simulated devices."""

import contextlib

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxnlp
from jaxnlp.training import Checkpoints, EarlyStopping, Table, TrainState, row_adagrad

pytestmark = pytest.mark.slow

ADAM = optax.adam(0.05)
RNG = np.random.default_rng(0)
PARAMS = {
    name: RNG.normal(size=shape).astype("f4")
    for name, shape in [("table", (16, 4)), ("up", (4, 8)), ("down", (8,))]
}
DATA = {"ids": RNG.integers(16, size=(22, 3)), "y": RNG.normal(size=22).astype("f4")}
LAYOUTS = {
    "data by model": ((2, 2), ("data", "model"), {"up": P(None, "model"), "down": P("model")}),
    "fully sharded": ((4,), ("fsdp",), {"table": P("fsdp"), "up": P("fsdp"), "down": P("fsdp")}),
    "replicated": ((2, 2), ("x", "y"), {}),
    "one device": ((1, 1), ("data", "model"), {"table": P("model"), "up": P(None, "model")}),
}


def loss(params, batch, key):
    hidden = jnp.tanh(params["table"][batch["ids"]].sum(1) @ params["up"])
    return (hidden @ params["down"] - batch["y"]) ** 2


def sharded(layout, axis_type=AxisType.Auto):
    shape, names, specs = LAYOUTS[layout]
    devices = jax.devices("cpu")[: np.prod(shape)]
    mesh = jax.make_mesh(shape, names, (axis_type,) * len(names), devices=devices)
    shardings = {name: NamedSharding(mesh, specs.get(name, P())) for name in PARAMS}
    return mesh, jax.device_put(PARAMS, shardings)


def fit(params, loss=loss, optimizer=ADAM, **options):
    return jaxnlp.fit(loss, params, optimizer, DATA, **{"batch_size": 8, "epochs": 2} | options)


def assert_lies_as(tree, like):
    for name, leaf in tree.items():
        assert leaf.sharding.is_equivalent_to(like[name].sharding, leaf.ndim), name


def assert_close(found, expected):
    chex.assert_trees_all_close(*jax.device_get((found, expected)), atol=2e-5)


@pytest.mark.parametrize(
    ("layout", "axis_type", "in_context", "options"),
    [
        ("data by model", AxisType.Auto, False, {}),
        ("one device", AxisType.Explicit, False, {}),
        ("data by model", AxisType.Explicit, True, {"microbatches": 2}),
        ("fully sharded", AxisType.Explicit, False, {"tables": [Table("table", "ids")]}),
        (
            "fully sharded",
            AxisType.Auto,
            True,
            {"tables": [Table("table", "ids")], "microbatches": 4},
        ),
        ("replicated", AxisType.Explicit, True, {}),
    ],
)
def test_parameters_and_optimizer_keep_their_sharding(layout, axis_type, in_context, options):
    options = options | {"validation": DATA, "callbacks": [EarlyStopping(9)], "norms": True}
    expected = fit(PARAMS, **options)
    mesh, params = sharded(layout, axis_type)
    with jax.set_mesh(mesh) if in_context else contextlib.nullcontext():
        result = fit(params, **options)
    assert_close((result.params, result.history), (expected.params, expected.history))
    for tree in (result.params, result.state.params, result.state.opt_state[0].nu):
        assert_lies_as(tree, params)


def test_a_loss_may_name_explicit_axes():
    def explicit(params, batch, key):
        rows = (
            params["table"]
            .at[batch["ids"]]
            .get(out_sharding=P(jax.typeof(batch["y"]).sharding.spec[0]))
        )
        hidden = jnp.tanh(rows.sum(1) @ params["up"])
        outputs = jnp.dot(hidden, params["down"], out_sharding=jax.typeof(batch["y"]).sharding)
        return (jax.sharding.reshard(outputs - batch["y"], P())) ** 2

    mesh, params = sharded("data by model", AxisType.Explicit)
    with jax.set_mesh(mesh):
        result = fit(params, explicit)
    assert_close(result.params, fit(PARAMS).params)


def test_a_state_for_each_row_is_sharded_as_the_rows_are():
    _, params = sharded("fully sharded")
    squares = TrainState.create(params, row_adagrad(0.1)).opt_state[0].squares
    assert squares["table"].sharding.spec == P("fsdp")


def test_a_run_resumes_on_another_mesh_and_orbax_alone_reads_its_state(tmp_path):
    first = fit(sharded("fully sharded")[1], steps=2, callbacks=[Checkpoints(tmp_path)])
    read = ocp.PyTreeCheckpointer().restore(tmp_path / "step_2" / "state")
    assert_close(read["params"], first.params)
    assert_close(read["opt_state"][0]["mu"], first.state.opt_state[0].mu)

    _, params = sharded("data by model", AxisType.Explicit)
    resumed = fit(params, callbacks=[Checkpoints(tmp_path, resume=True)])
    assert_lies_as(resumed.params, params)
    assert_close(resumed.params, fit(PARAMS).params)
