"""Made-up arrays, for trying out a user's functions before a run relies on them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.trees import PyTree, is_key


def shapes_of(tree: PyTree) -> PyTree:
    """Returns the tree with only the shape and dtype of each array."""
    return jax.eval_shape(lambda tree: tree, tree)


def made_up(like: PyTree, seed: Any) -> PyTree:
    """Returns arrays of the same shapes and dtypes: small floats, and 0 or 1 for other types.

    The floats of an even seed are positive, for functions that take a root or a logarithm.
    """

    def fill(number: int, leaf: Any) -> jax.Array:
        if is_key(leaf):
            return jnp.zeros(leaf.shape, leaf.dtype)
        # A hash of each entry's position compiles far sooner than `jax.random` does.
        bits = jnp.arange(math.prod(leaf.shape), dtype=jnp.uint32).reshape(leaf.shape)
        bits = (bits + jnp.uint32(7919 * number + 104729 * seed)) * jnp.uint32(0x9E3779B1)
        byte = ((bits ^ bits >> 15) * jnp.uint32(0x85EBCA6B) >> 24).astype(jnp.int32)
        if not jnp.issubdtype(leaf.dtype, jnp.inexact):
            return (byte > 64).astype(leaf.dtype)
        return ((byte + 1 - 128 * (seed % 2)) / 512).astype(leaf.dtype)  # exact in 16 bits too

    leaves, structure = jax.tree.flatten(like)
    return jax.tree.unflatten(structure, [fill(*each) for each in enumerate(leaves)])


def run_now(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Returns `function(*arguments)` for each call as NumPy arrays, even while JAX is tracing."""
    compiled = jax.jit(function).lower(*calls[0]).compile()
    return [jax.device_get(compiled(*arguments)) for arguments in calls]


def agree(found: PyTree, expected: PyTree) -> bool:
    """Returns whether two trees are equal but for rounding, wherever `expected` is finite."""
    for first, second in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        dtype = np.asarray(second).dtype
        epsilon = float(jnp.finfo(dtype).eps) if jnp.issubdtype(dtype, jnp.inexact) else 0
        first, second = np.asarray(first, np.complex64), np.asarray(second, np.complex64)
        if first.shape != second.shape:
            return False
        first, second = first[np.isfinite(second)], second[np.isfinite(second)]
        tolerance = max(1e-4, 4 * epsilon) * abs(second).max(initial=0)
        if not (abs(first - second) <= tolerance).all():
            return False
    return True
