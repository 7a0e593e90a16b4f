"""`fit` on all the devices beside a plain optax loop, and its overheads."""

import tempfile
import time
from collections.abc import Iterator
from itertools import islice

import jax
import numpy as np
import optax
from harness import timed
from jax.sharding import NamedSharding, PartitionSpec
from sides import loop

import jaxnlp
from jaxnlp.training import Checkpoints, Table

STEPS, ROWS, WIDTH = 12, 512, 64
OPTIMIZER = optax.adagrad(0.1)  # under which row-sparse steps equal dense ones


def loss(params, batch, key):
    return (
        jax.numpy.tanh(params["table"][batch["ids"]]).mean(1) @ params["head"] - batch["y"]
    ) ** 2


def first_params() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "table": rng.standard_normal((ROWS, WIDTH), "f4"),
        "head": rng.standard_normal(WIDTH, "f4"),
    }


def stream() -> Iterator[dict[str, np.ndarray]]:
    """Batches of two sizes."""
    rng = np.random.default_rng(1)
    while True:
        size = rng.choice([8, 16]) * jax.device_count()
        yield {"ids": rng.integers(ROWS, size=(size, 5)), "y": rng.standard_normal(size, "f4")}


def plain_loop() -> np.ndarray:
    params = first_params()
    opt_state = OPTIMIZER.init(params)
    gradient = jax.jit(jax.grad(lambda params, batch: loss(params, batch, None).mean()))
    for batch in islice(stream(), STEPS):
        updates, opt_state = OPTIMIZER.update(gradient(params, batch), opt_state)
        params = optax.apply_updates(params, updates)
    return np.asarray(params["table"])


def sharded(axes: dict[str, int], axis: str) -> dict[str, jax.Array]:
    mesh = jax.make_mesh(tuple(axes.values()), tuple(axes))
    return jax.device_put(first_params(), NamedSharding(mesh, PartitionSpec(axis)))


def train(params, steps: int = STEPS, **options) -> np.ndarray:
    result = jaxnlp.fit(loss, params, OPTIMIZER, stream(), steps=steps, **options)
    return np.asarray(result.params["table"])


def runs() -> Iterator[tuple[str, np.ndarray]]:
    count = jax.device_count()
    model = 2 if count % 2 == 0 else 1
    by_model = sharded({"data": count // model, "model": model}, "model")
    fully_sharded = sharded({"fsdp": count}, "fsdp")
    yield "a stream, replicated", train(first_params())
    yield "data by model", train(by_model)
    yield "fully sharded, row-sparse", train(fully_sharded, tables=[Table("table", "ids")])
    with tempfile.TemporaryDirectory() as folder:
        train(by_model, STEPS // 2, callbacks=[Checkpoints(folder)])
        resuming = Checkpoints(folder, resume=True)
        yield "resumed on another mesh", train(fully_sharded, callbacks=[resuming])


def checks() -> Iterator[tuple[str, float]]:
    """Yields each run's difference from the plain loop, relative to the largest change."""
    with jax.default_matmul_precision("highest"):
        expected = plain_loop()
        change = abs(expected - first_params()["table"]).max()
        gaps = [(name, abs(found - expected).max() / change) for name, found in runs()]
    yield from ((f"`fit`: {name}", float(gap)) for name, gap in gaps)


class TimedCheckpoints(Checkpoints):
    """Notes how long training waits for each save."""

    def __init__(self, folder: str, **options) -> None:
        super().__init__(folder, **options)
        self.pauses: list[float] = []

    def on_state(self, state):
        start = time.perf_counter()
        super().on_state(state)
        self.pauses.append(time.perf_counter() - start)


def checkpoint_pause(megabytes: int, seconds_between: float) -> float:
    """Returns the median seconds that a save holds training up, when the last one is over."""

    class Wait:
        every = 1

        def on_pause(self, state, record):
            time.sleep(seconds_between)

    params = [np.random.default_rng(i).random((megabytes << 18) // 10, "f4") for i in range(10)]
    with tempfile.TemporaryDirectory() as folder:
        saver = TimedCheckpoints(folder, every=1)
        jaxnlp.fit(
            lambda params, batch, key: batch * sum(part[0] for part in params),
            params,
            optax.sgd(0.1),
            np.ones(1, "f4"),
            steps=4,
            callbacks=[Wait(), saver],
        )
    return float(np.median(saver.pauses[1:]))  # the first imports orbax


def speeds(is_small: bool) -> Iterator[list[str]]:
    problem = ([4, 8, 2], 8, 20) if is_small else ([256, 2048, 2048, 10], 1024, 100)
    scan = timed(loop.bare_scan(*problem).run, 3, warm_up=True)[1]
    for place, on_device in (("host", False), ("device", True)):
        seconds = timed(loop.jaxnlp_fit(*problem, on_device).run, 3, warm_up=True)[1]
        against = f"bare `lax.scan`: {scan:.3f} s ({seconds / scan - 1:+.0%})"
        yield [f"`fit`, data on the {place}", f"{seconds:.3f} s", against]
    megabytes, seconds_between = (1, 0) if is_small else (500, 5)
    pause = checkpoint_pause(megabytes, seconds_between)
    yield [f"checkpoint of {megabytes} MB", f"{pause:.3f} s of waiting", ""]
