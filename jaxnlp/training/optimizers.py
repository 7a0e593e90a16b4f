"""Additions to optax: an optimizer for large tables, a safe warm-up, and freezing."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxnlp.errors import JaxnlpError, require_count, require_number
from jaxnlp.trees import PyTree, path_name


class RowAdagradState(NamedTuple):
    squares: PyTree  # [rows] for each parameter


def row_adagrad(
    learning_rate: optax.ScalarOrSchedule, initial: float | PyTree = 0.1
) -> optax.GradientTransformation:
    """Adagrad with one accumulator for each row, which halves a table's memory traffic.

        squares += mean(gradient ** 2 along the row)
        update = -learning_rate * gradient / sqrt(squares)

    Args:
        learning_rate: A number or a schedule.
        initial: Where the accumulators start: above zero, one number or a pytree prefix of the
            parameters. Rows with little gradient move as under SGD at rate / sqrt(initial).
    """
    for start in jax.tree.leaves(initial):
        require_number("the initial accumulator", start, positive=True)

    def init(params: PyTree) -> RowAdagradState:
        def fill(start: float, part: PyTree) -> PyTree:
            return jax.tree.map(lambda p: jnp.full_like(p, start, shape=p.shape[:1]), part)

        return RowAdagradState(jax.tree.map(fill, initial, params))

    def update(
        grads: PyTree, state: RowAdagradState, params: PyTree = None
    ) -> tuple[PyTree, RowAdagradState]:
        def along_row(grad: jax.Array) -> tuple[int, ...]:
            return tuple(range(1, grad.ndim))

        squares = jax.tree.map(lambda g, s: s + (g * g).mean(along_row(g)), grads, state.squares)
        updates = jax.tree.map(
            lambda g, s: g * jnp.expand_dims(jax.lax.rsqrt(s), along_row(g)), grads, squares
        )
        return updates, RowAdagradState(squares)

    scale = optax.GradientTransformation(init, update)
    return optax.chain(scale, optax.scale_by_learning_rate(learning_rate))


def warmup_schedule(peak: float, steps: int, warmup: float | int = 0.1) -> optax.Schedule:
    """Rises in a line to `peak`, then falls in a line. Every step gets a rate above zero.

    Args:
        peak: The highest learning rate.
        steps: The length of the run.
        warmup: The steps spent rising, or their share of the run if below 1. It is cut to half
            the run, so that a short run still reaches the peak.
    """
    require_number("peak", peak, positive=True)
    require_count("steps", steps)
    require_number("warmup", warmup)
    rising = min(round(warmup * steps if warmup < 1 else warmup), steps // 2)

    def schedule(count: jax.typing.ArrayLike) -> jax.Array:
        step = jnp.asarray(count)
        up, down = (step + 1) / (rising + 1), (steps - step) / (steps - rising)
        return peak * jnp.maximum(jnp.minimum(up, down), 0)

    return schedule


def freeze(optimizer: optax.GradientTransformation, *names: str) -> optax.GradientTransformation:
    """Keeps the named parameters exactly as they are, weight decay included.

    A name is a dotted path, and covers all that lies under it: "layers.0".
    """

    def covers(name: str, leaf: str) -> bool:
        return leaf == name or leaf.startswith(f"{name}.")

    def label(params: PyTree) -> PyTree:
        leaves = [path_name(path) for path, _ in jax.tree.leaves_with_path(params)]
        for name in names:
            if not any(covers(name, leaf) for leaf in leaves):
                raise JaxnlpError(f"cannot freeze {name!r}; the parameters are {leaves}")
        labels = ["frozen" if any(covers(n, leaf) for n in names) else "free" for leaf in leaves]
        return jax.tree.unflatten(jax.tree.structure(params), labels)

    return optax.partition({"free": optimizer, "frozen": optax.set_to_zero()}, label)
