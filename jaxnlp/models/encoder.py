"""The transformer encoder of BERT and its relatives (Devlin and others, 2019).

A row of a batch may hold several texts end to end. Each has a segment number of its own, and
attention stays within a segment.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxnlp.errors import JaxnlpError, require_count, require_number
from jaxnlp.models import fused_attention
from jaxnlp.models.dropout import dropout_mask
from jaxnlp.models.losses import at_least_float32
from jaxnlp.models.ranges import nan_outside_range, require_in_range

PADDING = 0  # the segment number of padding


@dataclass(frozen=True)
class Config:
    """An encoder's sizes and rates. The defaults are BERT-base's.

    Attributes:
        vocabulary: The number of token ids.
        width: The length of a token's vector.
        layers: The number of layers.
        heads: The attention heads in each.
        feed_forward: The width inside each feed-forward network.
        positions: The number of position ids.
        token_types: The number of token types; 0 if the model has none.
        epsilon: What LayerNorm adds to the variance.
        dropout: The rate for token vectors.
        attention_dropout: The rate for attention weights.
        fused_attention: Use cuDNN's kernel where `fused_attention.is_supported` says so, unless
            there is attention dropout or a distance bias.
        embedding_width: The width of the embedding tables, if they are narrower and a linear
            layer widens their sum, as in ELECTRA.
        distance_buckets: If not 0, attention adds a learnt bias for the distance between two
            tokens, as in MPNet. Distances fall into this many classes.
        remat: Keep only each layer's input for the backward pass, and compute the rest again.
            That takes far less memory, and about a third more arithmetic.
    """

    vocabulary: int
    width: int = 768
    layers: int = 12
    heads: int = 12
    feed_forward: int = 3072
    positions: int = 512
    token_types: int = 2
    epsilon: float = 1e-12
    dropout: float = 0.1
    attention_dropout: float = 0.1
    fused_attention: bool = False
    embedding_width: int | None = None
    distance_buckets: int = 0
    remat: bool = False

    def __post_init__(self) -> None:
        for name in ("vocabulary", "width", "heads", "feed_forward", "positions"):
            require_count(name, getattr(self, name), maximum=100_000_000)
        require_count("layers", self.layers, maximum=1000)
        require_count("token_types", self.token_types, minimum=0)
        require_count("embedding_width", self.embedding_width or self.width, maximum=100_000_000)
        require_count("distance_buckets", self.distance_buckets, minimum=0, maximum=256)
        for name in ("epsilon", "dropout", "attention_dropout"):
            require_number(name, getattr(self, name))
        if max(self.dropout, self.attention_dropout) >= 1 or self.width % self.heads:
            raise JaxnlpError("dropout must be below 1, and the width a multiple of the heads")


class Dense(struct.PyTreeNode):
    """A linear layer's parameters."""

    weight: Any  # [outputs, inputs], as checkpoints store it
    bias: Any  # [outputs]


class Norm(struct.PyTreeNode):
    """A LayerNorm's parameters."""

    scale: Any  # [width]
    shift: Any  # [width]


class Embeddings(struct.PyTreeNode):
    """The tables that give a token its first vector."""

    words: Any  # [vocabulary, width]
    positions: Any  # [positions, width]
    types: Any  # [token types, width], or None
    norm: Norm
    projection: Dense | None = None  # from `embedding_width` to `width`


class Layer(struct.PyTreeNode):
    """One layer's parameters: self-attention, then a feed-forward network."""

    qkv: Dense  # queries, keys and values in one product
    output: Dense
    attention_norm: Norm
    up: Dense
    down: Dense
    output_norm: Norm


class Encoder(struct.PyTreeNode):
    """An encoder's parameters, with its `Config` as static data."""

    embeddings: Embeddings
    layers: tuple[Layer, ...]
    config: Config = struct.field(pytree_node=False)
    distances: Any = None  # [distance buckets, heads], shared by all the layers

    def with_config(self, **changes: Any) -> "Encoder":
        """Returns the same parameters with some fields of the `Config` changed."""
        return self.replace(config=replace(self.config, **changes))


