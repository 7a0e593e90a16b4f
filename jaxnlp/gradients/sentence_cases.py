"""Pooling and the pair losses on small, awkward inputs: the fields of a `cases.Case` for each."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.gradients.pairs import contrastive_backward, ranking_backward
from jaxnlp.gradients.pooling import backward as pooling_backward
from jaxnlp.models import pairs, pooling
from jaxnlp.models.encoder import Dense
from jaxnlp.trees import PyTree


def pooling_cases(rng: np.random.Generator) -> Iterator[tuple[Any, ...]]:
    """Yields every mode and activation at once. The token vectors count as parameters."""
    config = pooling.Config(pooling.MODES, tuple(pooling.ACTIVATIONS), normalize=True)
    shapes = [(7, 3 * len(pooling.MODES)), (6, 7), (8, 6), (4, 8)]
    layers = (Dense(rng.normal(0, 0.3, shape), rng.normal(0, 0.5, shape[0])) for shape in shapes)
    params = {"pooling": pooling.Pooling(tuple(layers), config), "x": rng.normal(size=(3, 5, 3))}
    # The first token of each text is a prompt's, so the last text has none left to pool.
    mask, skip = jnp.array([[1, 1, 1, 1, 1], [0, 1, 1, 1, 0], [0, 0, 1, 0, 0]], bool), 1

    def loss(params: PyTree, target: jax.Array, key: jax.Array) -> jax.Array:
        return (target * pooling.apply(params["pooling"], params["x"], mask, skip)).sum(-1)

    def backward(params: PyTree, target: jax.Array, key: jax.Array, d_losses: Any = 1.0) -> PyTree:
        d_vectors = target * jnp.asarray(d_losses)[..., None]
        grads = pooling_backward(params["pooling"], params["x"], mask, skip, d_vectors)
        return dict(zip(("pooling", "x"), grads, strict=True))

    yield "every mode, dense layers, a prompt", loss, backward, params, rng.normal(size=(3, 4))


def pair_cases(rng: np.random.Generator) -> Iterator[tuple[Any, ...]]:
    """Yields the two pair losses. The vectors count as parameters."""

    def case(
        title: str, loss: Callable[..., Any], backward: Callable[..., Any], *shape: int
    ) -> Any:
        return (
            title,
            lambda params, alike, key: loss(params["vectors"], alike),
            lambda params, alike, key, d_losses=1.0: {
                "vectors": backward(params["vectors"], alike, d_losses)
            },
            {"vectors": rng.normal(size=shape)},
            labels[:, None] == labels,
        )

    labels = np.array([0, 1, 0, 2, 1, 0])  # of unequal counts, and one alone
    yield case("labelled texts, contrasted", pairs.contrastive_loss, contrastive_backward, 6, 5)
    yield case("pairs, ranked in the batch", pairs.ranking_loss, ranking_backward, 6, 2, 5)
