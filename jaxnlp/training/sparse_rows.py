"""Row-sparse updates: gather the rows that a step uses, train them, and scatter them back.

The loss is the same as for a dense step. It indexes a table with ids from the batch, and does
not notice that the table is now a few gathered rows and that the ids were renumbered to match.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxnlp.errors import JaxnlpError
from jaxnlp.training.data.sources import Microbatches
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree, leaf_at, named_leaves, replace_leaves

# Up to this many rows for each id, clearing a number for every row is cheaper than sorting the ids.
MOST_ROWS_PER_ID = 256


@dataclass(frozen=True)
class Table:
    """Declares that the loss reads a parameter only as `parameter[ids]`.

    A step then costs time in proportion to the ids, not to the table. Rows that it does not
    name are left alone: unlike in a dense step, they get no momentum and no weight decay.

    Attributes:
        parameter: The table's dotted path in the parameters, such as "layers.0.weight".
        ids: The path of its ids in the batch. They may have any shape, and may repeat. The loss
            uses them only to index the declared tables and to mask the padding.
        padding: An id whose row is never updated, such as -1 or 0.
        distinct: A promise that a microbatch's ids are a vector in which only padding repeats.
            With `verify=False` that saves merging repeats: the loss then gets `()` for the ids,
            which it can use only between brackets.
        verify: Whether to try the loss and the optimizer on made-up data first, and refuse them
            if a row-sparse step would differ from a dense one. That costs two compilations.
    """

    parameter: str
    ids: str
    padding: int | None = None
    distinct: bool = False
    verify: bool = True

    def check(self, params: PyTree, batch: PyTree) -> None:
        """Raises an error for ids outside the table, which compiled code would clamp silently."""
        size = _size(self, params)
        ids = np.asarray(leaf_at(batch, self.ids, "batch"))
        if ids.dtype.kind not in "iu":
            raise JaxnlpError(f"the ids {self.ids!r} must be integers; got {ids.dtype}")
        if ids.min(initial=0) >= 0 and ids.max(initial=0) < size:
            return
        outside = (ids < 0) | (ids >= size)
        if self.padding is not None:
            outside &= ids != self.padding
        if outside.any():
            raise JaxnlpError(
                f"{self.ids!r} holds the id {ids[outside][0]}, but the table {self.parameter!r} "
                f"has rows 0 to {size - 1}"
            )


def _size(table: Table, params: PyTree) -> int:
    return len(leaf_at(params, table.parameter, "parameters"))


# A loss may find the padding by its id or from the table's length, and shortening the table
# separates the two. Each layout maps (padding id, rows in the table, rows gathered) to the new
# padding id and the short table's length. The cheapest come first.
Layout: TypeAlias = Callable[[int, int, int], tuple[int, int]]
LAYOUTS: tuple[Layout, ...] = (
    lambda padding, size, length: (padding, length),  # keeps its id
    lambda padding, size, length: (padding - size + length, length),  # keeps its place from the end
    lambda padding, size, length: (padding, max(length, padding + 1)),  # keeps its id and its row
)


class Slots(NamedTuple):
    """The rows of a short table. Of an id's occurrences, one slot stands for them all."""

    rows: jax.Array  # [slots] the row that each slot is read from
    targets: jax.Array  # [slots] the row that it is written to; past the end for none
    new_ids: Any  # shaped like the ids: the slot that stands for each


def assign_slots(
    tables: Sequence[Table], params: PyTree, microbatches: Microbatches, layout: Layout
) -> dict[str, Slots]:
    """Returns the slots for each array of ids that the tables name, by its path in the batch."""
    if len({table.parameter for table in tables}) < len(tables):
        raise JaxnlpError("a table is declared twice; stack all its ids in one array of the batch")
    by_ids = {table.ids: table for table in tables}
    if len({(each.ids, _size(each, params), each.padding) for each in tables}) > len(by_ids):
        raise JaxnlpError("tables that share their ids must have the same length and padding")
    return {
        name: _slots(table, _size(table, params), microbatches, layout)
        for name, table in by_ids.items()
    }


