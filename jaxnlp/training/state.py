"""Everything that a run needs in order to go on, as one pytree."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.trees import PyTree, named_leaves


class TrainState(struct.PyTreeNode):
    """The step, the key, the parameters and the optimizer's state; each step donates it."""

    step: jax.Array  # updates made so far
    key: jax.Array  # never advanced: each step folds its own number in
    params: PyTree
    opt_state: optax.OptState
    model_state: PyTree = None  # carried along but not trained, such as BatchNorm's statistics

    @classmethod
    def create(
        cls,
        params: PyTree,
        optimizer: optax.GradientTransformation,
        key: Any = 0,
        model_state: PyTree = None,
    ) -> "TrainState":
        """Starts a run from copies, so that donating the state leaves the arguments usable."""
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
        return _initial_state(params, optimizer, key, model_state)

    @property
    def seed(self) -> int:
        """The key as a number, for shuffling on the host."""
        return int.from_bytes(np.asarray(jax.random.key_data(self.key)).tobytes(), "little")


@jax.jit
def copy(tree: PyTree) -> PyTree:
    """Fresh buffers. Weak types are dropped, or the second step would compile again."""
    return jax.tree.map(lambda x: x.astype(x.dtype) if x.weak_type else jnp.copy(x), tree)


@partial(jax.jit, static_argnames="optimizer")
def _initial_state(
    params: PyTree, optimizer: optax.GradientTransformation, key: Any, model_state: PyTree
) -> TrainState:
    if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.wrap_key_data(key) if key.ndim else jax.random.key(key)
    params = copy(params)
    step = jnp.zeros((), jnp.int32)
    return copy(TrainState(step, key, params, optimizer.init(params), model_state))
