"""Naming the leaves of a pytree by dotted paths, such as "layers.0.weight"."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError

PyTree: TypeAlias = Any


def path_name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def named_leaves(tree: PyTree) -> dict[str, Any]:
    return {path_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def leaf_at(tree: PyTree, name: str, tree_name: str) -> Any:
    leaves = named_leaves(tree)
    if name not in leaves:
        raise JaxnlpError(f"{name!r} is not in the {tree_name}; the names are {list(leaves)}")
    return leaves[name]


def replace_leaves(tree: PyTree, new: Mapping[str, Any]) -> PyTree:
    return jax.tree.map_with_path(lambda path, leaf: new.get(path_name(path), leaf), tree)


def same_structure(first: PyTree, second: PyTree) -> bool:
    return len({jax.tree.structure(first), jax.tree.structure(second)}) == 1


def require_same_shapes(found: PyTree, wanted: PyTree, name: str) -> None:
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
