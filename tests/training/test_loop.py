import dataclasses

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp.errors import JaxnlpError, NonFiniteError
from jaxnlp.training import Callback, Examples, Microbatches, TrainState, evaluate, make_step
from tests.training.problems import mean_squared, noisy, regression, squared

SGD = optax.sgd(0.1)


def least_squares(data, weights=1.0):
    root = np.sqrt(weights) * np.ones(len(data["y"]))
    design = np.c_[data["x"], np.ones(len(root))]
    return np.linalg.lstsq(design * root[:, None], data["y"] * root)[0]


def flat(params):
    return np.r_[params["w"], params["b"]]


@pytest.mark.slow
@pytest.mark.parametrize("loss", [squared, mean_squared])
def test_steps_equal_a_plain_loop_with_a_true_partial_batch(loss):
    params, data = regression(33)
    optimizer = optax.adam(0.05)
    result = jaxnlp.fit(loss, params, optimizer, Examples(data, 10, shuffle=False), epochs=2)

    opt_state, losses = optimizer.init(params), []
    for start in [0, 10, 20, 30] * 2:
        batch = {name: array[start : start + 10] for name, array in data.items()}
        value, grads = jax.value_and_grad(mean_squared)(params, batch, None)
        updates, opt_state = optimizer.update(grads, opt_state)
        params = optax.apply_updates(params, updates)
        losses.append(value)
    chex.assert_trees_all_close(result.params, params, atol=1e-6)
    np.testing.assert_allclose(result.losses, losses, rtol=1e-5)
    assert [(r["step"], r["epoch"]) for r in result.history] == [(4, 1), (8, 2)]
    first_epoch = np.average(losses[:4], weights=[10, 10, 10, 3])
    assert result.history[0]["loss"] == pytest.approx(first_epoch, rel=1e-5)


@pytest.mark.slow
def test_line_search_optimizers_reach_the_weighted_closed_form():
    params, data = regression(40)
    weights = np.random.default_rng(0).integers(0, 4, 40)
    source = Examples(data, 8, weights=weights)
    result = jaxnlp.fit(squared, params, optax.lbfgs(), source, microbatches=5, steps=15)
    np.testing.assert_allclose(flat(result.params), least_squares(data, weights), atol=1e-3)


@pytest.mark.slow
def test_a_sum_reduction_descends_the_sum():
    params, data = regression(7)
    grads = jax.grad(lambda p: squared(p, data, None).sum())(params)
    for loss in (squared, lambda *args: squared(*args).sum()):
        result = jaxnlp.fit(loss, params, SGD, data, batch_size=8, microbatches=2, reduction="sum")
        np.testing.assert_allclose(flat(result.params), -0.1 * flat(grads), rtol=1e-5)
        assert result.losses[0] == pytest.approx(np.mean(data["y"] ** 2), rel=1e-5)


def test_every_epoch_sees_each_example_once_in_a_seeded_order():
    source = Examples(np.arange(10), 4)

    def order(seed, epoch):
        read = source.read(seed, epoch, 0, len(source))
        return list(read.batch[read.weights > 0])

    assert sorted(order(0, 0)) == list(range(10))
    assert order(0, 0) == order(0, 0)
    assert len({tuple(order(*pair)) for pair in [(0, 0), (0, 1), (1, 0)]}) == 3


@pytest.mark.slow
def test_the_key_decides_the_run_whatever_its_form():
    params, data = regression()
    runs = [
        flat(jaxnlp.fit(noisy, params, SGD, data, batch_size=8, key=key).params)
        for key in (1, jax.random.key(1), jax.random.PRNGKey(1), 2)
    ]
    np.testing.assert_array_equal(runs[0], runs[1])
    np.testing.assert_array_equal(runs[0], runs[2])
    assert not np.array_equal(runs[0], runs[3])


def test_each_step_and_microbatch_has_its_own_key():
    def draw(params, batch, key):
        value = jax.random.uniform(key)
        return 0 * params + value, {"square": value**2}

    result = jaxnlp.fit(draw, 1.0, SGD, np.zeros(4), batch_size=4, microbatches=2, epochs=5)
    assert len(set(result.losses)) == 5
    assert all(r["square"] > r["loss"] ** 2 + 1e-7 for r in result.history)


class StopAt(Callback):
    def __init__(self, step):
        self.every = step

    def on_pause(self, state, record):
        return True


