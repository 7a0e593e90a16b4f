"""What `fit` costs beside the bare step: against a jitted `lax.scan`, and a Python loop.

    python experiments/benchmarks/loop.py

All three are warm and train on the same batches. The other two get their batches ready on the
device, untimed, while `fit` shuffles and transfers its own.
"""

from functools import partial

import jax
import numpy as np
import optax
from harness import describe_machine, markdown_table, timed

import jaxnlp
from jaxnlp.models import mlp
from jaxnlp.training import TrainState, make_step

OPTIMIZER = optax.adam(1e-3)


def measure(name: str, config: mlp.Config, batch_size: int, batches: int, epochs: int) -> list[str]:
    rng = np.random.default_rng(0)
    count = batch_size * batches
    data = (
        rng.normal(size=(count, config.features)).astype("f4"),
        rng.integers(config.classes, size=count),
    )
    params, step = mlp.init(jax.random.key(0), config), make_step(mlp.loss, OPTIMIZER)
    stacked = jax.device_put(
        jax.tree.map(lambda a: a.reshape(batches, batch_size, *a.shape[1:]), data)
    )
    listed = [jax.tree.map(lambda a, i=i: a[i], stacked) for i in range(batches)]
    scan = jax.jit(partial(jax.lax.scan, step), donate_argnums=0)

    def by_hand(advance, items) -> None:
        state = TrainState.create(params, OPTIMIZER)
        for item in items * epochs:
            state, _ = advance(state, item)
        jax.block_until_ready(state)

    runs = [
        partial(
            jaxnlp.fit, mlp.loss, params, OPTIMIZER, data, batch_size=batch_size, epochs=epochs
        ),
        partial(by_hand, scan, [stacked]),
        partial(by_hand, step, listed),
    ]
    # In turns, so that a busy moment of the machine touches all three.
    times = np.median([[timed(run)[1] for run in runs] for _ in range(6)][1:], axis=0)
    ours, scanned, looped = times / (batches * epochs) * 1e6
    return [
        name,
        *(f"{t:.1f}" for t in (ours, scanned, looped)),
        f"{ours / scanned - 1:+.1%}",
        f"{looped / ours:.1f}x",
    ]


if __name__ == "__main__":
    print(describe_machine(), end="\n\n")
    rows = [
        measure("256-512-512-10, batch 256", mlp.Config(256, 10, (512, 512)), 256, 100, 4),
        measure("4-8-2, batch 8", mlp.Config(4, 2, (8,)), 8, 500, 40),
    ]
    header = [
        "MLP",
        "fit (µs a step)",
        "lax.scan",
        "Python loop",
        "Over the scan",
        "Against the loop",
    ]
    print(markdown_table(header, rows))
