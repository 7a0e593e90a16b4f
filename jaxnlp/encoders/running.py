"""Runs an encoder over many segments, in the shapes that suit the device.

Both ways compose the functions of `models.encoder`, and give what its `apply` gives.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jax.tree_util import Partial

from jaxnlp.devices import runs_on_cpu, split_examples
from jaxnlp.encoders.packing import Segment, as_tokens, pack
from jaxnlp.models import encoder
from jaxnlp.models.encoder import Config, Encoder, Tokens
from jaxnlp.text.arrays import next_multiple
from jaxnlp.threads import in_threads

PACK_TOKENS = 1024
BATCH_ROWS = 64  # for each accelerator

Outputs: TypeAlias = list[tuple[list[int], np.ndarray]]


def cast(params: Encoder, dtype: Any) -> Encoder:
    """Returns the parameters that compute in `dtype`; None leaves them as they are.

    A CPU is fast in bfloat16 only for products with float32 sums, so only those narrow there.
    """
    if dtype is None or jnp.dtype(dtype) != jnp.bfloat16 or not runs_on_cpu():
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), params)
    layers = jax.tree.map(lambda a: a.astype(dtype) if a.ndim == 2 else a, params.layers)
    return params.replace(layers=layers)


def run(
    params: Encoder, head: Partial, segments: Sequence[Segment], first: int, mesh: Mesh | None
) -> Outputs:
    """Packs segments into rows, and returns each row's segment numbers with the head's output.

    Args:
        params: The encoder, on the mesh's devices.
        head: From token vectors [rows, length, width] and `Tokens.segments` to [rows, ...].
        segments: One or more.
        first: The position id of a segment's first token.
        mesh: The devices that share each batch, if there are several.
    """
    if mesh is None and runs_on_cpu():
        return _in_packs(params, head, segments, first)
    return _in_batches(params, head, segments, first, mesh)


def _rows(segments: Sequence[Segment], capacity: int) -> list[list[int]]:
    """Returns rows of segment numbers. Taking the longest first leaves the least room unused."""
    order = sorted(range(len(segments)), key=lambda i: -len(segments[i]))
    rows = pack([len(segments[i]) for i in order], capacity, capacity)
    return [[order[i] for i in row] for row in rows]


def _in_batches(
    params: Encoder, head: Partial, segments: Sequence[Segment], first: int, mesh: Mesh | None
) -> Outputs:
    """Runs on accelerators: one call of the whole model for a large batch of rows."""
    length, devices = next_multiple(max(map(len, segments)), 128), mesh.size if mesh else 1
    rows = _rows(segments, length)
    size = devices * min(BATCH_ROWS, 1 << ((len(rows) - 1) // devices).bit_length())
    results = []
    for start in range(0, len(rows), size):
        some = [[segments[i] for i in row] for row in rows[start : start + size]]
        tokens = as_tokens(some + [[]] * (size - len(some)), length, first)
        results.append(_whole_model(params, head, split_examples(tokens, mesh)))
    return list(zip(rows, np.concatenate(jax.device_get(results)), strict=False))


@jax.jit
def _whole_model(params: Encoder, head: Partial, tokens: Tokens) -> jax.Array:
    return head(encoder.apply(params, tokens), tokens.segments)


def _in_packs(params: Encoder, head: Partial, segments: Sequence[Segment], first: int) -> Outputs:
    """Runs on a CPU, where padding costs its full price.

    Segments lie end to end for the dense products, and attention runs for each on its own. One
    compiled layer serves every depth, and each thread keeps a pack in flight.
    """
    config = params.config

    def run_pack(row: list[int]) -> tuple[list[int], np.ndarray]:
        lengths = [len(segments[i]) for i in row]
        size = next_multiple(sum(lengths), 32 if sum(lengths) <= 384 else 128)
        tokens = jax.tree.map(np.ravel, as_tokens([[segments[i] for i in row]], size, first))
        x, numbers = _embed(params.embeddings, tokens, config), jnp.asarray(tokens.segments)
        if len(row) == 1:
            for layer in params.layers:
                x = _layer(layer, x, numbers, config)
            return row, np.asarray(_head(head, x, numbers))[0]
        mixed = jax.device_put(np.zeros(x.shape, x.dtype))
        for layer in params.layers:
            qkv, start = _project(layer.qkv, x), 0
            for length in lengths:
                mixed = _attend(mixed, qkv, numbers, start, next_multiple(length, 32), config)
                start += length
            x = _finish_layer(layer, x, mixed, config)
        return row, np.asarray(_head(head, x, numbers))[0]

    return in_threads(run_pack, _rows(segments, max(PACK_TOKENS, *map(len, segments))))


_embed = jax.jit(encoder.embed, static_argnames="config")
_layer = jax.jit(encoder.apply_layer, static_argnames="config")
_project = jax.jit(encoder.dense)
_finish_layer = jax.jit(encoder.after_attention, static_argnames="config")
_head = jax.jit(lambda head, x, numbers: head(x[None], numbers[None]))


@partial(jax.jit, static_argnames=("size", "config"), donate_argnames="mixed")
def _attend(
    mixed: jax.Array, qkv: jax.Array, numbers: jax.Array, start: int, size: int, config: Config
) -> jax.Array:
    """Writes into `mixed` the attention of the segment at `start`, which is at most `size` long."""
    first = jnp.minimum(start, len(qkv) - size)
    qkv, nearby, old = (jax.lax.dynamic_slice_in_dim(a, first, size) for a in (qkv, numbers, mixed))
    attended = encoder.attention(qkv, nearby, config)
    new = jnp.where((nearby == numbers[start])[:, None], attended, old)
    return jax.lax.dynamic_update_slice_in_dim(mixed, new, first, 0)
