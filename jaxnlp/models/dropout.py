"""Dropout masks."""

import math
from typing import Any

import jax
import jax.numpy as jnp


def dropout_mask(key: jax.Array | None, site: int, rate: float, like: jax.Array) -> Any:
    """Returns 0 for dropped entries and 1 / (1 - rate) for the rest; plain 1 without a key.

    `site` tells apart the places that share a key. Each entry hashes its own number, which is the
    same in any precision and on any devices, and far cheaper on a CPU than `jax.random`.
    """
    if key is None or not rate:
        return 1
    first, second = jax.random.bits(jax.random.fold_in(key, site), (2,), jnp.uint32)
    bits = jnp.arange(math.prod(like.shape), dtype=jnp.uint32).reshape(like.shape) + first
    # MurmurHash3's finaliser, with more of the key stirred in half way.
    bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B) + second
    bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
    return ((bits ^ bits >> 16) >= jnp.uint32(rate * 2**32)).astype(like.dtype) / (1 - rate)
