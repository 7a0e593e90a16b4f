"""Every hand-written backward pass as a gradient check, on small and awkward inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse import csr_array

from jaxnlp import gradients
from jaxnlp.errors import require_choice
from jaxnlp.gradients.checking.report import Report
from jaxnlp.gradients.sentence_cases import pair_cases, pooling_cases
from jaxnlp.gradients.subword_cases import subword_cases
from jaxnlp.models import bag, embedding, encoder, logistic, mlp, span_head, word2vec
from jaxnlp.models.sparse import CompactRows, SparseRows
from jaxnlp.trees import PyTree


@dataclass(frozen=True)
class Case:
    """A loss and its hand-written backward pass, with inputs to check them on.

    Attributes:
        title: What the case covers.
        loss: `loss(params, batch, key)`, as `fit` takes it.
        backward: `backward(params, batch, key, d_losses)`, as `fit` takes it.
        params: Random parameters.
        batch: A small batch.
    """

    title: str
    loss: Callable[..., jax.Array]
    backward: Callable[..., PyTree]
    params: PyTree
    batch: PyTree

    def check(self, seed: int = 0) -> Report:
        """Returns the checker's report. Its random cotangent is passed as `d_losses`."""
        arguments = self.params, self.batch, jax.random.key(seed)
        return gradients.check(self.loss, *arguments, manual=jax.jit(self.backward), seed=seed)


def random_like(init: Callable[..., PyTree], config: Any, rng: np.random.Generator) -> PyTree:
    """Returns random parameters shaped like `init`'s. Its own zeros could hide a mistake."""
    shapes = jax.eval_shape(partial(init, config=config), jax.random.key(0))
    return jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape), shapes)


def _sparse_inputs(rng: np.random.Generator, rows: int, features: int) -> CompactRows:
    """Returns inputs as `classify.train` makes them. Features repeat, and one text is empty."""
    dense = rng.random((rows, features)) * (rng.random((rows, features)) < 0.6)
    dense[0] = 0
    by_row, by_column = (
        SparseRows(m.data, m.indices, m.indptr) for m in (csr_array(dense), csr_array(dense.T))
    )
    return CompactRows(rng.permutation(features), by_row, by_column, rng.uniform(1, 3, features))


def _logistic(rng: np.random.Generator) -> Iterator[Case]:
    for title, classes, labels in [
        ("two classes", 2, rng.integers(2, size=6)),
        ("soft labels over five classes", 5, rng.dirichlet(np.ones(5), 6)),
        ("multi-label", 4, rng.random((6, 4)) < 0.5),
    ]:
        loss = partial(logistic.loss, l2=0.1, margin=2)
        backward = partial(gradients.logistic.backward, l2=0.1, margin=2)
        params = random_like(logistic.init, logistic.Config(7, classes), rng)
        batch = _sparse_inputs(rng, 6, 7), labels
        yield Case(f"{title}, L2, margin", loss, backward, params, batch)


def _bag(rng: np.random.Generator) -> Iterator[Case]:
    loss, backward = partial(bag.loss, margin=2), partial(gradients.bag.backward, margin=2)
    params = random_like(bag.init, bag.Config(6, 3, dim=4), rng)
    batch = _sparse_inputs(rng, 8, 7), rng.integers(3, size=8)
    yield Case("three classes, margin", loss, backward, params, batch)


def _mlp(rng: np.random.Generator) -> Iterator[Case]:
    for activation, hidden in [("relu", (9, 6)), ("tanh", (6, 5, 4))]:
        params = random_like(mlp.init, mlp.Config(7, 3, hidden, activation, dropout=0.2), rng)
        batch = _sparse_inputs(rng, 8, 7), rng.integers(3, size=8)
        title = f"{activation}, dropout, cross-entropy"
        yield Case(title, mlp.loss, gradients.mlp.backward, params, batch)
    yield Case(
        "sigmoid, squared error",
        mlp.squared_error_loss,
        gradients.mlp.squared_error_backward,
        random_like(mlp.init, mlp.Config(4, 2, (5,), "sigmoid"), rng),
        (rng.random((6, 4)), rng.random((6, 2))),
    )


