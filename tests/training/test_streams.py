import itertools
import threading
import time

import chex
import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp.errors import JaxnlpError, JaxnlpWarning
from jaxnlp.models import logistic
from jaxnlp.training import (
    Checkpoints,
    EarlyStopping,
    Examples,
    Microbatches,
    TrainState,
    Validation,
    evaluate,
)
from jaxnlp.training.data import feeding
from tests.training.problems import mean_squared, noisy, regression, squared

ADAM = optax.adam(0.05)
PARAMS, DATA = regression(60)


def batches(sizes=(8, 8, 5, 8, 3), seed=0):
    rng = np.random.default_rng(seed)
    for size in itertools.cycle(sizes):
        chosen = rng.integers(60, size=size)
        yield {name: array[chosen] for name, array in DATA.items()}


def dataset(seed=0):
    examples = [{name: array[i] for name, array in DATA.items()} for i in range(60)]
    return grain.MapDataset.source(examples).shuffle(seed).repeat().batch(8)


def loader(seed=0):
    examples = [{name: array[i] for name, array in DATA.items()} for i in range(60)]
    sampler = grain.samplers.IndexSampler(60, shuffle=True, seed=seed)

    class Source(list):
        def __repr__(self):
            return "examples"

    operations = [grain.transforms.Batch(8)]
    return grain.DataLoader(data_source=Source(examples), sampler=sampler, operations=operations)


def plain_loop(stream, steps):
    params, opt_state = PARAMS, ADAM.init(PARAMS)
    for batch in itertools.islice(stream, steps):
        updates, opt_state = ADAM.update(jax.grad(mean_squared)(params, batch, None), opt_state)
        params = optax.apply_updates(params, updates)
    return params


@pytest.mark.slow
@pytest.mark.parametrize("microbatches", [1, 2])
def test_a_generator_of_uneven_batches_trains_as_in_a_plain_loop(microbatches):
    stream = batches()
    result = jaxnlp.fit(squared, PARAMS, ADAM, stream, steps=12, microbatches=microbatches)
    chex.assert_trees_all_close(result.params, plain_loop(batches(), 12), atol=1e-5)
    chex.assert_trees_all_equal(next(stream), next(itertools.islice(batches(), 12, None)))


def test_a_generator_may_reuse_its_arrays():
    def reusing():
        batch = next(batches((8,)))
        for fresh in batches((8,)):
            batch["x"][:], batch["y"][:] = fresh["x"], fresh["y"]
            yield batch

    result = jaxnlp.fit(squared, PARAMS, ADAM, reusing(), steps=12, steps_per_dispatch=4)
    chex.assert_trees_all_close(result.params, plain_loop(batches((8,)), 12), atol=1e-5)


def test_a_stream_may_weight_its_examples():
    stream = [Microbatches(np.array([[1.0, 5.0]]), weights=np.array([[3.0, 1.0]]))]
    result = jaxnlp.fit(lambda p, x, key: p * x, 0.0, optax.sgd(1), iter(stream), steps=1)
    assert result.params == -2


@pytest.mark.slow
@pytest.mark.parametrize("every", [4, 7])
def test_a_stream_that_ends_early_says_so_and_is_scored_and_saved(every, tmp_path):
    callbacks = [Validation(squared, DATA, every=every), saver := Checkpoints(tmp_path)]
    with pytest.warns(JaxnlpWarning, match="ended after 7 of the run's 100 steps"):
        result = jaxnlp.fit(
            squared, PARAMS, ADAM, itertools.islice(batches(), 7), steps=100, callbacks=callbacks
        )
    assert [record["step"] for record in result.history] == sorted({every, 7})
    assert "validation_loss" in result.history[-1]
    assert saver.steps()[-1] == 7


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the stream cannot save its place")
@pytest.mark.parametrize("stream", [batches, dataset, lambda seed=0: iter(dataset(seed)), loader])
def test_a_stream_resumes_exactly_or_not_at_all(stream, tmp_path):
    def fit(data, steps, *callbacks):
        return jaxnlp.fit(noisy, PARAMS, ADAM, data, steps=steps, callbacks=callbacks)

    fit(stream(), 9, Checkpoints(tmp_path))
    with pytest.raises(JaxnlpError, match="batch 9 is not the one that was trained on"):
        fit(
            stream(seed=1) if stream is not loader else batches(seed=1),
            20,
            Checkpoints(tmp_path, resume=True),
        )
    resumed, straight = fit(stream(), 20, Checkpoints(tmp_path, resume=True)), fit(stream(), 20)
    chex.assert_trees_all_equal(resumed.state, straight.state)
    np.testing.assert_array_equal(resumed.losses, straight.losses)


