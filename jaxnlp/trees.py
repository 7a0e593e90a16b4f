"""Naming the leaves of a pytree by dotted paths, such as "layers.0.weight"."""

import zlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import JaxnlpError

PyTree: TypeAlias = Any


def path_name(path: tuple[Any, ...]) -> str:
    """Returns a JAX key path as a dotted name."""
    return jax.tree_util.keystr(path, simple=True, separator=".")


def named_leaves(tree: PyTree) -> dict[str, Any]:
    """Returns the tree's leaves, keyed by their dotted paths."""
    return {path_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def leaf_at(tree: PyTree, name: str, tree_name: str) -> Any:
    """Returns the leaf at a dotted path, or raises an error that lists the paths."""
    leaves = named_leaves(tree)
    if name not in leaves:
        raise JaxnlpError(f"{name!r} is not in the {tree_name}; the names are {list(leaves)}")
    return leaves[name]


def replace_leaves(tree: PyTree, new: Mapping[str, Any]) -> PyTree:
    """Returns the tree with the leaves at the given dotted paths replaced."""
    return jax.tree.map_with_path(lambda path, leaf: new.get(path_name(path), leaf), tree)


def cast_floats(tree: PyTree, dtype: Any) -> PyTree:
    """Returns the tree with its floating-point arrays in `dtype`; None leaves them as they are."""
    if dtype is None:
        return tree
    return jax.tree.map(
        lambda x: x.astype(dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x, tree
    )


def is_key(leaf: Any) -> bool:
    """Returns whether a leaf is an array of JAX's random keys."""
    return hasattr(leaf, "dtype") and bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def without_keys(tree: PyTree) -> PyTree:
    """Returns the tree with each random key replaced by its plain integers."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if is_key(leaf) else leaf, tree)


def checksum(tree: PyTree) -> int:
    """Returns a CRC-32 of the bytes of all the tree's numeric arrays."""
    total = 0
    for leaf in jax.tree.leaves(tree):
        total = zlib.crc32(np.ascontiguousarray(leaf).reshape(-1).view(np.uint8).data, total)
    return total


def same_structure(first: PyTree, second: PyTree) -> bool:
    """Returns whether two trees have the same containers and keys."""
    return len({jax.tree.structure(first), jax.tree.structure(second)}) == 1


def require_same_shapes(found: PyTree, wanted: PyTree, name: str) -> None:
    """Raises an error naming the first leaf whose shape or presence differs."""
    shapes, wanted_shapes = (
        {path: np.shape(leaf) for path, leaf in named_leaves(tree).items()}
        for tree in (found, wanted)
    )
    for path in {**wanted_shapes, **shapes}:
        if shapes.get(path) != wanted_shapes.get(path):
            raise JaxnlpError(
                f"in {name}, {path!r} is {_describe(shapes.get(path))}; "
                f"it should be {_describe(wanted_shapes.get(path))}"
            )
    if not same_structure(found, wanted):
        raise JaxnlpError(
            f"{name} has the structure {jax.tree.structure(found)}; "
            f"it should be {jax.tree.structure(wanted)}"
        )


def _describe(shape: tuple[int, ...] | None) -> str:
    return "absent" if shape is None else f"of shape {shape}"