@pytest.mark.slow
@pytest.mark.parametrize("steps_per_dispatch", [None, 1, 16])
def test_a_run_stopped_inside_a_dispatch_continues_bit_for_bit(steps_per_dispatch):
    params, data = regression(33)
    optimizer = optax.adamw(optax.cosine_decay_schedule(0.1, 20))
    options = {"batch_size": 6, "steps": 20, "steps_per_dispatch": steps_per_dispatch}
    straight = jaxnlp.fit(noisy, params, optimizer, data, key=3, **options)
    stopped = jaxnlp.fit(noisy, params, optimizer, data, key=3, callbacks=[StopAt(7)], **options)
    assert stopped.state.step == 7
    resumed = jaxnlp.fit(noisy, stopped.state, optimizer, data, **options)
    chex.assert_trees_all_equal(resumed.state, straight.state)
    np.testing.assert_array_equal(np.r_[stopped.losses, resumed.losses], straight.losses)

    again = jaxnlp.fit(noisy, resumed.state, optimizer, data, **options)
    chex.assert_trees_all_equal(again.state, resumed.state)
    assert again.history == []


def test_the_callers_parameters_stay_usable_even_when_leaves_are_shared():
    shared = jnp.ones(3)
    params = {"w": shared, "twin": shared, "b": 0.0}
    result = jaxnlp.fit(squared, params, optax.adam(0.1), regression()[1])
    np.testing.assert_array_equal(shared, 1)
    assert not np.array_equal(result.params["w"], shared)


def test_a_second_run_and_later_dispatches_compile_nothing(caplog):
    params, data = regression(100)

    def compiles(**length):
        caplog.clear()
        with jax.log_compiles():
            jaxnlp.fit(loss, {**params, "b": 0.0}, SGD, data, batch_size=8, **length)
        return "Compiling" in caplog.text

    def loss(*args):
        return squared(*args)

    assert (compiles(steps=1), compiles(epochs=9)) == (True, False)


@dataclasses.dataclass
class Scaled:
    scale: float

    def __call__(self, params, batch, key):
        return self.scale * params * batch


@pytest.mark.slow
def test_a_loss_that_has_changed_since_the_last_run_is_compiled_again():
    settings, unhashable = {"scale": 1.0, "array": np.ones(2)}, Scaled(1.0)

    def closure(params, batch, key):
        return settings["scale"] * params * batch * settings["array"]

    def moved(loss):
        result = jaxnlp.fit(loss, 0.0, SGD, np.ones(2), validation=np.ones(2))
        return -10 * result.params, -10 * result.history[0]["validation_loss"]

    np.testing.assert_allclose([moved(closure), moved(unhashable)], [(1, 1), (1, 1)])
    settings["scale"] = unhashable.scale = 2.0
    np.testing.assert_allclose([moved(closure), moved(unhashable)], [(2, 4), (2, 4)])
    settings["array"] = np.full(2, 2.0)
    np.testing.assert_allclose(moved(closure), (4, 16))


class Watch(Callback):
    every = 1

    def __init__(self):
        self.seen, self.closed = [], False

    def on_pause(self, state, record):
        self.seen.append(record["step"])

    def close(self):
        self.closed = True


@pytest.mark.parametrize("watched", [False, True])
def test_a_nan_loss_stops_the_run_and_names_its_step(watched):
    params, data = regression(10)
    data["y"][4] = np.nan
    watch = Watch()
    with pytest.raises(NonFiniteError, match="nan at step 5") as caught:
        jaxnlp.fit(
            squared, params, SGD, Examples(data, 1, shuffle=False), callbacks=[watch] * watched
        )
    assert caught.value.step == 5
    assert (watch.seen, watch.closed) == (([1, 2, 3, 4], True) if watched else ([], False))


def test_a_nan_gradient_in_the_last_step_is_not_returned():
    def loss(params, batch, key):
        return jnp.sqrt(params["w"] ** 2)

    with pytest.raises(NonFiniteError, match=r"'w' is not finite after step 1"):
        jaxnlp.fit(loss, {"w": 0.0}, SGD, np.zeros(1))


