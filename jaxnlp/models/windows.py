"""Context windows as shifts along the first axis.

A band is a list with an array [length, ...] for each offset: the diagonals of a banded matrix.
Autodiff would turn each shift's gradient into a padded array of its own. The rules here write
it as one more window sum, which compiles to a single loop.
"""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

Band: TypeAlias = list[jax.Array]


def offsets(window: int) -> list[int]:
    return [offset for offset in range(-window, window + 1) if offset]


def shifted(x: jax.Array, window: int, fill: int = 0) -> list[jax.Array]:
    """For each offset, the array whose position i holds `x[i + offset]`."""
    padded = jnp.pad(x, [(window, window)] + [(0, 0)] * (x.ndim - 1), constant_values=fill)
    return [padded[window + offset : window + offset + len(x)] for offset in offsets(window)]


def transpose(band: Band) -> Band:
    """Entry (i, i + k) of the transpose is entry (i + k, i): diagonal -k, shifted by k."""
    return [shifted(diagonal, len(band) // 2)[i] for i, diagonal in enumerate(reversed(band))]


@jax.custom_vjp
def window_sum(band: Band, x: jax.Array) -> jax.Array:
    """`band @ x`: at i, the sum over offsets of `band[offset][i] * x[i + offset]`."""
    terms = [
        w[..., None] * other for w, other in zip(band, shifted(x, len(band) // 2), strict=True)
    ]
    return sum(terms[1:], terms[0])


def _window_dots(x: jax.Array, y: jax.Array, window: int) -> Band:
    """The band of `x @ y.T`: for each offset, `x[i] . y[i + offset]`."""
    return [(x * other).sum(-1) for other in shifted(y, window)]


def _window_sum_backward(saved: tuple[Band, jax.Array], d_sum: jax.Array) -> tuple[Band, Any]:
    band, x = saved
    return window_dots(d_sum, x, len(band) // 2), window_sum(transpose(band), d_sum)


def _window_dots_backward(window: int, saved: Any, d_band: Band) -> tuple[jax.Array, jax.Array]:
    x, y = saved
    return window_sum(d_band, y), window_sum(transpose(d_band), x)


window_dots = jax.custom_vjp(_window_dots, nondiff_argnums=(2,))
window_dots.defvjp(lambda x, y, window: (window_dots(x, y, window), (x, y)), _window_dots_backward)
window_sum.defvjp(lambda band, x: (window_sum(band, x), (band, x)), _window_sum_backward)
