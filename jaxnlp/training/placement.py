"""Sending each device its part of the steps' data."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnlp.devices import AXIS
from jaxnlp.training.data import Microbatches


def own_share(microbatches: int, mesh: Mesh | None) -> range:
    """Which of each step's microbatches this process has to read."""
    if mesh is None or microbatches % mesh.size:
        return range(microbatches)
    mine = [
        i for i, device in enumerate(mesh.devices) if device.process_index == jax.process_index()
    ]
    each = microbatches // mesh.size
    return range(mine[0] * each, (mine[-1] + 1) * each)


def place_steps(stack: Microbatches, microbatches: int, mesh: Mesh | None) -> Microbatches:
    """Starts sending each device its part of [steps, this process's microbatches, ...]."""
    if mesh is None:
        return stack

    def place(leaf: np.ndarray) -> jax.Array:
        if microbatches % mesh.size == 0:
            sharding = NamedSharding(mesh, PartitionSpec(None, AXIS))
            return jax.make_array_from_process_local_data(sharding, leaf)
        has_examples = leaf.shape[1:3] == stack.weights.shape[1:3] and leaf.ndim > 2
        can_split = microbatches == 1 and has_examples and leaf.shape[2] % mesh.size == 0
        sharding = NamedSharding(
            mesh, PartitionSpec(None, None, AXIS) if can_split else PartitionSpec()
        )
        return jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__)

    return jax.tree.map(place, stack)
