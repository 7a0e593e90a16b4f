"""Per-example losses that models share."""

import chex
import jax
import jax.numpy as jnp

from jaxnlp.models.ranges import nan_outside_range, require_in_range


def at_least_float32(x: jax.Array) -> jax.Array:
    """Sums of exponentials need more than 16 bits."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """-log softmax(logits)[label]: [..., classes] and integer [...] to [...]."""
    classes = logits.shape[-1]
    require_in_range("label", labels, classes)
    labels = jnp.asarray(labels)
    chex.assert_shape(labels, logits.shape[:-1])
    is_label = labels[..., None] == jnp.arange(classes)
    losses = -jnp.where(is_label, jax.nn.log_softmax(at_least_float32(logits)), 0).sum(-1)
    return nan_outside_range(losses, labels, classes)


def binary_cross_entropy(logits: jax.Array, applies: jax.Array) -> jax.Array:
    """For labels that do not exclude each other: [..., labels] and booleans alike, to [...]."""
    chex.assert_equal_shape([logits, applies])
    return jax.nn.softplus(at_least_float32(jnp.where(applies, -logits, logits))).sum(-1)


def has_several_labels(labels: jax.Array) -> bool:
    """Labels are integers [...], or booleans [..., labels] where several may apply."""
    return bool(jnp.result_type(labels) == jnp.bool_)


def classification(logits: jax.Array, labels: jax.Array) -> jax.Array:
    loss = binary_cross_entropy if has_several_labels(labels) else cross_entropy
    return loss(logits, labels)


def check_labels(labels: jax.Array, classes: int) -> None:
    if not has_several_labels(labels):
        require_in_range("label", labels, classes)


def squared_error(outputs: jax.Array, targets: jax.Array) -> jax.Array:
    """Half the squared distance: two of [..., outputs] to [...]."""
    chex.assert_equal_shape([outputs, targets])
    return 0.5 * jnp.square(outputs - targets).sum(-1)
