"""Every model goes through `jax.export` with a symbolic batch size, and runs without jaxnlp."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from jax import export
from scipy.sparse import random_array

from jaxnlp.models import (
    bag,
    embedding,
    encoder,
    logistic,
    mlp,
    pooling,
    sentence,
    span_head,
    subwords,
)
from jaxnlp.models.sparse import SparseRows

pytestmark = pytest.mark.slow

FEATURES, LENGTH = 11, 6
TRANSFORMER = encoder.Config(FEATURES, width=8, layers=2, heads=2, feed_forward=16)

RUN_WITHOUT_JAXNLP = """
import sys
from pathlib import Path

sys.modules["jaxnlp"] = None  # so that importing it fails
import numpy as np
from jax import export

for path in Path(sys.argv[1]).glob("*.npz"):
    function = export.deserialize(bytearray(path.with_name(path.name.split(".")[0]).read_bytes()))
    np.save(path.with_suffix(".npy"), function.call(*np.load(path).values()))
"""


def randomized(params):
    """Zeros, where many models start, would hide a mistake."""
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype("f4"), params)


def sparse_rows(batch):
    matrix = random_array((batch, FEATURES), density=0.4, rng=batch, format="csr", dtype="f4")
    padding = (0, 2)
    return np.pad(matrix.data, padding), np.pad(matrix.indices, padding), matrix.indptr


def dense_rows(batch):
    return (np.random.default_rng(batch).standard_normal((batch, FEATURES), "f4"),)


def word_ids(batch):
    return (np.random.default_rng(batch).integers(FEATURES, size=(batch, LENGTH), dtype="i4"),)


def spellings(batch):
    return word_ids(batch)[0][:, 0], np.full(batch, 0.5, "f4"), *sparse_rows(batch)


def tokens(batch):
    [ids] = word_ids(batch)
    positions = np.broadcast_to(np.arange(LENGTH, dtype="i4"), ids.shape)
    return ids, np.zeros_like(ids), positions, (positions < LENGTH - 1).astype("i4")


def models():
    """Yields a name, a function of plain arrays, their shapes, and what makes them."""
    key = jax.random.key(0)
    for module, config in [
        (logistic, logistic.Config(FEATURES, 3)),
        (mlp, mlp.Config(FEATURES, 3, hidden=(5,))),
        (bag, bag.Config(FEATURES - 1, 3, dim=4)),
    ]:
        params, name = randomized(module.init(key, config)), module.__name__.split(".")[-1]

        def apply(inputs, module=module, params=params):
            return module.apply(params, inputs)

        def apply_sparse(*arrays, apply=apply):
            return apply(SparseRows(*arrays))

        yield f"dense {name}", apply, ["batch, _"], dense_rows
        yield f"sparse {name}", apply_sparse, ["entries", "entries", "batch + 1"], sparse_rows

    table = embedding.init(key, embedding.Config(FEATURES - 1, 4))
    yield "word vectors", lambda ids: embedding.mean(table, ids), ["batch, length"], word_ids

    spelt = randomized(subwords.init(key, subwords.Config(FEATURES - 1, FEATURES - 1, 4)))

    def spell(ids, shares, *ngrams):
        words = subwords.Spellings(ids, shares, SparseRows(*ngrams))
        return subwords.apply(jax.device_put(spelt), words)

    yield "subwords", spell, ["batch", "batch", "entries", "entries", "batch + 1"], spellings

    transformer = randomized(jax.eval_shape(lambda: encoder.init(key, TRANSFORMER)))
    reader = span_head.SpanModel(transformer, randomized(span_head.init(key, TRANSFORMER)))
    pooled = sentence.SentenceModel(transformer, pooling.Pooling((), pooling.Config()))

    def answer(*arrays):
        return span_head.apply_model(reader, encoder.Tokens(*arrays))

    def encode(*arrays):
        rows = jax.numpy.arange(arrays[0].shape[0])
        return sentence.apply(pooled, sentence.Texts(encoder.Tokens(*arrays), rows, rows * 0 + 1))

    yield "reader", answer, ["batch, _"] * 4, tokens
    yield "sentence vectors", encode, ["batch, _"] * 4, tokens


def test_exported_models_give_the_same_results_in_a_process_without_jaxnlp(tmp_path):
    expected = {}
    for name, function, shapes, make_inputs in models():
        specs = export.symbolic_args_specs(make_inputs(2), tuple(shapes))
        exported = export.export(jax.jit(function), platforms=["cpu", "cuda", "tpu"])(*specs)
        (tmp_path / name).write_bytes(exported.serialize())
        for batch in (1, 5):
            np.savez(tmp_path / f"{name}.{batch}.npz", *make_inputs(batch))
            expected[f"{name}.{batch}.npy"] = jax.jit(function)(*make_inputs(batch))

    subprocess.run([sys.executable, "-c", RUN_WITHOUT_JAXNLP, tmp_path], check=True)
    for name, outputs in expected.items():
        np.testing.assert_allclose(np.load(tmp_path / name), outputs, atol=1e-5, err_msg=name)
