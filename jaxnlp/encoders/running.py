"""Runs an encoder over many segments, in the shapes that suit the device.

Accelerators get large batches of rows, and a CPU gets small packs without padding. Both compose
the functions of `models.encoder`, and give what its `apply` gives.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jax.tree_util import Partial

from jaxnlp.devices import runs_on_cpu, split_examples, usable_devices
from jaxnlp.encoders.packing import Segment, as_tokens, pack_longest_first
from jaxnlp.models import encoder
from jaxnlp.models.encoder import Config, Encoder, Layer, Tokens
from jaxnlp.models.fused_attention import has_ampere_gpu
from jaxnlp.text.arrays import next_multiple
from jaxnlp.threads import in_threads
from jaxnlp.trees import cast_floats

PACK_TOKENS = 1024  # enough for a CPU's products to reach full speed
SHORT = 64  # tokens; attention over a whole row of so few costs less than a call for each segment
BATCH_ROWS = 64  # for each accelerator

Advance: TypeAlias = Callable[[int], object]
Outputs: TypeAlias = list[tuple[list[int], np.ndarray]]


def fastest_dtype() -> str:
    """Returns "bfloat16" if the device has instructions for such products, and else "float32"."""
    device, cpu = usable_devices()[0], Path("/proc/cpuinfo")
    if device.platform == "cpu":
        is_fast = cpu.exists() and "avx512_bf16" in cpu.read_text()
    else:
        is_fast = device.platform == "tpu" or has_ampere_gpu()
    return "bfloat16" if is_fast else "float32"


def cast(params: Encoder, dtype: Any) -> Encoder:
    """Returns the parameters that compute in `dtype`.

    For bfloat16 only the layers' weight matrices narrow, and `encoder.dense` still adds in float32.
    That keeps the results close, and on a CPU it is the only fast way.
    """
    if jnp.dtype(dtype) != jnp.bfloat16:
        return cast_floats(params, dtype)
    layers = jax.tree.map(lambda a: a.astype(dtype) if a.ndim == 2 else a, params.layers)
    return params.replace(layers=layers)


def run(
    params: Encoder,
    head: Partial,
    segments: Sequence[Segment],
    first: int,
    mesh: Mesh | None,
    advance: Advance = lambda count: None,
) -> Outputs:
    """Packs segments into rows, and returns each row's segment numbers with the head's output.

    Args:
        params: The encoder, on the mesh's devices.
        head: From token vectors [rows, length, width] and `Tokens.segments` to [rows, ...].
        segments: What to encode.
        first: The position id of a segment's first token.
        mesh: The devices that share each batch, if there are several.
        advance: Is called, from any thread, with the number of segments that were just finished.
    """
    if not segments:
        return []
    if mesh is None and runs_on_cpu():
        return _in_packs(params, head, segments, first, advance)
    return _in_batches(params, head, segments, first, mesh, advance)


def _in_batches(
    params: Encoder,
    head: Partial,
    segments: Sequence[Segment],
    first: int,
    mesh: Mesh | None,
    advance: Advance,
) -> Outputs:
    """Runs on accelerators: one call of the whole model for a large batch of rows."""
    length, devices = next_multiple(max(map(len, segments)), 128), mesh.size if mesh else 1
    rows = pack_longest_first(segments, range(len(segments)), length)
    size = devices * min(BATCH_ROWS, 1 << ((len(rows) - 1) // devices).bit_length())
    params = params.with_config(fused_attention=True)

    def start(some: list[list[int]]) -> tuple[list[list[int]], jax.Array]:
        tokens = as_tokens([[segments[i] for i in row] for row in some], length, first, size)
        return some, _whole_model(params, head, split_examples(tokens, mesh))

    # All the batches are sent before the first is awaited, so that the devices never idle.
    outputs: Outputs = []
    for some, result in [start(rows[i : i + size]) for i in range(0, len(rows), size)]:
        outputs += zip(some, np.asarray(result), strict=False)
        advance(sum(map(len, some)))
    return outputs


@jax.jit
def _whole_model(params: Encoder, head: Partial, tokens: Tokens) -> jax.Array:
    return head(encoder.apply(params, tokens), tokens.segments)


def _in_packs(
    params: Encoder, head: Partial, segments: Sequence[Segment], first: int, advance: Advance
) -> Outputs:
    """Runs on a CPU, where padding costs its full price.

    A pack's tokens lie end to end for the dense products. One compiled layer serves every depth,
    and each thread keeps a pack in flight.
    """

    def run_pack(pack: tuple[list[list[int]], tuple[int, int]]) -> Outputs:
        rows, (height, length) = pack
        filled = [[segments[i] for i in row] for row in rows]
        tokens = as_tokens(filled, length, first, height)
        x = _embed(params.embeddings, jax.tree.map(np.ravel, tokens), params.config)
        numbers = jax.device_put(tokens.segments)
        if length > SHORT and len(rows[0]) > 1:
            x = _layers_by_segment(params, x, numbers, list(map(len, filled[0])))
        else:
            for layer in params.layers:
                x = _layer_by_row(layer, x, numbers, params.distances, params.config)
        result = np.asarray(_head(head, x, numbers))
        advance(sum(map(len, rows)))
        return list(zip(rows, result, strict=False))

    return [row for outputs in in_threads(run_pack, _packs(segments)) for row in outputs]


def _packs(segments: Sequence[Segment]) -> list[tuple[list[list[int]], tuple[int, int]]]:
    """Returns each pack's rows and its padded shape, of which there are few to compile.

    Long segments share one long row. Short ones fill many rows of `SHORT` tokens.
    """
    lengths = np.array(list(map(len, segments)))
    long, short = (np.flatnonzero(mask).tolist() for mask in (lengths > SHORT, lengths <= SHORT))
    long_rows = pack_longest_first(segments, long, max(PACK_TOKENS, lengths.max()))
    short_rows = pack_longest_first(segments, short, SHORT)
    if len(short_rows) == 1:
        long_rows.append(short_rows.pop())
    packs = []
    for row in long_rows:
        total = int(lengths[row].sum())
        packs.append(([row], (1, next_multiple(total, 32 if total <= 384 else 128))))
    height = min(PACK_TOKENS // SHORT, next_multiple(len(short_rows) or 1, 2))
    starts = range(0, len(short_rows), height)
    return packs + [(short_rows[start : start + height], (height, SHORT)) for start in starts]


_embed = jax.jit(encoder.embed, static_argnames="config")
_project = jax.jit(encoder.dense)
_finish_layer = jax.jit(encoder.after_attention, static_argnames="config")
_head = jax.jit(lambda head, x, numbers: head(x.reshape(*numbers.shape, -1), numbers))


@partial(jax.jit, static_argnames="config")
def _layer_by_row(
    layer: Layer, x: jax.Array, numbers: jax.Array, distances: Any, config: Config
) -> jax.Array:
    """Runs a layer on x [tokens, width], with attention within each row of `numbers`."""
    numbers = numbers[0] if len(numbers) == 1 else numbers
    qkv = encoder.dense(layer.qkv, x).reshape(*numbers.shape, -1)
    mixed = encoder.attention(qkv, numbers, config, distances=distances)
    return encoder.after_attention(layer, x, mixed.reshape(x.shape), config)


def _layers_by_segment(
    params: Encoder, x: jax.Array, numbers: jax.Array, lengths: Sequence[int]
) -> jax.Array:
    """Runs every layer on one long row, with attention for each segment on its own."""
    mixed = jax.device_put(np.zeros(x.shape, x.dtype))
    for layer in params.layers:
        qkv, start = _project(layer.qkv, x), 0
        for length in lengths:
            size = next_multiple(length, 32)
            mixed = _attend(mixed, qkv, numbers, start, params.distances, size, params.config)
            start += length
        x = _finish_layer(layer, x, mixed, params.config)
    return x


@partial(jax.jit, static_argnames=("size", "config"), donate_argnames="mixed")
def _attend(
    mixed: jax.Array,
    qkv: jax.Array,
    numbers: jax.Array,
    start: int,
    distances: Any,
    size: int,
    config: Config,
) -> jax.Array:
    """Writes into `mixed` the attention of the segment at `start`, which is at most `size` long."""
    first, row = jnp.minimum(start, len(qkv) - size), numbers[0]
    qkv, nearby, old = (jax.lax.dynamic_slice_in_dim(a, first, size) for a in (qkv, row, mixed))
    attended = encoder.attention(qkv, nearby, config, distances=distances)
    new = jnp.where((nearby == row[start])[:, None], attended, old)
    return jax.lax.dynamic_update_slice_in_dim(mixed, new, first, 0)
