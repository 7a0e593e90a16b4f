"""Trying a loss and an optimizer on made-up data, to see that row-sparse steps equal dense ones.

The trials run once, while the step is being traced, so they have shapes to go by but no values.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxnlp.errors import JaxnlpError
from jaxnlp.training.checks.trials import agree, made_up, run_now, shapes_of
from jaxnlp.training.data.sources import Microbatches
from jaxnlp.training.gradient import Objective
from jaxnlp.training.optimizers import descend, has_state
from jaxnlp.training.sparse_rows import (
    LAYOUTS,
    Gathered,
    Layout,
    Table,
    assign_slots,
    gather_rows,
    leaves_by_row,
)
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree, leaf_at, named_leaves, replace_leaves

TRIALS = 4
TRIAL_ROWS, NAMED_ROWS = 9, 4  # of the tables on which an optimizer is tried


def checked_gather(
    objective: Objective,
    optimizer: optax.GradientTransformation,
    tables: Sequence[Table],
    state: TrainState,
    microbatches: Microbatches,
) -> Gathered:
    """Returns what `gather_rows` does, or raises an error if the step would then be wrong."""
    if has_state(state.opt_state, "MultiStepsState", "ApplyEvery", "SAMState"):
        raise JaxnlpError(
            "an optimizer that holds updates back would lose them for rows that the last step "
            "does not name; accumulate with microbatches= instead, or leave tables out"
        )
    layout = LAYOUTS[0]
    if any(table.verify for table in tables):
        _require_rows_independent(optimizer, tables, shapes_of(state.params))
        layout = _layout_for(objective, tables, *shapes_of((state, microbatches)))
    return gather_rows(optimizer, tables, state, microbatches, layout)


def _layout_for(
    objective: Objective, tables: Sequence[Table], state: TrainState, microbatches: Microbatches
) -> Layout:
    """Returns the first layout under which the loss is the same for short and whole tables."""

    def both_ways(layout: Layout, seed: jax.Array, ids: dict[str, jax.Array]) -> tuple[Any, Any]:
        params, model_state, batch = made_up((state.params, state.model_state, microbatches), seed)
        batch = batch.replace(batch=replace_leaves(batch.batch, ids))
        slots = assign_slots(tables, params, batch, layout)
        whole = named_leaves(params)
        rows = {table.parameter: whole[table.parameter][slots[table.ids].rows] for table in tables}
        new_ids = {name: each.new_ids for name, each in slots.items()}

        def outputs(params: PyTree, batch: PyTree) -> PyTree:
            first = jax.tree.map(lambda leaf: leaf[0], batch)
            return objective.call(params, model_state, first, jax.random.key(0))[:2]

        short = outputs(replace_leaves(params, rows), replace_leaves(batch.batch, new_ids))
        return short, outputs(params, batch.batch)

    trials = [
        (seed, {each.ids: _made_up_ids(each, state, microbatches, seed) for each in tables})
        for seed in range(TRIALS)
    ]
    has_padding = any(table.padding is not None for table in tables)
    for layout in LAYOUTS if has_padding else LAYOUTS[:1]:
        if all(agree(*pair) for pair in run_now(jax.tree_util.Partial(both_ways, layout), trials)):
            return layout
    names = " and ".join(repr(table.parameter) for table in tables)
    raise JaxnlpError(
        f"the loss changes when {names} is cut down to the rows in use. It must read a table only "
        "as table[ids], and use the ids for nothing else but masking the Table's padding: declare "
        "padding=, put a copy of the ids in the batch for any other use, or leave tables out"
    )


def _made_up_ids(table: Table, state: TrainState, like: Microbatches, seed: int) -> np.ndarray:
    """Returns random ids, with plenty of those that a loss is likely to treat specially."""
    rng, ids = np.random.default_rng(seed), leaf_at(like.batch, table.ids, "batch")
    size = len(leaf_at(state.params, table.parameter, "parameters"))
    size = min(size, int(np.iinfo(ids.dtype).max))
    special = [0, size - 1] if table.padding is None else [0, size - 1, *[table.padding] * 3]
    is_special = rng.random(ids.shape) < 0.4
    chosen = np.where(
        is_special, rng.choice(special, ids.shape), rng.integers(size, size=ids.shape)
    )
    return chosen.astype(ids.dtype)


def _require_rows_independent(
    optimizer: optax.GradientTransformation, tables: Sequence[Table], params: PyTree
) -> None:
    """Raises an error if a row's update depends on rows that have no gradient."""
    by_row = [name for table in tables for name in leaves_by_row(optimizer, table, params)]
    names = [table.parameter for table in tables]
    short = {
        name: jax.ShapeDtypeStruct((TRIAL_ROWS, *leaf.shape[1:]), leaf.dtype)
        for name, leaf in named_leaves(params).items()
        if name in names
    }

    def take(tree: PyTree, paths: Sequence[str], rows: jax.Array) -> PyTree:
        leaves = named_leaves(tree)
        return replace_leaves(tree, {path: leaves[path][rows] for path in paths if path in leaves})

    def both_ways(state: TrainState, number: jax.Array) -> tuple[TrainState, Any]:
        rows = number + jnp.arange(NAMED_ROWS)

        def loss(params: PyTree) -> jax.Array:
            scale = 100.0 ** (number - 1)  # so that any clipping acts in some step
            return scale * sum(jnp.sin(9 * leaf).real.sum() for leaf in jax.tree.leaves(params))

        gathered = take(state, by_row, rows)
        sparse, _ = descend(optimizer, loss, gathered.opt_state, gathered.params)
        dense, opt_state = descend(
            optimizer, lambda params: loss(take(params, names, rows)), state.opt_state, state.params
        )
        state = state.replace(params=optax.apply_updates(state.params, dense), opt_state=opt_state)
        return state, (sparse, take(dense, names, rows))

    def some_steps() -> Any:
        state = TrainState.create(made_up(replace_leaves(params, short), 1), optimizer)
        return jax.lax.scan(both_ways, state, jnp.arange(TRIALS))[1]

    [updates] = run_now(some_steps, [()])
    if not all(agree(*jax.tree.map(lambda x, i=i: x[i], updates)) for i in range(TRIALS)):
        raise JaxnlpError(
            "the optimizer's update of a row depends on the rest of its table, as with a norm of "
            "the parameters, so it cannot be row-sparse; use one such as SGD, Adagrad or Adam for "
            "the table (see optax.partition), or leave tables out"
        )