def _slots(table: Table, size: int, microbatches: Microbatches, layout: Layout) -> Slots:
    ids = leaf_at(microbatches.batch, table.ids, "batch")
    rows = ids.ravel().astype(jnp.int32)
    named = rows if table.padding is None else jnp.where(rows == table.padding, size, rows)
    # Repeats come back with several microbatches, and with the examples that pad a short one.
    is_one_whole_vector = ids.shape[:-1] == (1,) and not microbatches.short_size
    if table.distinct and not table.verify and is_one_whole_vector:
        return Slots(rows, named, ())  # indexing with () gives all the rows, at no cost

    new_ids = _representatives(named, size)
    targets = jnp.where(new_ids == jnp.arange(len(rows)), named, size)
    if table.padding is None:
        return Slots(rows, targets, new_ids.reshape(ids.shape))

    # The padding gets a slot of its own, where indexing with its new id leads.
    padding_id, length = layout(table.padding, size, len(rows) + 1)
    slot = int(np.clip(padding_id + length if padding_id < 0 else padding_id, 0, length - 1))
    new_ids = jnp.where(named == size, padding_id, new_ids + (new_ids >= slot))

    def with_padding_slot(values: jax.Array, fill: int) -> jax.Array:
        values = jnp.pad(values, (0, length - 1 - len(values)), constant_values=fill)
        return jnp.concatenate([values[:slot], jnp.full(1, fill, values.dtype), values[slot:]])

    rows, targets = with_padding_slot(rows, table.padding), with_padding_slot(targets, size)
    return Slots(rows, targets, new_ids.reshape(ids.shape))


def _representatives(ids: jax.Array, size: int) -> jax.Array:
    """Returns, for each of [count] ids from 0 to `size`, one position that holds the same id.

    Every device must choose alike, so nothing here depends on the order of a scatter's writes.
    """
    positions = jnp.arange(len(ids), dtype=jnp.int32)
    if size <= MOST_ROWS_PER_ID * len(ids):
        return jnp.zeros(size + 1, jnp.int32).at[ids].max(positions)[ids]
    in_order, order = jax.lax.sort((ids, positions), num_keys=2)
    run_starts = jax.lax.cummax(jnp.where(in_order != jnp.roll(in_order, 1), positions, 0))
    return jnp.zeros_like(positions).at[order].set(order[run_starts], unique_indices=True)


class Gathered(NamedTuple):
    """A step's problem, cut down to the rows that it uses."""

    state: TrainState
    microbatches: Microbatches  # with the ids renumbered
    is_written: dict[str, jax.Array]  # for each table, [slots]: those that go back into it
    scatter_back: Callable[[TrainState], TrainState]


def gather_rows(
    optimizer: optax.GradientTransformation,
    tables: Sequence[Table],
    state: TrainState,
    microbatches: Microbatches,
    layout: Layout,
) -> Gathered:
    """Returns the state and the batch for the rows that this step uses, and how to put them back.

    The loss reads one slot for each id, so differentiating it adds up the gradients of repeated
    ids there, across microbatches and devices too.
    """
    slots = assign_slots(tables, state.params, microbatches, layout)
    slots_of_leaf = {
        name: slots[table.ids]
        for table in tables
        for name in leaves_by_row(optimizer, table, state.params)
    }
    whole = named_leaves(state)
    rows = {name: whole[name][each.rows] for name, each in slots_of_leaf.items()}

    def scatter_back(updated: TrainState) -> TrainState:
        new_rows = named_leaves(updated)
        written = {
            name: whole[name].at[each.targets].set(new_rows[name], mode="drop")
            for name, each in slots_of_leaf.items()
        }
        return replace_leaves(updated, written)

    batch = replace_leaves(microbatches.batch, {name: each.new_ids for name, each in slots.items()})
    is_written = {
        table.parameter: slots[table.ids].targets < _size(table, state.params) for table in tables
    }
    return Gathered(
        replace_leaves(state, rows), microbatches.replace(batch=batch), is_written, scatter_back
    )


def leaves_by_row(
    optimizer: optax.GradientTransformation, table: Table, params: PyTree
) -> list[str]:
    """Returns the paths in a `TrainState` of the table and of the optimizer's arrays for its rows.

    They are found by asking the optimizer what its state would be for tables of other shapes.
    """
    parameter = leaf_at(params, table.parameter, "parameters")
    size, *width = parameter.shape

    def state_shapes(*shape: int) -> dict[str, tuple[int, ...]]:
        resized = {table.parameter: jax.ShapeDtypeStruct(shape, parameter.dtype)}
        opt_state = jax.eval_shape(optimizer.init, replace_leaves(params, resized))
        return {name: leaf.shape for name, leaf in named_leaves({"opt_state": opt_state}).items()}

    actual, longer = state_shapes(size, *width), state_shapes(size + 1, *width)
    wider = state_shapes(size, *(n + 1 for n in width))
    by_row = [name for name, shape in actual.items() if longer.get(name) != shape]
    for name, shape in actual.items():
        if name in by_row:
            can_slice = shape[:1] == (size,) and longer.get(name) == (size + 1, *shape[1:])
        else:
            can_slice = wider.get(name) == shape  # else it holds statistics across rows
        if not can_slice:
            raise JaxnlpError(
                f"the optimizer's {name} of shape {shape} cannot be sliced by the rows of "
                f"{table.parameter!r}; use one such as SGD, Adagrad or Adam, or leave tables out"
            )
    return [f"params.{table.parameter}".rstrip("."), *by_row]
