"""Where a run's arrays lie: its mesh, and how the state and the batches are sharded over it."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxnlp.devices import data_parallel, put
from jaxnlp.errors import JaxnlpError
from jaxnlp.trees import PyTree, named_leaves, path_name

BATCH_AXES = ("data", "batch", "fsdp")


@dataclass(frozen=True)
class Placement:
    """The devices of a run, and the sharding of its arrays.

    Attributes:
        mesh: None for one device.
        is_own_mesh: Whether the loop made the mesh, with one axis and nothing sharded over it.
            Otherwise it is the user's, from the parameters or from `jax.set_mesh`.
        specs: The path, shape and sharding of each array that the run began with.
    """

    mesh: Mesh | None = None
    is_own_mesh: bool = True
    specs: tuple[tuple[str, tuple[int, ...], PartitionSpec], ...] = ()

    @classmethod
    def of(
        cls, params: PyTree, others: PyTree, mesh: Mesh | None = None, context: Mesh | None = None
    ) -> "Placement":
        """Returns the placement that keeps the sharding of the parameters and of `others`.

        `mesh` is the one that the user asked for, and `context` the one that `jax.set_mesh` set.
        """
        leaves = named_leaves(params) | named_leaves(others)
        shardings: list[Any] = list(filter(None, map(_named_sharding, leaves.values())))
        sharded = [each for each in shardings if _axes(each)]
        if not sharded and context is None:
            return cls(data_parallel(mesh or next((each.mesh for each in shardings), None)))

        mesh = mesh or (sharded[0].mesh if sharded else context)
        assert mesh is not None
        for sharding in sharded:
            if not _axes(sharding) <= set(mesh.axis_names):
                raise JaxnlpError(
                    f"an array is sharded as {sharding.spec}, but the run's mesh has the axes "
                    f"{mesh.axis_names}; put all the arrays on one mesh, and leave mesh= out"
                )
        specs = [(name, np.shape(leaf), _spec(leaf)) for name, leaf in leaves.items()]
        return cls(mesh, False, tuple(sorted(specs, key=lambda entry: -len(entry[0]))))

    def context(self) -> AbstractContextManager[Any]:
        """Returns the context to run in, where a loss can name the axes of the user's mesh."""
        return nullcontext() if self.is_own_mesh else jax.set_mesh(self.mesh)

    @property
    def batch_axes(self) -> tuple[str, ...]:
        """The axes that examples are split over: any of `BATCH_AXES`, or else the first."""
        assert self.mesh is not None
        names = self.mesh.axis_names
        return tuple(name for name in names if name in BATCH_AXES) or names[:1]

    @property
    def batch_shards(self) -> int:
        """The number of parts that a batch is split into."""
        return math.prod(self.mesh.shape[axis] for axis in self.batch_axes) if self.mesh else 1

    @property
    def is_explicit(self) -> bool:
        """Whether shardings are part of JAX's types, as with `jax.make_mesh`'s default axes."""
        return self.mesh is not None and AxisType.Explicit in self.mesh.axis_types

    def shardings(self, tree: PyTree) -> PyTree:
        """Returns a sharding for each leaf: that of the parameter whose path ends its own.

        So "opt_state.0.mu.weight" lies as "weight" does, and what matches nothing is replicated.
        """

        def sharding(path: tuple[Any, ...], leaf: Any) -> NamedSharding:
            assert self.mesh is not None
            name, shape = path_name(path), np.shape(leaf)
            for known, known_shape, spec in self.specs:
                if f".{name}".endswith(f".{known}") or not known:
                    is_alike = shape == known_shape[: len(shape)]
                    axes = tuple(spec)[: len(shape)] if is_alike else ()
                    return NamedSharding(self.mesh, PartitionSpec(*axes))
            return NamedSharding(self.mesh, PartitionSpec())

        return jax.tree.map_with_path(sharding, tree)

    def put(self, tree: PyTree) -> PyTree:
        """Returns the tree on the run's devices."""
        return jax.device_put(tree) if self.mesh is None else put(tree, self.shardings(tree))

    def jit(self, function: Callable[..., Any], state: PyTree = None) -> Callable[..., Any]:
        """Compiles a function, leaving it to the compiler to shard what happens inside.

        With `state`, the function donates its first argument, which is like that, and returns
        `(new_state, other)`. The new state is sharded as the old, and all else is replicated.
        """
        donated = () if state is None else (0,)
        if self.is_own_mesh:
            return jax.jit(function, donate_argnums=donated)
        assert self.mesh is not None
        whole = NamedSharding(self.mesh, PartitionSpec())
        outputs = whole if state is None else (self.shardings(state), whole)
        if self.is_explicit:
            function = jax.sharding.auto_axes(function, out_sharding=outputs)
        return jax.jit(function, donate_argnums=donated, out_shardings=outputs)

    def shard_examples(self, leaf: jax.Array) -> jax.Array:
        """Asks the compiler to split an array's leading axis, which changes no result."""
        assert self.mesh is not None
        automatic = Mesh(self.mesh.devices, self.mesh.axis_names)
        sharding = NamedSharding(automatic, PartitionSpec(self.batch_axes))
        return jax.lax.with_sharding_constraint(leaf, sharding)

    def with_explicit_axes(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls `function(params, batch, ...)` from within `jit`, with shardings in its types."""
        params, batch, *others = arguments
        assert self.mesh is not None
        sizes = self.mesh.shape

        def fitting(leaf: jax.Array, spec: PartitionSpec) -> PartitionSpec:
            parts = [math.prod(sizes[axis] for axis in jax.tree.leaves(axes)) for axes in spec]
            fits = len(parts) <= leaf.ndim and not np.mod(leaf.shape[: len(parts)], parts).any()
            return spec if fits else PartitionSpec()

        specs = (
            jax.tree.map(lambda x, like: fitting(x, like.spec), params, self.shardings(params)),
            jax.tree.map(lambda x: fitting(x, PartitionSpec(self.batch_axes)), batch),
            *jax.tree.map(lambda x: PartitionSpec(), others),
        )
        return jax.sharding.explicit_axes(function, in_sharding=specs)(*arguments)


def _named_sharding(leaf: Any) -> NamedSharding | None:
    """Returns the sharding of an array that lies on a mesh."""
    sharding = None if isinstance(leaf, jax.core.Tracer) else getattr(leaf, "sharding", None)
    return sharding if isinstance(sharding, NamedSharding) else None


def _axes(sharding: NamedSharding) -> set[str]:
    """Returns the mesh's axes that an array is split over, even if they have one device each."""
    return set(jax.tree.leaves(tuple(sharding.spec)))


def _spec(leaf: Any) -> PartitionSpec:
    sharding = _named_sharding(leaf)
    return PartitionSpec() if sharding is None else sharding.spec
