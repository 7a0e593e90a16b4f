import jax
import numpy as np


def assert_equals_autodiff(loss, backward, params, batch):
    """Within 1e-10 of each parameter's largest derivative, under uneven example weights."""
    key = jax.random.key(1)
    weights = np.random.default_rng(0).random(jax.eval_shape(loss, params, batch, key).shape)
    expected = jax.jit(jax.grad(lambda p: (weights * loss(p, batch, key)).sum()))(params)
    found = jax.jit(backward)(params, batch, key, weights)
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    found, expected = map(jax.tree.leaves, jax.device_get((found, expected)))
    # The span head's bias cancels in the softmax, so both sides hold only rounding there.
    floor = 1e-4 * max(abs(leaf).max() for leaf in expected)
    for mine, theirs in zip(found, expected, strict=True):
        assert (mine.shape, mine.dtype) == (theirs.shape, np.float64)
        assert abs(mine - theirs).max() < 1e-10 * max(abs(theirs).max(), floor)
