"""Attention in one cuDNN kernel, which never holds the [length, length] weights in memory."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxnlp.devices import usable_devices


def has_ampere_gpu() -> bool:
    """Returns whether computations go to an NVIDIA GPU of compute capability 8.0 or later."""
    capability = str(getattr(usable_devices()[0], "compute_capability", ""))  # AMD's is "gfx90a"
    major = capability.partition(".")[0]
    return major.isdecimal() and int(major) >= 8


def is_supported(dtype: Any, head_width: int, length: Any) -> bool:
    """Returns whether the kernel takes these inputs, with a mask, both forwards and backwards."""
    return (
        dtype in (jnp.bfloat16, jnp.float16)
        and head_width % 8 == 0
        and head_width <= 128
        and not jax.export.is_symbolic_dim(length)
        and length % 2 == 0
        and has_ampere_gpu()
    )


def attention(qkv: jax.Array, mask: jax.Array, heads: int, dtype: Any) -> jax.Array:
    """Returns what `encoder.attention` does without dropout or a bias, [..., length, width].

    Args:
        qkv: The queries, keys and values, [..., length, 3 * width].
        mask: Which tokens may attend to which, [..., 1, length, length].
        heads: The number of attention heads.
        dtype: The 16-bit type to multiply in.
    """
    length, head_width = qkv.shape[-2], qkv.shape[-1] // (3 * heads)
    parts = qkv.astype(dtype).reshape(-1, length, 3, heads, head_width)
    queries, keys, values = jnp.unstack(parts, axis=2)
    mask = mask.reshape(-1, 1, length, length)
    mixed = jax.nn.dot_product_attention(queries, keys, values, mask=mask, implementation="cudnn")
    return mixed.reshape(*qkv.shape[:-1], -1).astype(qkv.dtype)