class Tokens(NamedTuple):
    """An encoder's input. Each field holds integers, [batch, length].

    Attributes:
        ids: The token ids.
        types: The token types, which tell the two texts of a pair apart.
        positions: The position ids, which begin again in each segment.
        segments: The number of each token's text in its row, from 1; 0 marks padding.
    """

    ids: Any
    types: Any
    positions: Any
    segments: Any


def init_dense(key: jax.Array, inputs: int, outputs: int) -> Dense:
    """Returns a linear layer with small random weights and no bias."""
    return Dense(0.02 * jax.random.normal(key, (outputs, inputs)), jnp.zeros(outputs))


def init(key: jax.Array, config: Config) -> Encoder:
    """Returns an encoder with random parameters, drawn as BERT's were."""
    keys = iter(jax.random.split(key, 5 + 4 * config.layers))
    width, inner = config.width, config.feed_forward
    narrow = config.embedding_width or width

    def table(rows: int, columns: int = narrow) -> jax.Array | None:
        return 0.02 * jax.random.normal(next(keys), (rows, columns)) if rows else None

    def norm(size: int = width) -> Norm:
        return Norm(jnp.ones(size), jnp.zeros(size))

    def layer() -> Layer:
        sizes = (width, 3 * width), (width, width), (width, inner), (inner, width)
        qkv, output, up, down = (init_dense(next(keys), *size) for size in sizes)
        return Layer(qkv, output, norm(), up, down, norm())

    words, positions, types = map(table, (config.vocabulary, config.positions, config.token_types))
    layers = tuple(layer() for _ in range(config.layers))
    projection = None if narrow == width else init_dense(next(keys), narrow, width)
    embeddings = Embeddings(words, positions, types, norm(narrow), projection)
    return Encoder(embeddings, layers, config, table(config.distance_buckets, config.heads))


def dense(params: Dense, x: jax.Array) -> jax.Array:
    """Returns x W^T + b, from [..., inputs] to [..., outputs].

    Weights in bfloat16 narrow the product's inputs, but its sums keep x's precision.
    """
    if params.weight.dtype == jnp.bfloat16:
        # Written with a transpose, the product would miss the CPU's kernel for this type.
        pair = x.astype(jnp.bfloat16), params.weight
        return jnp.tensordot(*pair, (-1, -1), preferred_element_type=x.dtype) + params.bias
    return x @ params.weight.T + params.bias


def layer_norm(params: Norm, x: jax.Array, epsilon: float) -> jax.Array:
    """Returns x standardized along its last axis, then scaled and shifted."""
    centred = at_least_float32(x) - at_least_float32(x).mean(-1, keepdims=True)
    unit = centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + epsilon)
    return unit.astype(x.dtype) * params.scale + params.shift


def gelu(x: jax.Array) -> jax.Array:
    """Returns the GELU in its exact form, which these checkpoints were trained with."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def embed(params: Embeddings, tokens: Tokens, config: Config, key: Any = None) -> jax.Array:
    """Returns the tokens' vectors before the first layer, [..., length, width]."""
    lookups = [
        ("token id", params.words, tokens.ids),
        ("position", params.positions, tokens.positions),
    ]
    if params.types is not None:
        lookups.append(("token type", params.types, tokens.types))
    rows = []
    for name, table, ids in lookups:
        require_in_range(name, ids, len(table))
        rows.append(nan_outside_range(jnp.asarray(table)[ids], ids[..., None], len(table)))
    x = layer_norm(params.norm, sum(rows[1:], rows[0]), config.epsilon)
    x *= dropout_mask(key, 0, config.dropout, x)
    return x if params.projection is None else dense(params.projection, x)


def split_heads(qkv: jax.Array, heads: int) -> jax.Array:
    """Splits [..., length, 3 * width] into [3, ..., heads, length, head width]."""
    return jnp.moveaxis(qkv.reshape(*qkv.shape[:-1], 3, heads, -1), -3, 0).swapaxes(-2, -3)


def join_heads(x: jax.Array) -> jax.Array:
    """Joins [..., heads, length, head width] into [..., length, width]."""
    return x.swapaxes(-2, -3).reshape(*x.shape[:-3], x.shape[-2], -1)


def may_attend(segments: jax.Array) -> jax.Array:
    """Returns which tokens share a segment, [..., 1 for the heads, length, length]."""
    return segments[..., None, :, None] == segments[..., None, None, :]


