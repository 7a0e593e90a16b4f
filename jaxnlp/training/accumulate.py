"""Gradient accumulation: adding up a step's microbatches, in turn and across devices."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec

from jaxnlp.devices import AXIS
from jaxnlp.training.data.sources import Microbatches
from jaxnlp.training.gradient import Objective, Outcome, Sum
from jaxnlp.training.placement import Placement
from jaxnlp.trees import PyTree


def accumulate(
    objective: Objective,
    params: PyTree,
    model_state: PyTree,
    microbatches: Microbatches,
    key: jax.Array,
    *,
    grad: bool,
) -> Outcome:
    """Returns a whole step's sums, its gradient if asked, and the model's new state.

    The result is as if the microbatches ran in turn on one device, each with a key from its number.
    """
    count = len(jax.tree.leaves(microbatches)[0])
    placement = objective.placement
    shard = partial(_shard_examples, placement)
    if count == 1:
        return objective.measure(params, model_state, shard(microbatches[0]), key, grad=grad)

    # Devices cannot work apart if a state passes between microbatches, or if none has all of the
    # parameters.
    if placement.mesh is not None and placement.is_own_mesh and model_state is None:
        outcome = _on_each_device(objective, params, microbatches, key, grad)
    else:
        numbers = jnp.arange(count)
        outcome = _in_turn(objective, params, model_state, microbatches, numbers, key, grad, shard)
    sums, grads, model_state = outcome
    if grad and objective.reduction == "mean":
        grads = jax.tree.map(lambda total: Sum(total, sums.loss.weight).mean, grads)
    if grad:
        grads = jax.tree.map(lambda total, param: total.astype(param.dtype), grads, params)
    return sums, grads, model_state


def _in_turn(
    objective: Objective,
    params: PyTree,
    model_state: PyTree,
    microbatches: Microbatches,
    numbers: jax.Array,
    key: jax.Array,
    grad: bool,
    shard: Callable[[Microbatches], Microbatches],
) -> Outcome:
    """Adds up the microbatches' sums and weighted gradients. A number of -1 marks a filler."""

    def measure(model_state: PyTree, one: Microbatches, number: jax.Array) -> tuple[PyTree, PyTree]:
        own_key = jax.random.fold_in(key, number)
        sums, grads, model_state = objective.measure(
            params, model_state, shard(one), own_key, grad=grad
        )
        # The weight is at least float32, so that 16-bit gradients are added without overflow.
        weight = sums.loss.weight if objective.reduction == "mean" else jnp.float32(1)
        return (sums, jax.tree.map(lambda part: part * weight, grads)), model_state

    def add(carry: PyTree, item: tuple[Microbatches, jax.Array]) -> tuple[PyTree, None]:
        (totals, model_state), (one, number) = carry, item

        def with_this_one() -> PyTree:
            terms, new_state = measure(model_state, one, number)
            return jax.tree.map(jnp.add, totals, terms), new_state

        # Pure padding is skipped, not masked: the loss may divide by zero on it.
        is_real = (number >= 0) & (True if one.weights is None else one.weights.sum() > 0)
        return jax.lax.cond(is_real, with_this_one, lambda: carry), None

    shapes, _ = jax.eval_shape(measure, model_state, microbatches[0], numbers[0])
    start = jax.tree.map(jnp.zeros_like, shapes), model_state
    ((sums, grads), model_state), _ = jax.lax.scan(add, start, (microbatches, numbers))
    return sums, grads, model_state


def _on_each_device(
    objective: Objective,
    params: PyTree,
    microbatches: Microbatches,
    key: jax.Array,
    grad: bool,
) -> Outcome:
    """Deals whole microbatches out to the devices, and adds up what each accumulates."""
    mesh = objective.placement.mesh
    assert mesh is not None
    count = len(jax.tree.leaves(microbatches)[0])
    numbers = jnp.arange(count)
    if fillers := -count % mesh.size:
        numbers = jnp.pad(numbers, (0, fillers), constant_values=-1)
        microbatches = microbatches[numbers]

    def add_share(
        params: PyTree, key: jax.Array, share: Microbatches, numbers: jax.Array
    ) -> Outcome:
        return jax.lax.psum(
            _in_turn(objective, params, None, share, numbers, key, grad, lambda one: one), AXIS
        )

    whole, split = PartitionSpec(), PartitionSpec(AXIS)
    return jax.shard_map(
        add_share,
        mesh=mesh,
        in_specs=(whole, whole, split, split),
        out_specs=whole,
        check_vma=False,
    )(params, key, microbatches, numbers)


def _shard_examples(placement: Placement, one: Microbatches) -> Microbatches:
    """Asks the compiler to split one microbatch by example, which changes no result."""
    if placement.mesh is None:
        return one

    def shard(leaf: jax.Array) -> jax.Array:
        has_examples = one.weights is None or leaf.shape[:1] == one.weights.shape[:1]
        return placement.shard_examples(leaf) if leaf.ndim and has_examples else leaf

    return jax.tree.map(shard, one)
