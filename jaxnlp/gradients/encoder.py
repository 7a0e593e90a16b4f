"""One encoder layer, differentiated by hand. `d_x` is the loss's derivative by `x`."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from jaxnlp.models import encoder
from jaxnlp.models.dropout import dropout_mask
from jaxnlp.models.encoder import Config, Dense, Layer, Norm


def _rows(x: jax.Array) -> jax.Array:
    return x.reshape(-1, x.shape[-1])


def dense_backward(params: Dense, x: jax.Array, d_y: jax.Array) -> tuple[Dense, jax.Array]:
    """Returns the derivatives by a dense layer's parameters and by its input.

    Y = X W^T + b, so dW = dY^T X, db is the sum of dY's rows, and dX = dY W.
    """
    return Dense(_rows(d_y).T @ _rows(x), _rows(d_y).sum(0)), d_y @ params.weight


def layer_norm_backward(
    params: Norm, x: jax.Array, epsilon: float, d_y: jax.Array
) -> tuple[Norm, jax.Array]:
    """Returns the derivatives by LayerNorm's parameters and by its input.

    y = u * scale + shift, with u = (x - mean) / s and s = sqrt(variance + epsilon).

    Every x also moves the mean and the variance, which takes two projections off du:
    dx = (du - mean(du) - u * mean(du * u)) / s.
    """
    spread = jnp.sqrt(x.var(-1, keepdims=True) + epsilon)
    unit, d_unit = (x - x.mean(-1, keepdims=True)) / spread, d_y * params.scale
    d_x = d_unit - d_unit.mean(-1, keepdims=True) - unit * (d_unit * unit).mean(-1, keepdims=True)
    return Norm(_rows(d_y * unit).sum(0), _rows(d_y).sum(0)), d_x / spread


def gelu_slope(x: jax.Array) -> jax.Array:
    """Returns the slope of gelu(x) = x Phi(x): Phi(x) + x phi(x), of the normal distribution."""
    return 0.5 * (1 + jax.lax.erf(x / 2**0.5)) + x * jnp.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def attention_backward(
    qkv: jax.Array, segments: jax.Array, config: Config, key: Any, d_mixed: jax.Array
) -> jax.Array:
    """Returns the derivative of attention by its queries, keys and values, joined as in `qkv`.

    With S = c Q K^T, P = softmax(S) and O = (P * mask) V:

    dV = (P * mask)^T dO,    dP = (dO V^T) * mask,    dS = P * (dP - sum(dP * P) along each row),
    dQ = c dS K,    dK = c dS^T Q.
    """
    queries, keys, values = encoder.split_heads(qkv, config.heads)
    scale = queries.shape[-1] ** -0.5
    shares = jax.nn.softmax(scale * queries @ keys.mT, where=encoder.may_attend(segments))
    mask = dropout_mask(key, 1, config.attention_dropout, shares)
    d_out = d_mixed.reshape(*d_mixed.shape[:-1], config.heads, -1).swapaxes(-2, -3)
    d_shares = d_out @ values.mT * mask
    d_scores = scale * shares * (d_shares - (d_shares * shares).sum(-1, keepdims=True))
    parts = d_scores @ keys, d_scores.mT @ queries, (shares * mask).mT @ d_out
    return jnp.concatenate(list(map(encoder.join_heads, parts)), axis=-1)


def layer_backward(
    layer: Layer, x: jax.Array, segments: jax.Array, config: Config, key: Any, d_y: jax.Array
) -> tuple[Layer, jax.Array]:
    """Returns the derivatives by the parameters and the input of `models.encoder.apply_layer`.

    A residual sum hands its derivative whole to both of its terms.

    Args:
        layer: The layer's parameters.
        x: Its input, [batch, length, width].
        segments: The text that each token belongs to, [batch, length]; 0 marks padding.
        config: The encoder's sizes and dropout rates.
        key: The dropout key that the forward pass was given, or None for no dropout.
        d_y: The loss's derivative by the layer's output, shaped like `x`.
    """
    first_mask, second_mask = (dropout_mask(key, site, config.dropout, x) for site in (2, 3))
    qkv = encoder.dense(layer.qkv, x)
    mixed = encoder.attention(qkv, segments, config, key)
    first_sum = x + encoder.dense(layer.output, mixed) * first_mask
    middle = encoder.layer_norm(layer.attention_norm, first_sum, config.epsilon)
    wide = encoder.dense(layer.up, middle)
    active = encoder.gelu(wide)
    second_sum = middle + encoder.dense(layer.down, active) * second_mask

    output_norm, d_second = layer_norm_backward(layer.output_norm, second_sum, config.epsilon, d_y)
    down, d_active = dense_backward(layer.down, active, d_second * second_mask)
    up, d_middle = dense_backward(layer.up, middle, d_active * gelu_slope(wide))
    attention_norm, d_first = layer_norm_backward(
        layer.attention_norm, first_sum, config.epsilon, d_middle + d_second
    )
    output, d_mixed = dense_backward(layer.output, mixed, d_first * first_mask)
    d_qkv = attention_backward(qkv, segments, config, key, d_mixed)
    qkv_grads, d_x = dense_backward(layer.qkv, x, d_qkv)
    return Layer(qkv_grads, output, attention_norm, up, down, output_norm), d_x + d_first
