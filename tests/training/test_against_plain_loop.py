"""`fit` beside a plain optax loop, over random combinations of its options."""

import random
from dataclasses import dataclass

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import NamedSharding, PartitionSpec

import jaxnlp
from jaxnlp.errors import JaxnlpError
from jaxnlp.training import (
    Checkpoints,
    EarlyStopping,
    Examples,
    Table,
    TrainState,
    Weighted,
    epoch_order,
    freeze,
    row_adagrad,
)
from jaxnlp.trees import named_leaves, replace_leaves
from tests.training.problems import mesh_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("float64"),
    pytest.mark.filterwarnings("ignore:the stream cannot save"),
]

EPOCHS, PATIENCE = 3, 2
BY_ROW = {
    "sgd": optax.sgd(0.1),
    "nesterov": optax.sgd(optax.cosine_decay_schedule(0.1, 9), momentum=0.9, nesterov=True),
    "adam": optax.adam(0.05),
    "adamw": optax.adamw(0.05, weight_decay=0.1),
    "adagrad": optax.adagrad(0.1),
    "row adagrad": row_adagrad(0.1),
    "rmsprop": optax.rmsprop(0.02, centered=True),
    "adadelta": optax.adadelta(1.0),
    "clipped": optax.chain(optax.clip_by_global_norm(0.3), optax.adam(0.05)),
    "frozen": freeze(optax.adamw(0.05), "head"),
    "if finite": optax.apply_if_finite(optax.adam(0.05), 3),
    "injected": optax.inject_hyperparams(optax.adam)(learning_rate=0.05),
    "schedule-free": optax.contrib.schedule_free_adamw(0.05, warmup_steps=2),
}
WHOLE_TABLE = {
    "lamb": optax.lamb(0.05),
    "lars": optax.lars(1.0),
    "adafactor": optax.adafactor(0.05),
    "clipped late": optax.chain(optax.adam(0.05), optax.clip_by_global_norm(0.01)),
    "multi-step": optax.MultiSteps(optax.sgd(0.1), 2).gradient_transformation(),
    "sam": optax.contrib.sam(
        optax.sgd(0.1), optax.chain(optax.contrib.normalize(), optax.sgd(0.01))
    ),
}
OPTIMIZERS = BY_ROW | WHOLE_TABLE


@dataclass(frozen=True)
class Case:
    seed: int
    form: str
    reduction: str
    count: int
    batch_size: int
    microbatches: int
    devices: int
    is_weighted: bool
    rows: int
    padding: int | None
    is_sparse: bool
    distinct: bool
    has_state: bool
    optimizer: str
    watch_every: int | None
    stop_every: int | None
    resume: str | None
    feed: str
    is_sharded: bool

    @classmethod
    def draw(cls, seed):
        pick = random.Random(seed).choice
        rows, distinct = pick([7, 40, 30_000]), pick([False, False, True])
        return cls(
            seed=seed,
            form=pick(["example", "token", "scalar"]),
            reduction=pick(["mean", "mean", "sum"]),
            count=pick([5, 16, 19, 30]),
            batch_size=pick([4, 8, 12]),
            microbatches=pick([1, 1, 2, 4]),
            devices=pick([1, 4]),
            is_weighted=pick([False, False, True]),
            rows=40 if distinct else rows,
            padding=pick([None, -1, 0, 39 if distinct else rows - 1]),
            is_sparse=pick([False, True, True]),
            distinct=distinct,
            has_state=pick([False, False, True]),
            optimizer=pick(list(OPTIMIZERS)),
            watch_every=pick([None, 1, 3]),
            stop_every=pick([None, None, 2]),
            resume=pick([None, None, "state", "checkpoint"]),
            feed=pick(["host", "host", "device", "stream"]),
            is_sharded=pick([False, False, False, True]),
        )

    @property
    def is_stream(self):
        return self.feed == "stream" and not self.is_weighted

    def problem(self):
        rng = np.random.default_rng(self.seed)
        params = {"table": rng.normal(size=(self.rows, 3)), "head": rng.normal(size=3)}
        if self.distinct:
            ids = rng.permutation(np.arange(1, 39))[: self.count]
        else:  # from a few, so that they repeat
            ids = rng.choice(rng.integers(1, self.rows - 1, 9), (self.count, 4))
            if self.padding is not None:
                ids[:, 1:][rng.random((self.count, 3)) < 0.4] = self.padding
        weights = rng.integers(1, 4, self.count) if self.is_weighted else np.ones(self.count)
        weights[2] *= not self.is_weighted
        return params, {"ids": ids, "y": rng.normal(size=ids.shape)}, weights

    def errors(self, params, batch):
        """[examples, tokens], and their mask."""
        ids = batch["ids"]
        errors = (jnp.tanh(params["table"][ids]) @ params["head"] - batch["y"]) ** 2
        mask = jnp.ones(ids.shape) if self.padding is None else ids != self.padding
        return errors.reshape(len(errors), -1), mask.reshape(len(errors), -1)

    def loss(self, params, batch, key, state=None):
        errors, mask = self.errors(params, batch)
        each = (errors * mask).sum(1)
        scalar = each.mean() if self.reduction == "mean" else each.sum()
        losses = {"example": each, "token": Weighted(errors, mask), "scalar": scalar}[self.form]
        metrics = {"size": abs(batch["y"]).reshape(len(each), -1).mean(1)}
        return (losses, metrics, next_state(state, batch)) if self.has_state else (losses, metrics)


