"""Windows through the model, in the shapes that suit the device.

Both ways compose the functions of `models.encoder`, and give what `apply_model` gives.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from jaxnlp.devices import runs_on_cpu, split_examples
from jaxnlp.models import encoder, span_head
from jaxnlp.models.encoder import Config
from jaxnlp.models.span_head import SpanModel
from jaxnlp.qa.windows import Window, as_tokens, pack
from jaxnlp.text.arrays import next_multiple
from jaxnlp.threads import in_threads
from jaxnlp.training.objective import cast_floats

PACK_TOKENS = 1024
BATCH_ROWS = 64  # for each accelerator


def cast(params: SpanModel, dtype: Any) -> SpanModel:
    """A CPU is fast in bfloat16 only for products with float32 sums, so only those narrow there."""
    if dtype is None or jnp.dtype(dtype) != jnp.bfloat16 or not runs_on_cpu():
        return cast_floats(params, dtype)
    layers = jax.tree.map(lambda a: a.astype(dtype) if a.ndim == 2 else a, params.encoder.layers)
    return params.replace(encoder=params.encoder.replace(layers=layers))


def _unpack(
    rows: Sequence[Sequence[int]], windows: Sequence[Window], logits: Any
) -> list[np.ndarray]:
    found: dict[int, np.ndarray] = {}
    for row, values in zip(rows, logits, strict=False):
        pieces = np.split(np.asarray(values), np.cumsum([len(windows[i]) for i in row]))
        found |= dict(zip(row, pieces, strict=False))
    return [found[i] for i in range(len(windows))]


def _pack_longest_first(windows: Sequence[Window], capacity: int) -> list[list[int]]:
    order = sorted(range(len(windows)), key=lambda i: -len(windows[i]))
    return [
        [order[i] for i in row]
        for row in pack([len(windows[i]) for i in order], capacity, capacity)
    ]


_apply_model = jax.jit(span_head.apply_model)


def in_batches(
    params: SpanModel, windows: Sequence[Window], first_position: int, mesh: Mesh | None
) -> list[np.ndarray]:
    """For accelerators: rows of packed windows, and one call for a large batch of them."""
    length, devices = next_multiple(max(map(len, windows)), 128), mesh.size if mesh else 1
    rows = _pack_longest_first(windows, length)
    size = devices * min(BATCH_ROWS, 1 << ((len(rows) - 1) // devices).bit_length())
    results = []
    for first in range(0, len(rows), size):
        some = [[windows[i] for i in row] for row in rows[first : first + size]]
        tokens = as_tokens(some + [[]] * (size - len(some)), length, first_position)
        results.append(_apply_model(params, split_examples(tokens, mesh)))
    return _unpack(rows, windows, np.concatenate(jax.device_get(results)))


def in_packs(params: SpanModel, windows: Sequence[Window], first_position: int) -> list[np.ndarray]:
    """For a CPU, where padding costs its full price.

    Windows lie end to end for the dense products, and attention runs for each on its own. One
    compiled layer serves every depth, and each thread keeps a pack in flight.
    """
    config = params.encoder.config

    def run(row: list[int]) -> np.ndarray:
        lengths = [len(windows[i]) for i in row]
        size = next_multiple(sum(lengths), 32 if sum(lengths) <= 384 else 128)
        tokens = jax.tree.map(
            np.ravel, as_tokens([[windows[i] for i in row]], size, first_position)
        )
        x, segments = (
            _embed(params.encoder.embeddings, tokens, config),
            jnp.asarray(tokens.segments),
        )
        if len(row) == 1:
            for layer in params.encoder.layers:
                x = _layer(layer, x, segments, config)
            return np.asarray(_head(params.head, x))
        mixed = jax.device_put(np.zeros(x.shape, x.dtype))
        for layer in params.encoder.layers:
            qkv, start = _project(layer.qkv, x), 0
            for length in lengths:
                mixed = _attend(mixed, qkv, segments, start, next_multiple(length, 32), config)
                start += length
            x = _finish_layer(layer, x, mixed, config)
        return np.asarray(_head(params.head, x))

    rows = _pack_longest_first(windows, max(PACK_TOKENS, *map(len, windows)))
    return _unpack(rows, windows, in_threads(run, rows))


_embed = jax.jit(encoder.embed, static_argnames="config")
_layer = jax.jit(encoder.apply_layer, static_argnames="config")
_project, _head = jax.jit(encoder.dense), jax.jit(span_head.apply)
_finish_layer = jax.jit(encoder.after_attention, static_argnames="config")


@partial(jax.jit, static_argnames=("size", "config"), donate_argnames="mixed")
def _attend(
    mixed: jax.Array, qkv: jax.Array, segments: jax.Array, start: int, size: int, config: Config
) -> jax.Array:
    """Writes into `mixed` the attention of the window at `start`, which is at most `size` long."""
    first = jnp.minimum(start, len(qkv) - size)
    qkv, nearby, old = (
        jax.lax.dynamic_slice_in_dim(a, first, size) for a in (qkv, segments, mixed)
    )
    new = jnp.where(
        (nearby == segments[start])[:, None], encoder.attention(qkv, nearby, config), old
    )
    return jax.lax.dynamic_update_slice_in_dim(mixed, new, first, 0)
