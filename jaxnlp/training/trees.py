"""Naming the leaves of a pytree by dotted paths, such as "layers.0.weight"."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import jax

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
