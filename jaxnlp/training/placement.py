"""Which devices to use, and putting arrays on them."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnlp.training.data import Microbatches
from jaxnlp.training.trees import PyTree

AXIS = "data"


def usable_devices(*, local: bool = False) -> list[Any]:
    """All that JAX sees, unless `jax.default_device` names one or a platform."""
    chosen = jax.default_device.value
    if chosen is not None and not isinstance(chosen, str):
        return [chosen]
    return list(jax.local_devices(backend=chosen) if local else jax.devices(chosen))


def runs_on_cpu() -> bool:
    return bool(usable_devices()[0].platform == "cpu")


def data_parallel(mesh: Mesh | None, *, local: bool = False) -> Mesh | None:
    """A mesh's devices, or else all the usable ones, along one axis. None stands for one device."""
    devices = usable_devices(local=local) if mesh is None else list(mesh.devices.flat)
    if mesh is None and len(devices) == 1:
        return None
    return Mesh(np.array(sorted(devices, key=lambda device: device.process_index)), (AXIS,))


def replicate(tree: PyTree, mesh: Mesh | None) -> PyTree:
    if mesh is None:
        return tree
    everywhere = NamedSharding(mesh, PartitionSpec())
    if not mesh.is_multi_process:
        return jax.device_put(tree, everywhere)

    def is_placed(leaf: Any) -> bool:
        return isinstance(leaf, jax.Array) and leaf.sharding.device_set == everywhere.device_set

    # Every process has the same values, and a compiled function takes such host arrays as whole.
    on_host = jax.tree.map(lambda leaf: leaf if is_placed(leaf) else jax.device_get(leaf), tree)
    return jax.jit(_unchanged, out_shardings=everywhere)(on_host)


def _unchanged(tree: PyTree) -> PyTree:
    return tree


def on_one_device(tree: PyTree) -> PyTree:
    """On the default device, wherever the arrays are now."""

    def move(leaf: Any) -> jax.Array:
        is_spread = isinstance(leaf, jax.Array) and len(leaf.sharding.device_set) > 1
        return jax.device_put(np.asarray(leaf) if is_spread else leaf)

    return jax.tree.map(move, tree)


def split_examples(tree: PyTree, mesh: Mesh | None) -> PyTree:
    """Deals each array's leading axis out to the devices, whose number must divide it."""
    return tree if mesh is None else jax.device_put(tree, NamedSharding(mesh, PartitionSpec(AXIS)))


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