def next_state(state, batch):
    return {
        "seen": state["seen"] + len(batch["y"]),
        "largest": jnp.maximum(state["largest"], batch["y"].max()),
        "running": 0.9 * state["running"] + 0.1 * batch["y"].mean(),
    }


FIRST_STATE = {"seen": 0, "largest": -9.0, "running": 0.0}


def plain_batches(case, data, weights):
    kept, seed = np.flatnonzero(weights), TrainState.create(0.0, optax.sgd(1), case.seed).seed
    for epoch in range(EPOCHS):
        order = kept[epoch_order(seed, epoch, len(kept))]
        for chosen in np.split(order, range(case.batch_size, len(order), case.batch_size)):
            yield jax.tree.map(lambda array, rows=chosen: array[rows], data), weights[chosen]


def plain_loop(case, params, data, weights):
    """Returns each step's parameters, model state, loss and weight."""
    optimizer, state, steps = OPTIMIZERS[case.optimizer], FIRST_STATE, []

    def objective(params, batch, weights):
        errors, mask = case.errors(params, batch)
        total = (errors * mask * weights[:, None]).sum()
        weight = (mask * weights[:, None]).sum() if case.form == "token" else weights.sum()
        return total / weight if case.reduction == "mean" else total, (total / weight, weight)

    @jax.jit
    def step(params, opt_state, batch, weights):
        grads, measured = jax.grad(objective, has_aux=True)(params, batch, weights)
        updates, new_opt_state = optimizer.update(grads, opt_state, params)
        new = optax.apply_updates(params, updates), new_opt_state
        if case.is_sparse:
            new = leave_other_rows(case, batch["ids"], (params, opt_state), new)
        return *new, measured

    opt_state, size = optimizer.init(params), case.batch_size // case.microbatches
    for batch, batch_weights in plain_batches(case, data, weights):
        params, opt_state, measured = step(params, opt_state, batch, batch_weights)
        if case.is_stream:  # its batches are cut evenly, whatever their size
            size = -(-len(batch_weights) // case.microbatches)
        for start in range(0, len(batch_weights), size):
            state = next_state(state, {"y": batch["y"][start : start + size]})
        steps.append((params, state, *map(float, measured)))
    return steps


def leave_other_rows(case, ids, old, new):
    is_named = jnp.isin(jnp.arange(case.rows), ids)
    if case.padding is not None:
        is_named = is_named.at[case.padding].set(False)
    before = named_leaves(old)
    kept = {
        name: jnp.where(is_named, leaf.T, before[name].T).T
        for name, leaf in named_leaves(new).items()
        if name.endswith("table") and leaf.ndim
    }
    return replace_leaves(new, kept)


def plain_early_stop(steps, every):
    """Returns the last step, and the best one."""
    best, best_step, failures = np.inf, 0, 0
    for start in range(0, len(steps), every):
        end = min(start + every, len(steps))
        _, _, losses, weights = zip(*steps[start:end], strict=True)
        score = np.average(losses, weights=weights)
        best, best_step, failures = (
            (score, end, 0) if score < best else (best, best_step, failures + 1)
        )
        if failures == PATIENCE:
            break
    return end, best_step


class Stream:
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        return iter(self.batches)


class Watch:
    def __init__(self, every):
        self.every, self.pauses = every, 0

    def on_pause(self, state, record):
        self.pauses += 1


class InterruptionError(Exception):
    pass


class InterruptAfter:
    def __init__(self, step):
        self.step = step

    def on_state(self, state):
        if state.step == self.step:
            raise InterruptionError


def run_fit(case, params, data, weights, watch, folder):
    options = {
        "epochs": EPOCHS,
        "microbatches": case.microbatches,
        "reduction": case.reduction,
        "mesh": mesh_of(4) if case.devices == 4 else None,
    }
    if case.is_sharded:
        mesh = jax.make_mesh((2, 2), ("data", "model"), devices=jax.devices("cpu"))
        by_row = PartitionSpec("model" if case.rows % 2 == 0 else None)
        specs = {"table": NamedSharding(mesh, by_row), "head": NamedSharding(mesh, PartitionSpec())}
        params, options["mesh"] = jax.device_put(params, specs), None
    if case.feed == "device":
        data = jax.device_put(data)
    if case.is_stream:
        data = Stream([batch for batch, _ in plain_batches(case, data, weights)])
        options |= {"epochs": None, "steps": len(data.batches)}
    elif case.is_weighted:
        data = Examples(data, case.batch_size // case.microbatches, weights=weights)
    else:
        options["batch_size"] = case.batch_size
    if case.is_sparse:
        options["tables"] = [Table("table", "ids", case.padding, case.distinct)]
    first = {"key": case.seed, "model_state": FIRST_STATE if case.has_state else None}

    def fit(start, *callbacks, **more):
        if case.stop_every:
            callbacks += (EarlyStopping(PATIENCE, monitor="loss", every=case.stop_every),)
        optimizer, callbacks = OPTIMIZERS[case.optimizer], [watch, *callbacks]
        return jaxnlp.fit(case.loss, start, optimizer, data, callbacks=callbacks, **options | more)

    if case.resume == "checkpoint":
        with pytest.raises(InterruptionError):
            fit(params, Checkpoints(folder, every=3), InterruptAfter(3), **first)
        return fit(params, Checkpoints(folder, resume=True), **first)
    if case.resume == "state" and not case.stop_every:  # a state holds no callback's memory
        return fit(fit(params, steps=2, **first).state)
    return fit(params, **first)


def must_be_refused(case):
    return case.is_sparse and case.optimizer in WHOLE_TABLE


def may_be_refused(case):
    return case.form == "scalar" and case.is_weighted


def check(case, folder):
    params, data, weights = case.problem()
    watch = Watch(case.watch_every)
    try:
        result = run_fit(case, params, data, weights, watch, folder)
    except JaxnlpError:
        assert must_be_refused(case) or may_be_refused(case)
        assert not watch.pauses or may_be_refused(case)
        return
    assert not must_be_refused(case)

    steps = plain_loop(case, params, data, weights)
    last = best = len(steps)
    if case.stop_every:
        last, best = plain_early_stop(steps, case.stop_every)
    assert result.state.step == last
    chex.assert_trees_all_close(result.state.params, steps[last - 1][0], atol=1e-6)
    chex.assert_trees_all_close(result.params, steps[best - 1][0], atol=1e-6)
    if case.has_state:
        chex.assert_trees_all_close(result.model_state, steps[best - 1][1], atol=1e-9)
    expected = [loss for _, _, loss, _ in steps[:last]]
    np.testing.assert_allclose(result.losses, expected[-len(result.losses) :], rtol=1e-5)


def test_a_streams_summed_loss_is_reported_for_each_example_as_that_of_arrays_is(tmp_path):
    case = Case.draw(139)
    assert (case.feed, case.form, case.reduction) == ("stream", "scalar", "sum")
    check(case, tmp_path)


@pytest.mark.parametrize("part", range(4))
def test_every_combination_gives_the_plain_loops_result_or_is_refused(part, cases, tmp_path):
    for seed in cases(5):
        case = Case.draw(4 * seed + part)
        print(case)
        check(case, tmp_path / str(seed))
        if seed % 25 == 24:
            jax.clear_caches()  # a long run would hold thousands of compiled programs
