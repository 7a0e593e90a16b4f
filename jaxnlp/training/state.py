"""Everything that a run needs in order to go on, as one pytree."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax.sharding import Mesh

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.training.optimizers import require_supported
from jaxnlp.training.placement import Placement
from jaxnlp.trees import PyTree, is_key, named_leaves, same_structure


class TrainState(struct.PyTreeNode):
    """Everything that changes from step to step, as one pytree. Each step donates its arrays.

    Attributes:
        step: The number of updates made so far.
        key: The run's random key. It is never advanced: each step folds its own number in.
        params: The parameters.
        opt_state: The optimizer's state.
        model_state: What is carried along but not trained, such as BatchNorm's statistics.
    """

    step: jax.Array
    key: jax.Array
    params: PyTree
    opt_state: optax.OptState
    model_state: PyTree = None

    @classmethod
    def create(
        cls,
        params: PyTree,
        optimizer: optax.GradientTransformation,
        key: Any = 0,
        model_state: PyTree = None,
    ) -> "TrainState":
        """Returns the state at step 0. It holds copies, so the arguments stay usable.

        The optimizer's arrays for a sharded parameter are sharded as that is.
        """
        if not jax.tree.leaves(params):
            raise JaxnlpError("params holds no arrays to train")
        for name, leaf in named_leaves(params).items():
            dtype = leaf.dtype if hasattr(leaf, "dtype") else np.asarray(leaf).dtype
            if not jnp.issubdtype(dtype, jnp.inexact):
                raise JaxnlpError(
                    f"parameter {name!r} has dtype {dtype} and cannot be trained; "
                    "make it a float or pass it in model_state"
                )
        if np.ndim(key) == 0 and not isinstance(key, jax.Array):
            require_count("the seed", key, minimum=0)
            key = np.int64(key)  # made a key in the same compiled call
        create: Callable[..., Any] = partial(_initial_state, optimizer.init)
        placement = Placement.of(params, {"model_state": model_state})
        if not placement.is_own_mesh:  # so that the optimizer's state is never whole on a device
            shardings = placement.shardings(jax.eval_shape(create, params, key, model_state))
            create = jax.jit(create, out_shardings=shardings)
        state: TrainState = create(params, key, model_state)
        require_supported(state.opt_state)
        return state

    @property
    def seed(self) -> int:
        """The key as a number, for shuffling on the host."""
        return int.from_bytes(np.asarray(jax.random.key_data(self.key)).tobytes(), "little")


def placement_of(start: PyTree | TrainState, model_state: PyTree, mesh: Mesh | None) -> Placement:
    """Returns where a run's arrays are to lie, given its parameters or an earlier run's state."""
    context = None if jax.sharding.get_mesh().empty else jax.sharding.get_mesh()
    if isinstance(start, TrainState):
        return Placement.of(start.params, start.replace(params=None), mesh, context)
    return Placement.of(start, {"model_state": model_state}, mesh, context)


def starting_state(
    start: PyTree | TrainState,
    optimizer: optax.GradientTransformation,
    key: jax.Array | int | None,
    model_state: PyTree,
) -> TrainState:
    """Returns a state that a run may donate, from parameters or from an earlier run's state."""
    if not isinstance(start, TrainState):
        return TrainState.create(start, optimizer, 0 if key is None else key, model_state)
    if key is not None or model_state is not None:
        raise JaxnlpError("a TrainState brings its own key and model_state; leave them out")
    if not same_structure(start.opt_state, jax.eval_shape(optimizer.init, start.params)):
        raise JaxnlpError("this TrainState was made with another kind of optimizer")
    return copy(start)


@jax.jit
def copy(tree: PyTree) -> PyTree:
    """Returns fresh buffers. Weak types are dropped, or the second step would compile again."""
    return jax.tree.map(lambda x: x.astype(x.dtype) if x.weak_type else jnp.copy(x), tree)


@partial(jax.jit, static_argnames="init")
def _initial_state(
    init: optax.TransformInitFn, params: PyTree, key: Any, model_state: PyTree
) -> TrainState:
    if not is_key(key):
        key = jax.random.wrap_key_data(key) if key.ndim else jax.random.key(key)
    params = copy(params)
    step = jnp.zeros((), jnp.int32)
    return copy(TrainState(step, key, params, init(params), model_state))
