"""A model of your own, from scratch: attention pooling over embeddings, trained row-sparsely.

The task is to name the class of the one marked word hidden among noise.
"""

import jax
import numpy as np
import optax
from flax import struct

import jaxnlp
from jaxnlp import gradients, training

WORDS, DIM, CLASSES = 1000, 16, 4


@struct.dataclass
class Pooler:
    table: jax.Array  # [words, dim]
    query: jax.Array  # [dim]
    output: jax.Array  # [dim, classes]


def init(key):
    shapes = (WORDS, DIM), (DIM,), (DIM, CLASSES)
    return Pooler(
        *(
            0.1 * jax.random.normal(k, s)
            for k, s in zip(jax.random.split(key, 3), shapes, strict=True)
        )
    )


def apply(params, ids):
    vectors = params.table[ids]  # [batch, words, dim]
    attention = jax.nn.softmax(vectors @ params.query)
    return (attention[..., None] * vectors).sum(1) @ params.output


def loss(params, batch, key):
    logits = apply(params, batch["ids"])
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch["label"])
    return losses, {"accuracy": logits.argmax(-1) == batch["label"]}


def examples(count, rng):
    ids, marked = rng.integers(40, WORDS, (count, 12)), rng.integers(40, size=count)
    ids[np.arange(count), rng.integers(12, size=count)] = marked
    return {"ids": ids, "label": marked % CLASSES}


if __name__ == "__main__":
    rng, params = np.random.default_rng(0), init(jax.random.key(0))
    gradients.assert_correct(
        lambda p, batch: loss(p, batch, None)[0].sum(), params, examples(8, rng)
    )
    options = {"validation": examples(500, rng), "tables": [training.Table("table", ids="ids")]}
    result = jaxnlp.fit(loss, params, optax.adam(0.02), examples(4000, rng), epochs=4, **options)
    print(f"validation accuracy {result.history[-1]['validation_accuracy']:.3f}")
