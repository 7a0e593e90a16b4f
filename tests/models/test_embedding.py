import math
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxnlp import gradients
from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients.cases import random_like
from jaxnlp.models import embedding, word2vec
from tests.gradients.agreement import assert_equals_autodiff

TABLE = embedding.init(jax.random.key(0), embedding.Config(words=6, dim=3))


@pytest.mark.slow
def test_a_lookup_is_the_one_hot_product():
    ids = np.array([[2, 2, 5], [6, 0, 6], [6, 6, 6]])
    product = jax.nn.one_hot(ids, 7) @ TABLE.vectors
    np.testing.assert_array_equal(embedding.apply(TABLE, ids), product)
    assert TABLE.unknown_id == 6
    expected = [product[0].mean(0), TABLE.vectors[0], np.zeros(3)]
    np.testing.assert_allclose(jax.vmap(embedding.mean, (None, 0))(TABLE, ids), expected, atol=1e-6)


@pytest.mark.parametrize("bad_id", [7, -1])
def test_an_id_out_of_range_is_never_another_word(bad_id):
    with pytest.raises(JaxnlpError, match=f"word id {bad_id}"):
        embedding.apply(TABLE, np.array([bad_id]))
    assert np.isnan(jax.jit(embedding.apply)(TABLE, bad_id)).all()


@pytest.mark.slow
def test_cosines_and_their_gradients_are_finite_at_zero():
    a, b = jnp.array([[3.0, 4.0], [0.0, 0.0]]), jnp.array([4.0, 3.0])
    np.testing.assert_allclose(embedding.cosine(a, b), [24 / 25, 0], rtol=1e-6)
    assert np.isfinite(jax.grad(lambda a: embedding.cosine(a, b).sum())(a)).all()


def random_problem(seed):
    rng = np.random.default_rng(seed)
    shape = [(3, 5), (32, 2), (2, 7)][seed % 3]
    sampling = word2vec.Sampling(window=int(rng.integers(1, 5)), negatives=int(rng.integers(1, 6)))
    lines = np.cumsum(rng.random(shape) < 0.3, axis=1)
    batch = word2vec.Blocks(rng.integers(6, size=shape), lines, rng.uniform(0.5, 2, shape))
    return random_like(word2vec.init, embedding.Config(6, 2 + seed), rng), batch, sampling


def pair_by_pair(method, params, batch, sampling):
    """Lists every term of the objective, for every window size that could have been drawn."""
    (blocks, length), terms = batch.ids.shape, []
    group = min(blocks, word2vec.GROUP)
    for block, i in np.ndindex(blocks, length):
        context = [
            batch.ids[block, j]
            for size in range(1, sampling.window + 1)
            for j in range(max(0, i - size), min(length, i + size + 1))
            if j != i and batch.lines[block, j] == batch.lines[block, i]
        ]
        word, first = batch.ids[block, i], block - block % group
        if method == "skipgram":
            examples = [([word], target, 1 / sampling.window) for target in context]
        else:
            examples = [(context, word, 1)] if context else []
        for inputs, target, weight in examples:
            mix = np.bincount(inputs, minlength=7) / len(inputs)
            terms.append((mix, target, weight, 1))
            for other in set(range(first, first + group)) - {block}:
                share = batch.noise[other, i] * sampling.negatives / (group - 1)
                terms.append((mix, batch.ids[other, i], weight * share, -1))
    mixes, targets, weights, signs = map(np.array, zip(*terms, strict=True))
    scores = (mixes @ params.words.vectors * params.contexts.vectors[targets]).sum(-1)
    return -weights @ jnp.log(1 / (1 + jnp.exp(-signs * scores)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["skipgram", "cbow"])
def test_losses_and_gradients_equal_the_objective_pair_by_pair_and_by_hand(method, seed, float64):
    params, batch, sampling = random_problem(seed)
    loss = partial(getattr(word2vec, f"{method}_loss"), sampling=sampling)
    fast = jax.jit(jax.value_and_grad(lambda p: loss(p, batch).sum()))(params)
    plain = jax.jit(jax.value_and_grad(lambda p: pair_by_pair(method, p, batch, sampling)))(params)
    chex.assert_trees_all_close(fast, plain, rtol=1e-9, atol=1e-11)
    backward = partial(getattr(gradients.word2vec, f"{method}_backward"), sampling=sampling)
    assert_equals_autodiff(loss, backward, params, batch)


@pytest.mark.slow
def test_untrained_contexts_give_log_two_for_each_term():
    params = word2vec.init(jax.random.key(0), embedding.Config(6, 3))
    batch = word2vec.Blocks(np.ones((4, 2), int), np.zeros((4, 2), int), np.ones((4, 2)))
    np.testing.assert_allclose(word2vec.cbow_loss(params, batch), 6 * math.log(2), rtol=1e-6)


@pytest.mark.parametrize("loss", [word2vec.skipgram_loss, word2vec.cbow_loss])
def test_the_losses_cast_their_own_inputs_to_the_tables_dtype(loss):
    params = jax.tree.map(
        lambda x: x.astype(jnp.bfloat16), word2vec.init(0, embedding.Config(6, 3))
    )
    batch = word2vec.Blocks(
        np.ones((4, 2), int), np.zeros((4, 2), int), np.full((4, 2), 1.001, "f4")
    )
    rounded = batch._replace(noise=batch.noise.astype(jnp.bfloat16))
    np.testing.assert_array_equal(jax.jit(loss)(params, batch), jax.jit(loss)(params, rounded))
