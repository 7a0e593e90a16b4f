"""An accelerator script with an outer loop of its own, around the public step.

It uses every device that JAX sees, in bfloat16 unless they are CPUs.
"""

import jax
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnlp.models import mlp
from jaxnlp.training import TrainState, make_step, warmup_schedule

STEPS, FEATURES, CLASSES = 300, 32, 4


def main():
    mesh = Mesh(np.array(jax.devices()), ("data",))
    everywhere, by_example = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ([], ["data"]))
    rng = np.random.default_rng(0)
    teacher = rng.normal(size=(FEATURES, CLASSES))

    def next_batch():
        x = rng.normal(size=(128 * mesh.size, FEATURES))
        return jax.device_put((x, (x @ teacher).argmax(1)), by_example)

    optimizer = optax.adamw(warmup_schedule(1e-2, STEPS))
    params = mlp.init(jax.random.key(0), mlp.Config(FEATURES, CLASSES))
    state = jax.device_put(TrainState.create(params, optimizer), everywhere)
    dtype = None if jax.default_backend() == "cpu" else "bfloat16"
    step = make_step(mlp.loss, optimizer, compute_dtype=dtype, mesh=mesh)
    for number in range(1, STEPS + 1):
        state, info = step(state, next_batch())  # the old state is donated
        if number % 100 == 0:  # reading a value waits for the device, so do it rarely
            print(f"step {number}: loss {info.loss:.3f}")
    x, y = next_batch()
    print(f"test accuracy {np.mean(mlp.apply(state.params, x).argmax(1) == y):.3f}")


if __name__ == "__main__":
    main()
