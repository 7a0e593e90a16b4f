"""Calling optax, and additions to it: row-wise Adagrad, a safe warm-up, and freezing."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxnlp.errors import JaxnlpError, require_count, require_number
from jaxnlp.trees import PyTree, path_name


def optimizer_update(
    optimizer: optax.GradientTransformation,
    grads: PyTree,
    opt_state: optax.OptState,
    params: PyTree,
    *,
    value: jax.Array,
    value_fn: Callable[[PyTree], jax.Array],
    grad_fn: Callable[[PyTree], PyTree],
) -> tuple[PyTree, optax.OptState]:
    """Returns `(updates, new_opt_state)`, passing the extra arguments that some optimizers take."""
    extra = {"value": value, "grad": grads, "value_fn": value_fn}
    # Line searches and SAM refuse arguments that they do not know.
    if has_state(opt_state, "SAMState"):
        extra = {"grad_fn": lambda params, _: grad_fn(params)}
    if has_state(opt_state, "SophiaState"):
        extra["obj_fn"] = value_fn
    return optax.with_extra_args_support(optimizer).update(grads, opt_state, params, **extra)


def descend(
    optimizer: optax.GradientTransformation,
    loss: Callable[[PyTree], jax.Array],
    opt_state: optax.OptState,
    params: PyTree,
) -> tuple[PyTree, optax.OptState]:
    """Returns `(updates, new_opt_state)` for a plain function of the parameters."""
    value, grads = jax.value_and_grad(loss)(params)
    return optimizer_update(
        optimizer, grads, opt_state, params, value=value, value_fn=loss, grad_fn=jax.grad(loss)
    )


def has_state(opt_state: optax.OptState, *kinds: str) -> bool:
    """Returns whether an optimizer's state has a part of one of the named classes."""

    def matches(part: object) -> bool:
        return type(part).__name__ in kinds

    return any(map(matches, jax.tree.leaves(opt_state, is_leaf=matches)))


def require_supported(opt_state: optax.OptState) -> None:
    """Raises an error for an optimizer that does not take a plain gradient of the parameters."""
    if has_state(opt_state, "LookaheadState"):
        raise JaxnlpError(
            "optax.lookahead keeps two sets of parameters but takes one gradient, so it cannot "
            "train here; use its inner optimizer, or optax.contrib.schedule_free for averaging"
        )
    if has_state(opt_state, "DifferentiallyPrivateAggregateState"):
        raise JaxnlpError(
            "optax.contrib.dpsgd needs a gradient for each example, and a step has one for the "
            "batch, so it would give no privacy; train it in a loop of your own with jax.vmap"
        )


class RowAdagradState(NamedTuple):
    """The state of `row_adagrad`."""

    squares: PyTree  # [rows] for each parameter


def row_adagrad(
    learning_rate: optax.ScalarOrSchedule, initial: float | PyTree = 0.1
) -> optax.GradientTransformation:
    """Returns Adagrad with one accumulator for each row, which halves a table's memory traffic.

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
    """Returns a schedule that rises linearly to `peak` and falls again, and is zero at no step.

    >>> [round(float(warmup_schedule(1.0, steps=5, warmup=1)(step)), 2) for step in range(5)]
    [0.5, 1.0, 0.75, 0.5, 0.25]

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
    """Returns an optimizer that leaves the named parameters alone, under weight decay too.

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
