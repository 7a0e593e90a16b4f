"""Random cotangents: the weights that turn a function's outputs into one number.

A backward pass that ignores or misorders its cotangent is right when all the weights are 1,
so they never are.
"""

import jax.numpy as jnp
import numpy as np

from jaxnlp.gradients.checking.points import ordinary_size


def random_cotangent(outputs: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Returns a weight for each output, in its shape and dtype.

    Half are negative, as is a lone one. An infinite output is a mask, and gets zero.
    """
    sizes = [output.size for output in outputs]
    signs = rng.permutation(np.resize([-1.0, 1.0], sum(sizes)))
    weights = np.split(signs * rng.uniform(0.5, 2, len(signs)), np.cumsum(sizes)[:-1])
    return [
        np.where(np.isinf(output), 0, weight.reshape(output.shape)).astype(output.dtype)
        for weight, output in zip(weights, outputs, strict=True)
    ]


def balanced(cotangent: list[np.ndarray], outputs: list[np.ndarray]) -> list[np.ndarray]:
    """Returns the cotangent divided by the outputs' sizes.

    No output then drowns another, and a tiny loss does not underflow in a float16 backward pass.
    """
    divided = []
    for weight, output in zip(cotangent, outputs, strict=True):
        sizes = np.nan_to_num(abs(output.astype(np.float64)))
        # Smaller outputs may be nothing but rounding, or their weights may overflow.
        smallest = max(1e-9, float(jnp.finfo(weight.dtype).tiny) ** 0.5)
        least = np.clip(4 * ordinary_size(sizes), smallest, 1)
        divided.append(np.asarray(weight / np.maximum(sizes, least), weight.dtype))
    return divided


def mutes_some(cotangent: list[np.ndarray], unbalanced: list[np.ndarray]) -> bool:
    """Returns whether balancing left some outputs with next to no weight."""
    pairs = zip(cotangent, unbalanced, strict=True)
    return any((abs(weight) < 1e-3 * abs(original)).any() for weight, original in pairs)


def weighted_sum(cotangent: list[np.ndarray], outputs: list[np.ndarray]) -> float:
    """Returns `sum(cotangent * outputs)` in float64, leaving out the outputs of zero weight."""
    return sum(
        float(np.sum(weight.astype(np.float64) * output.astype(np.float64), where=weight != 0))
        for weight, output in zip(cotangent, outputs, strict=True)
    )