def _embedding(rng: np.random.Generator) -> Iterator[Case]:
    """Yields word2vec with so few words that most ids repeat, and lines that end inside blocks."""
    shape, sampling = (4, 7), word2vec.Sampling(window=3, negatives=2)
    lines = np.cumsum(rng.random(shape) < 0.25, axis=1)
    batch = word2vec.Blocks(rng.integers(9, size=shape), lines, rng.uniform(0.5, 2, shape))
    for title, loss, backward in [
        ("skip-gram", word2vec.skipgram_loss, gradients.word2vec.skipgram_backward),
        ("CBOW", word2vec.cbow_loss, gradients.word2vec.cbow_backward),
    ]:
        params = random_like(word2vec.init, embedding.Config(9, 5), rng)
        yield Case(
            title,
            partial(loss, sampling=sampling),
            partial(backward, sampling=sampling),
            params,
            batch,
        )


# The first row packs two windows and padding, and the second is one window.
_SEGMENTS: Any = np.array([[1, 1, 1, 2, 2, 0], [1, 1, 1, 1, 1, 1]])


def _span_head(rng: np.random.Generator) -> Iterator[Case]:
    answers = np.array([[[1, 2], [3, 3]], [[0, 0], [2, 5]]])
    batch = span_head.Spans(rng.normal(size=(2, 6, 12)), _SEGMENTS, answers)
    params = random_like(span_head.init, encoder.Config(1, width=12), rng)
    yield Case("packed windows", span_head.loss, gradients.span_head.backward, params, batch)


def _encoder_layer(rng: np.random.Generator) -> Iterator[Case]:
    """Yields one layer. Its input counts as a parameter, so that `d_x` is checked too."""
    config = encoder.Config(1, width=6, layers=1, heads=2, feed_forward=10, epsilon=1e-5)
    params = {
        "layer": random_like(encoder.init, config, rng).layers[0],
        "x": rng.normal(size=(2, 6, 6)),
    }

    def loss(params: PyTree, target: jax.Array, key: jax.Array) -> jax.Array:
        return (
            target * encoder.apply_layer(params["layer"], params["x"], _SEGMENTS, config, key)
        ).sum(-1)

    def backward(params: PyTree, target: jax.Array, key: jax.Array, d_losses: Any = 1.0) -> PyTree:
        d_y = target * jnp.asarray(d_losses)[..., None]
        grads = gradients.encoder.layer_backward(
            params["layer"], params["x"], _SEGMENTS, config, key, d_y
        )
        return dict(zip(("layer", "x"), grads, strict=True))

    yield Case(
        "LayerNorm, attention, GELU, dropout", loss, backward, params, rng.normal(size=(2, 6, 6))
    )


CASES: dict[str, Callable[[np.random.Generator], Iterator[Case]]] = {
    "logistic": _logistic,
    "mlp": _mlp,
    "bag": _bag,
    "embedding": _embedding,
    "subwords": lambda rng: (Case(*fields) for fields in subword_cases(rng)),
    "span-head": _span_head,
    "encoder-layer": _encoder_layer,
    "pooling": lambda rng: (Case(*fields) for fields in pooling_cases(rng)),
    "pairs": lambda rng: (Case(*fields) for fields in pair_cases(rng)),
}


def check_models(*models: str, seed: int = 0) -> Iterator[tuple[str, str, Report]]:
    """Checks the built-in backward passes, and yields each case's model, title and report.

    Args:
        models: Keys of `CASES`; all of them by default.
        seed: For the parameters, the inputs and the checker.
    """
    for model in models:
        require_choice("the model", model, CASES)
    for model in models or CASES:
        for case in CASES[model](np.random.default_rng(seed)):
            yield model, case.title, case.check(seed)
