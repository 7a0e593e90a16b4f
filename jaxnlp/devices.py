"""Which devices to use, and putting arrays on them."""

import os
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnlp.errors import JaxnlpError
from jaxnlp.trees import PyTree

AXIS = "data"


@cache
def _first_process() -> int:
    return os.getpid()


def require_not_forked() -> None:
    """Raises in a process forked after jaxnlp used JAX, where JAX would hang without its threads.

    Call it before loading arrays onto a device, and before computing with them.
    """
    if _first_process() != os.getpid():
        raise JaxnlpError(
            "JAX cannot run in a process that was forked after it started; use threads, or "
            'multiprocessing.get_context("spawn") and load the model in each worker'
        )


def usable_devices(*, local: bool = False) -> list[Any]:
    """Returns all the devices that JAX sees, or those that `jax.default_device` names."""
    chosen = jax.default_device.value
    if chosen is not None and not isinstance(chosen, str):
        return [chosen]
    return list(jax.local_devices(backend=chosen) if local else jax.devices(chosen))


def runs_on_cpu() -> bool:
    """Returns whether computations go to a CPU, as opposed to an accelerator."""
    return bool(usable_devices()[0].platform == "cpu")


def data_parallel(mesh: Mesh | None, *, local: bool = False) -> Mesh | None:
    """Returns a one-axis mesh of the given or the usable devices; None if only one is usable."""
    devices = usable_devices(local=local) if mesh is None else list(mesh.devices.flat)
    if mesh is None and len(devices) == 1:
        return None
    return Mesh(np.array(sorted(devices, key=lambda device: device.process_index)), (AXIS,))


def replicate(tree: PyTree, mesh: Mesh | None) -> PyTree:
    """Returns the tree with a whole copy of each array on every device of the mesh."""
    return tree if mesh is None else put(tree, NamedSharding(mesh, PartitionSpec()))


def put(tree: PyTree, shardings: PyTree) -> PyTree:
    """Returns the tree with a sharding for all its arrays or for each, across processes too."""
    mesh = next((sharding.mesh for sharding in jax.tree.leaves(shardings)), None)
    if mesh is None or not mesh.is_multi_process:
        return jax.device_put(tree, shardings)

    def is_placed(leaf: Any) -> bool:
        return isinstance(leaf, jax.Array) and leaf.sharding.device_set == set(mesh.devices.flat)

    # Every process has the same values, and a compiled function takes such host arrays as whole.
    on_host = jax.tree.map(lambda leaf: leaf if is_placed(leaf) else jax.device_get(leaf), tree)
    return jax.jit(_unchanged, out_shardings=shardings)(on_host)


def _unchanged(tree: PyTree) -> PyTree:
    return tree


def on_one_device(tree: PyTree) -> PyTree:
    """Returns the tree on the default device, wherever its arrays are now."""

    def move(leaf: Any) -> jax.Array:
        is_spread = isinstance(leaf, jax.Array) and len(leaf.sharding.device_set) > 1
        return jax.device_put(np.asarray(leaf) if is_spread else leaf)

    return jax.tree.map(move, tree)


def split_examples(tree: PyTree, mesh: Mesh | None) -> PyTree:
    """Shards each array's leading axis over the devices, whose number must divide it."""
    return tree if mesh is None else jax.device_put(tree, NamedSharding(mesh, PartitionSpec(AXIS)))