@pytest.mark.slow
@pytest.mark.parametrize("reduce", [lambda x: x, jnp.mean])
def test_metrics_count_the_last_partial_batch_exactly(reduce):
    def loss(params, batch, key):
        return params * batch, {"accuracy": reduce(batch < 32)}

    data = np.arange(33.0)
    result = jaxnlp.fit(loss, 1.0, SGD, data, batch_size=32, validation=data)
    assert result.history[0]["accuracy"] == pytest.approx(32 / 33)
    assert result.history[0]["validation_accuracy"] == pytest.approx(32 / 33)
    assert evaluate(loss, 2.0, data)["loss"] == pytest.approx(32)


@pytest.mark.slow
def test_batch_norm_statistics_see_no_padding():
    module = nn.BatchNorm(use_running_average=False, momentum=0.5)
    x = np.random.default_rng(0).normal(3, 1, (11, 2)).astype(np.float32)
    variables = module.init(jax.random.key(0), x)

    def loss(params, batch, key, stats):
        y, new = module.apply({"params": params, **stats}, batch, mutable="batch_stats")
        return (y**2).sum(-1), {}, new

    stats = {"batch_stats": variables["batch_stats"]}
    source = Examples(x, 8, shuffle=False)
    in_turn = jaxnlp.fit(loss, variables["params"], SGD, source, model_state=stats)
    expected = 0.25 * x[:8].mean(0) + 0.5 * x[8:].mean(0)
    np.testing.assert_allclose(in_turn.model_state["batch_stats"]["mean"], expected, rtol=1e-5)
    at_once = jaxnlp.fit(loss, variables["params"], SGD, source, model_state=stats, microbatches=2)
    np.testing.assert_allclose(at_once.model_state["batch_stats"]["mean"], expected, rtol=1e-5)


def test_a_gradient_function_replaces_autodiff():
    def doubled(params, batch, key, d_losses):
        error = 4 * d_losses * (batch["x"] @ params["w"] + params["b"] - batch["y"])
        return {"w": error @ batch["x"], "b": error.sum()}

    params, data = regression(33)
    by_hand = jaxnlp.fit(squared, params, optax.sgd(0.05), data, batch_size=8, gradient=doubled)
    automatic = jaxnlp.fit(squared, params, SGD, data, batch_size=8)
    chex.assert_trees_all_close(by_hand.params, automatic.params, atol=1e-5)
    with pytest.raises(JaxnlpError, match=r"in the gradient, 'w' is of shape \(3, 1\)"):
        jaxnlp.fit(squared, params, SGD, data, gradient=lambda p, *_: {**p, "w": p["w"][:, None]})


def test_the_public_step_serves_an_outer_loop_and_donates_its_state():
    params, data = regression(16)
    step, first = make_step(squared, SGD), TrainState.create(params, SGD)
    state, info = step(first, data)
    assert first.params["w"].is_deleted()
    assert info.loss == pytest.approx(np.mean(data["y"] ** 2))
    for _ in range(200):
        state, info = step(state, data)
    np.testing.assert_allclose(flat(state.params), least_squares(data), atol=1e-4)


class WrongLength:
    def __len__(self):
        return 5

    def read(self, seed, epoch, start, stop):
        return Microbatches(np.zeros((9, 2)), np.ones((9, 2)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": {"x": np.zeros((3, 3)), "y": np.zeros(4)}}, "different numbers of examples"),
        ({"data": {"x": np.zeros((0, 3)), "y": np.zeros(0)}}, "no examples"),
        ({"data": {"x": [1.0, 2.0]}}, "numpy.asarray"),
        ({"data": WrongLength()}, "asked for 1 microbatches"),
        ({"data": WrongLength(), "batch_size": 2}, "sets its own batch size"),
        ({"params": {"w": np.zeros(3, int), "b": 0.0}}, "'w' has dtype int"),
        ({"loss": lambda *args: squared(*args)[:, None]}, r"shape \(32, 1\)"),
        ({"loss": lambda *args: (squared(*args), 1.0)}, "dict of metrics"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"batch_size": 10, "microbatches": 4}, "does not divide"),
        ({"epochs": 1.5}, "epochs must be"),
        ({"reduction": "max"}, "mean, sum"),
        ({"callbacks": [print]}, "must be jaxnlp.training.Callback"),
        ({"params": TrainState.create(regression()[0], optax.adam(1))}, "another kind of optim"),
    ],
)
def test_mistakes_are_named(change, message):
    params, data = regression()
    arguments = {"loss": squared, "params": params, "optimizer": SGD, "data": data}
    with pytest.raises(JaxnlpError, match=message):
        jaxnlp.fit(**arguments | change)