def test_an_iterator_that_saves_its_place_is_not_read_again(tmp_path):
    class Counting:
        def __init__(self):
            self.place, self.seen = 0, []

        def __iter__(self):
            return self

        def __next__(self):
            self.place += 1
            self.seen.append(self.place)
            return np.full(2, float(self.place))

        def get_state(self):
            return {"place": self.place}

        def set_state(self, state):
            self.place = state["place"]

    for steps in (50, 52):
        stream, saver = Counting(), Checkpoints(tmp_path, resume=True)
        jaxnlp.fit(lambda p, x, key: p * x, 0.0, ADAM, stream, steps=steps, callbacks=[saver])
    assert stream.seen == [1, 50, 51, 52]


@pytest.mark.slow
def test_a_state_goes_on_in_a_dataset_and_says_where_it_goes_on_in_an_iterator():
    straight = jaxnlp.fit(noisy, PARAMS, ADAM, dataset(), steps=9).state
    half = jaxnlp.fit(noisy, PARAMS, ADAM, iterator := iter(dataset()), steps=4).state
    chex.assert_trees_all_equal(jaxnlp.fit(noisy, half, ADAM, dataset(), steps=9).state, straight)
    with pytest.warns(JaxnlpWarning, match="from step 4 with the iterator's next batch"):
        chex.assert_trees_all_equal(
            jaxnlp.fit(noisy, half, ADAM, iterator, steps=9).state, straight
        )


def test_a_finite_stream_can_be_scored():
    found = evaluate(
        squared,
        PARAMS,
        iter([jax.tree.map(lambda x, s=s: x[s], DATA) for s in (slice(50), slice(50, 60))]),
    )
    assert found["loss"] == pytest.approx(np.mean(DATA["y"] ** 2), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": None}, "pass steps="),
        ({"epochs": 2}, "no epochs"),
        ({"data": iter([])}, "holds no batches"),
        ({"data": iter([{"x": ["a"]}])}, "must hold numbers"),
        ({"validation": batches()}, "an iterator only once"),
        ({"validation": DATA, "callbacks": [EarlyStopping()]}, "every=, in steps"),
    ],
)
def test_mistakes_with_a_stream_are_named(options, message):
    with pytest.raises(JaxnlpError, match=message):
        jaxnlp.fit(squared, PARAMS, ADAM, **{"data": batches(), "steps": 3} | options)


@pytest.mark.slow
def test_a_slow_source_is_read_ahead_on_a_thread_with_the_same_result():
    threads = set()

    class Slow(Examples):
        def read(self, *arguments):
            threads.add(threading.current_thread())
            time.sleep(2 * feeding.SLOW_READ_SECONDS)
            return super().read(*arguments)

    slow, quick = (
        jaxnlp.fit(noisy, PARAMS, ADAM, kind(DATA, 8), epochs=3) for kind in (Slow, Examples)
    )
    chex.assert_trees_all_equal(slow.state, quick.state)
    assert len(threads) == 2
    assert [thread for thread in threads if thread.is_alive()] == [threading.current_thread()]


@pytest.mark.slow
def test_data_on_the_device_trains_alike_and_is_checked():
    on_host, on_device = (
        jaxnlp.fit(noisy, PARAMS, ADAM, data, batch_size=8, epochs=2, microbatches=2)
        for data in (DATA, jax.device_put(DATA))
    )
    chex.assert_trees_all_equal(on_device.state, on_host.state)
    params = logistic.Linear(np.zeros((2, 3)), np.zeros(3))
    with pytest.raises(JaxnlpError, match="label 3 is outside"):
        jaxnlp.fit(logistic.loss, params, ADAM, (jnp.ones((4, 2)), jnp.arange(4)))


def test_a_run_that_pauses_often_sends_little_more_than_it_runs(monkeypatch):
    sent, send = [], feeding.Feeder._send
    monkeypatch.setattr(
        feeding.Feeder, "_send", lambda self, x: sent.append(len(x.weights)) or send(self, x)
    )
    stopper = EarlyStopping(99, monitor="loss", every=10)
    jaxnlp.fit(squared, TrainState.create(PARAMS, ADAM), ADAM, DATA, steps=100, callbacks=[stopper])
    assert sum(sent) < 250
