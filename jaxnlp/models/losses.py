"""Per-example losses that models share."""

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.models.ranges import nan_outside_range, require_in_range


def at_least_float32(x: jax.Array) -> jax.Array:
    """Returns the array in 32 bits or more, which sums of exponentials need."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def classification(logits: jax.Array, labels: jax.Array, margin: float = 0) -> jax.Array:
    """Returns each example's cross-entropy, [...].

    Args:
        logits: [..., classes].
        labels: Integers [...]; or floats [..., classes], each class's share, which add up to 1; or
            booleans [..., classes] where several may apply, which each get a sigmoid.
        margin: Is taken off the true label's logit, so that an example goes on teaching until its
            label wins by that much. This is Gimpel and Smith's softmax-margin (2010).

    >>> logits = jnp.log(jnp.array([[0.25, 0.75]]))
    >>> print(jnp.exp(-classification(logits, jnp.array([1]))).round(2))
    [0.75]
    """
    check_labels(labels, logits.shape[-1])
    truth = as_targets(labels, logits)
    logits = at_least_float32(logits)
    if is_multi_label(labels):
        return jax.nn.softplus(jnp.where(labels, -logits, logits) + margin).sum(-1)
    log_probabilities = jax.nn.log_softmax(logits - margin * truth)
    return -(truth * jnp.where(truth == 0, 0, log_probabilities)).sum(-1)


def as_targets(labels: jax.Array, logits: jax.Array) -> jax.Array:
    """Returns labels of any form as floats of the logits' shape; NaN for one out of range."""
    labels, classes = jnp.asarray(labels), logits.shape[-1]
    dtype = at_least_float32(logits).dtype
    if jnp.issubdtype(labels.dtype, jnp.integer):
        one_hot = jax.nn.one_hot(labels, classes, dtype=dtype)
        labels = nan_outside_range(one_hot, labels[..., None], classes)
    chex.assert_equal_shape([labels, logits])
    return labels.astype(dtype)


def is_multi_label(labels: jax.Array) -> bool:
    """Returns whether the labels are booleans, of which several may apply to an example."""
    return bool(jnp.result_type(labels) == jnp.bool_)


def check_labels(labels: jax.Array, classes: int) -> None:
    """Raises an error for concrete labels that are out of range, or shares that do not add up."""
    if jnp.issubdtype(jnp.result_type(labels), jnp.integer):
        require_in_range("label", labels, classes)
    elif not (is_multi_label(labels) or isinstance(labels, jax.core.Tracer)):
        shares = np.asarray(labels)
        if shares.shape[-1:] != (classes,) or not np.allclose(shares.sum(-1), 1, atol=0.01):
            raise JaxnlpError(
                f"each label must be an integer, a row of {classes} booleans, or a row of shares "
                f"that add up to 1; got {shares.dtype} of shape {shares.shape}"
            )


def squared_error(outputs: jax.Array, targets: jax.Array) -> jax.Array:
    """Returns half the squared distance, [...], between two arrays [..., outputs]."""
    chex.assert_equal_shape([outputs, targets])
    return 0.5 * jnp.square(outputs - targets).sum(-1)
