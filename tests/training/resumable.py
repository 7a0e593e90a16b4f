"""A run with everything that resuming must bring back. As a script, it can be killed.

python -m tests.training.resumable FOLDER STEPS [COORDINATOR PROCESS_ID]
"""

import sys
from pathlib import Path

import jax
import numpy as np
import optax

import jaxnlp
from jaxnlp import training
from tests.training import problems


def loss(params, batch, key):
    return problems.lookup_loss(params, batch, key) * jax.random.uniform(key, batch["y"].shape)


OPTIMIZER = optax.adamw(optax.cosine_decay_schedule(0.05, 400, 0.1))


def run(*callbacks, steps=20, patience=1000, rows=12, batch_size=8, **options):
    params, data = problems.lookup_problem(42, rows)
    return jaxnlp.fit(
        loss,
        params,
        OPTIMIZER,
        data,
        batch_size=batch_size,
        steps=steps,
        key=5,
        validation=problems.lookup_problem(9, rows, seed=1)[1],
        callbacks=[*callbacks, training.EarlyStopping(patience)],
        microbatches=2,
        tables=[training.Table("table", "ids")],
        **options,
    )


def outcome(result):
    leaves = jax.tree.leaves((result.params, result.state.params, result.state.opt_state))
    return np.concatenate([*map(np.ravel, leaves), result.losses])


class Announce(training.Callback):
    every = None

    def on_steps(self, step, losses):
        print(step, flush=True)


if __name__ == "__main__":
    folder, steps, *hosts = sys.argv[1:]
    if hosts:
        training.join_hosts(hosts[0], 2, int(hosts[1]))
    saver = training.Checkpoints(Path(folder, "checkpoints"), resume=True, every=7)
    result = run(
        saver, Announce(), training.HistoryFile(Path(folder, "history.jsonl")), steps=int(steps)
    )
    np.save(Path(folder, f"outcome{jax.process_index()}.npy"), outcome(result))