def distance_bias(distances: jax.Array, length: int) -> jax.Array:
    """Returns the bias between every two places in a row, [heads, length, length].

    Half the buckets are for each direction. Of those, half hold one distance each, and the rest
    widen geometrically up to a distance of 128 (Raffel and others, 2020).
    """
    offsets = np.arange(length) - np.arange(length)[:, None]
    half, exact, apart = len(distances) // 2, len(distances) // 4, abs(offsets)
    far = exact + np.log2(apart.clip(1) / exact) / np.log2(128 / exact) * (half - exact)
    buckets = np.where(apart < exact, apart, far.astype(int).clip(max=half - 1))
    return jnp.asarray(distances).T[:, np.where(offsets > 0, half + buckets, buckets)]


def attention(
    qkv: jax.Array, segments: jax.Array, config: Config, key: Any = None, distances: Any = None
) -> jax.Array:
    """Returns softmax(Q K^T / sqrt(head width)) V, [..., length, width], given Q, K and V.

    `distances` is `Encoder.distances`, whose bias is added inside the softmax.
    """
    queries, keys, values = split_heads(qkv, config.heads)
    scores = at_least_float32(queries * queries.shape[-1] ** -0.5 @ keys.mT)
    if distances is not None:
        scores += distance_bias(distances, scores.shape[-1])
    scores += jnp.where(may_attend(segments), 0, -1e30)
    odds = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    kept = odds * dropout_mask(key, 1, config.attention_dropout, odds)
    # Dividing after the product touches far fewer numbers than dividing before it.
    mixed = kept.astype(qkv.dtype) @ values / odds.sum(-1, keepdims=True)
    return join_heads(mixed).astype(qkv.dtype)


def after_attention(
    layer: Layer, x: jax.Array, mixed: jax.Array, config: Config, key: Any = None
) -> jax.Array:
    """Returns a layer's output given its input and its attention; each token is treated alone."""
    change = dense(layer.output, mixed) * dropout_mask(key, 2, config.dropout, x)
    x = layer_norm(layer.attention_norm, x + change, config.epsilon)
    change = dense(layer.down, gelu(dense(layer.up, x))) * dropout_mask(key, 3, config.dropout, x)
    return layer_norm(layer.output_norm, x + change, config.epsilon)


def apply_layer(
    layer: Layer,
    x: jax.Array,
    segments: jax.Array,
    config: Config,
    key: Any = None,
    distances: Any = None,
) -> jax.Array:
    """Runs one layer on x [..., length, width], and returns vectors of the same shape."""
    qkv, dtype = dense(layer.qkv, x), layer.qkv.weight.dtype
    is_plain = distances is None and (key is None or not config.attention_dropout)
    can_fuse = fused_attention.is_supported(dtype, config.width // config.heads, x.shape[-2])
    if config.fused_attention and is_plain and can_fuse:
        mixed = jax.lax.platform_dependent(
            cuda=lambda: fused_attention.attention(qkv, may_attend(segments), config.heads, dtype),
            default=lambda: attention(qkv, segments, config),
        )
    else:
        mixed = attention(qkv, segments, config, key, distances)
    return after_attention(layer, x, mixed, config, key)


def apply(params: Encoder, tokens: Tokens, key: jax.Array | None = None) -> jax.Array:
    """Returns a vector for each token, [batch, length, width]. A key switches dropout on.

    >>> params = jax.eval_shape(lambda: init(jax.random.key(0), Config(30522, layers=1)))
    >>> ids = np.array([[101, 7592, 102]])
    >>> tokens = Tokens(ids, 0 * ids, positions=np.arange(3)[None], segments=np.ones_like(ids))
    >>> jax.eval_shape(apply, params, tokens).shape
    (1, 3, 768)
    """
    x = embed(params.embeddings, tokens, params.config, key)
    run = jax.checkpoint(apply_layer, static_argnums=3) if params.config.remat else apply_layer
    for depth, layer in enumerate(params.layers):
        layer_key = None if key is None else jax.random.fold_in(key, depth + 1)
        x = run(layer, x, tokens.segments, params.config, layer_key, params.distances)
    return x
