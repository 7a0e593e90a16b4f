"""Adding up a step's microbatches, one after another and across devices."""

from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnlp.devices import AXIS
from jaxnlp.training.data import Microbatches
from jaxnlp.training.objective import Sums
from jaxnlp.trees import PyTree

SumsOfOne: TypeAlias = Callable[[PyTree, PyTree, Microbatches, jax.Array], tuple[Sums, PyTree]]


def add_up(
    sums_of_one: SumsOfOne,
    params: PyTree,
    model_state: PyTree,
    microbatches: Microbatches,
    key: jax.Array,
    mesh: Mesh | None,
) -> tuple[Sums, PyTree]:
    """The sums over all the microbatches, and the model's new state.

    Each microbatch gets a key from its own number and starts from the same model state, so the
    result does not depend on which device ran it.
    """
    count = len(jax.tree.leaves(microbatches)[0])
    if count == 1:
        return sums_of_one(params, model_state, _spread_examples(microbatches[0], mesh), key)

    def add_share(shared: PyTree, share: Microbatches, numbers: jax.Array) -> PyTree:
        params, model_state, key = shared

        def terms(one: Microbatches, number: jax.Array) -> PyTree:
            sums, new_state = sums_of_one(params, model_state, one, jax.random.fold_in(key, number))
            return sums, jax.tree.map(lambda a, b: (a - b) * sums.weight, new_state, model_state)

        def add(total: PyTree, item: tuple[Microbatches, jax.Array]) -> tuple[PyTree, None]:
            one, number = item
            # Pure padding is skipped, not masked: the loss may divide by zero on it.
            is_real = (number < count) & (one.weights.sum() > 0)
            return jax.lax.cond(
                is_real, lambda: jax.tree.map(jnp.add, total, terms(one, number)), lambda: total
            ), None

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(terms, share[0], numbers[0]))
        total = jax.lax.scan(add, zeros, (share, numbers))[0]
        return total if mesh is None else jax.lax.psum(total, AXIS)

    shared = params, model_state, key
    if mesh is None:
        sums, change = add_share(shared, microbatches, jnp.arange(count))
    else:
        numbers = jnp.arange(count + -count % mesh.size)
        padded = (
            microbatches[jnp.minimum(numbers, count - 1)] if count % mesh.size else microbatches
        )
        whole, split = PartitionSpec(), PartitionSpec(AXIS)
        sums, change = jax.shard_map(
            add_share, mesh=mesh, in_specs=(whole, split, split), out_specs=whole, check_vma=False
        )(shared, padded, numbers)

    def apply_mean_change(old: jax.Array, change: jax.Array) -> jax.Array:
        mean = per_unit_weight(change, sums.weight)
        is_count = jnp.issubdtype(old.dtype, jnp.integer)
        return old + (mean.round() if is_count else mean).astype(old.dtype)

    return sums, jax.tree.map(apply_mean_change, model_state, change)


def per_unit_weight(total: jax.Array, weight: jax.Array) -> jax.Array:
    return (total / jnp.where(weight > 0, weight, 1)).astype(total.dtype)


def _spread_examples(one: Microbatches, mesh: Mesh | None) -> Microbatches:
    """Asks the compiler to split a lone microbatch by example, which changes no result."""
    if mesh is None:
        return one
    by_example = NamedSharding(mesh, PartitionSpec(AXIS))

    def spread(leaf: jax.Array) -> jax.Array:
        has_examples = one.weights is None or leaf.shape[:1] == one.weights.shape[:1]
        return (
            jax.lax.with_sharding_constraint(leaf, by_example)
            if leaf.ndim and has_examples
            else leaf
        )

    return jax.tree.map(spread, one)
