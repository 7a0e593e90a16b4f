"""A fully sharded model trained from a Grain stream. Kill it at any moment and run it again.

    python experiments/sharded_stream.py CHECKPOINT_FOLDER [STEPS]

It goes on from its latest checkpoint, and ends with the same bits as a run that was left alone.
On a CPU it simulates four devices.
"""

import hashlib
import sys

import grain
import jax
import numpy as np
import optax
from jax.sharding import NamedSharding, PartitionSpec

import jaxnlp
from jaxnlp.models import mlp
from jaxnlp.training import Checkpoints

FEATURES, CLASSES, EXAMPLES = 32, 4, 2000


class PrintLoss:
    every = 50

    def on_pause(self, state, record):
        print(f"step {record['step']}: loss {record['loss']:.3f}", flush=True)


def main(folder, steps):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((EXAMPLES, FEATURES), "f4")
    labels = (x @ rng.normal(size=(FEATURES, CLASSES))).argmax(1)
    examples = grain.MapDataset.source(list(zip(x, labels, strict=True)))
    batches = examples.shuffle(seed=0).repeat().batch(8 * jax.device_count())

    mesh = jax.make_mesh((jax.device_count(),), ("fsdp",))
    params = mlp.init(jax.random.key(0), mlp.Config(FEATURES, CLASSES, hidden=(64,), dropout=0.1))

    def shard(leaf):
        spec = PartitionSpec("fsdp") if leaf.ndim == 2 else PartitionSpec()
        return jax.device_put(leaf, NamedSharding(mesh, spec))

    result = jaxnlp.fit(
        mlp.loss,
        jax.tree.map(shard, params),
        optax.adamw(3e-3),
        batches,
        steps=steps,
        callbacks=[Checkpoints(folder, resume=True, every=50), PrintLoss()],
    )
    leaves = jax.tree.leaves(result.params)
    bits = hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in leaves)).hexdigest()
    print(f"the first layer is sharded as {leaves[0].sharding.spec}; the bits are {bits[:16]}")


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 4)
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
