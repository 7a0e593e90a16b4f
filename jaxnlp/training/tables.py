"""Row-sparse updates: shrink the problem to the rows that a step names, and put them back.

The loss is the same as for a dense step. It indexes a table with ids from the batch, and does
not notice that the table is now a few gathered rows and that the ids were renumbered to match.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxnlp.errors import JaxnlpError
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree, leaf_at, named_leaves, replace_leaves


@dataclass(frozen=True)
class Table:
    """Declares that the loss reads a parameter only as `parameter[ids]`.

    A step then costs time in proportion to the ids, not to the table. Rows that it does not
    name are left alone: unlike in a dense step, they get no momentum and no weight decay.

    Attributes:
        parameter: The table's dotted path in the parameters, such as "layers.0.weight".
        ids: The path of its ids in the batch. They may have any shape, and may repeat. The loss
            must use them for nothing but indexing the declared tables.
        padding: An id whose row is never updated, such as -1. The loss masks it out.
        distinct: A promise that a microbatch's ids are a vector in which only padding repeats.
            That saves merging repeats. Index with brackets, not with `take`.
    """

    parameter: str
    ids: str
    padding: int | None = None
    distinct: bool = False

    def check(self, params: PyTree, batch: PyTree) -> None:
        """Refuses ids outside the table, which compiled code would clamp without a word."""
        size = len(leaf_at(params, self.parameter, "parameters"))
        ids = np.asarray(leaf_at(batch, self.ids, "batch"))
        if ids.dtype.kind not in "iu":
            raise JaxnlpError(f"the ids {self.ids!r} must be integers; got {ids.dtype}")
        if ids.min(initial=0) >= 0 and ids.max(initial=0) < size:
            return
        outside = ((ids < 0) | (ids >= size)) & (ids != self.padding if self.has_padding else True)
        if outside.any():
            raise JaxnlpError(
                f"{self.ids!r} holds the id {ids[outside][0]}, but the table {self.parameter!r} "
                f"has rows 0 to {size - 1}"
            )

    @property
    def has_padding(self) -> bool:
        return self.padding is not None


@dataclass(frozen=True)
class _Slots:
    """One slot for each occurrence of an id. Each id elects one of its slots to stand for it."""

    rows: jax.Array  # [slots] the row that each slot is read from
    elected: jax.Array | tuple[()]  # shaped like the ids: the slot that stands for each
    targets: jax.Array  # [slots] the row that it is written to; past the end for none


def _elect(ids: jax.Array, table: Table, size: int) -> _Slots:
    rows = ids.ravel().astype(jnp.int32)
    slots = jnp.arange(len(rows), dtype=jnp.int32)
    named = jnp.where(rows == table.padding, size, rows) if table.has_padding else rows
    if table.distinct and ids.shape[:-1] == (1,):
        return _Slots(rows, (), named)  # indexing with () gives all the rows, at no cost
    # Whichever write lands last wins the election, which is much cheaper than a sort.
    elected = jnp.zeros(size + 1, jnp.int32).at[named].set(slots)[named]
    return _Slots(rows, elected.reshape(ids.shape), jnp.where(elected == slots, named, size))


def shrink(
    state: TrainState,
    batch: PyTree,
    tables: Sequence[Table],
    optimizer: optax.GradientTransformation,
) -> tuple[TrainState, PyTree, Callable[[TrainState], TrainState]]:
    """The state and batch with each table cut down to the named rows, and the way back.

    The loss reads only elected slots, so differentiating it adds up the gradients of repeated
    ids there, across microbatches and devices too.
    """
    _check_declarations(state.params, tables)
    slots_of_ids: dict[str, _Slots] = {}
    slots_of_leaf: dict[str, _Slots] = {}
    renumbered = {}
    for table in tables:
        ids = leaf_at(batch, table.ids, "batch")
        if table.ids not in slots_of_ids:
            size = len(leaf_at(state.params, table.parameter, "parameters"))
            slots_of_ids[table.ids] = _elect(ids, table, size)
        slots = slots_of_ids[table.ids]
        renumbered[table.ids] = slots.elected
        slots_of_leaf |= dict.fromkeys(_row_leaves(state, table, optimizer, ids.size), slots)

    whole = named_leaves(state)
    rows = {name: whole[name][slots.rows] for name, slots in slots_of_leaf.items()}

    def restore(updated: TrainState) -> TrainState:
        new_rows = named_leaves(updated)
        written = {
            name: whole[name].at[slots.targets].set(new_rows[name], mode="drop")
            for name, slots in slots_of_leaf.items()
        }
        return replace_leaves(updated, written)

    return replace_leaves(state, rows), replace_leaves(batch, renumbered), restore


def _check_declarations(params: PyTree, tables: Sequence[Table]) -> None:
    if len({table.parameter for table in tables}) < len(tables):
        raise JaxnlpError("a table is declared twice; stack all its ids in one array of the batch")
    kinds = {
        (table.ids, len(leaf_at(params, table.parameter, "parameters")), table.padding)
        for table in tables
    }
    if len(kinds) > len({table.ids for table in tables}):
        raise JaxnlpError("tables that share their ids must have the same length and padding")


def _row_leaves(
    state: TrainState, table: Table, optimizer: optax.GradientTransformation, slots: int
) -> list[str]:
    """The table and the optimizer's arrays that have a row for each of its rows.

    They are found by asking the optimizer what its state would be for tables of other shapes.
    """
    parameter = leaf_at(state.params, table.parameter, "parameters")
    size, *width = parameter.shape

    def state_shapes(*shape: int) -> dict[str, tuple[int, ...]]:
        resized = {table.parameter: jax.ShapeDtypeStruct(shape, parameter.dtype)}
        opt_state = jax.eval_shape(optimizer.init, replace_leaves(state.params, resized))
        return {name: leaf.shape for name, leaf in named_leaves({"opt_state": opt_state}).items()}

    slots += slots == size
    actual, shorter = state_shapes(size, *width), state_shapes(slots, *width)
    wider = state_shapes(size, *(n + 1 for n in width))
    by_row = [name for name, shape in actual.items() if shorter.get(name) != shape]
    for name, shape in actual.items():
        if name in by_row:
            can_slice = shape[:1] == (size,) and shorter.get(name) == (slots, *shape[1:])
        else:
            can_slice = wider.get(name) == shape  # else it holds statistics across rows
        if not can_slice:
            raise JaxnlpError(
                f"the optimizer's {name} of shape {shape} cannot be sliced by the rows of "
                f"{table.parameter!r}; use one such as SGD, Adagrad or Adam, or leave tables out"
            )
    if any(map(_delays_updates, jax.tree.leaves(state.opt_state, is_leaf=_delays_updates))):
        raise JaxnlpError(
            "an optimizer that holds updates back would lose them for rows that the last step "
            "does not name; accumulate with microbatches= instead"
        )
    return [f"params.{table.parameter}".rstrip("."), *by_row]


def _delays_updates(state: object) -> bool:
    return isinstance(state, optax.MultiStepsState | optax.ApplyEvery)
