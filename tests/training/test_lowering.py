"""Every model's step and prediction must lower for hardware that the tests do not have."""

import re
from functools import partial

import jax
import numpy as np
import pytest

from jaxnlp import classify, embed, qa
from jaxnlp.models import embedding, span_head
from jaxnlp.training import loop
from tests.embed.corpora import topic_lines
from tests.qa import tiny
from tests.samples import topic_texts


class LoweredError(Exception):
    """Ends a run as soon as its step has been seen."""


def assert_lowers(function, *arguments):
    for platform in ("cuda", "tpu"):
        module = jax.export.export(jax.jit(function), platforms=[platform])(
            *arguments
        ).mlir_module()
        assert not re.findall(r"custom_call @(cpu\w*|\w*callback)", module)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [None, "bfloat16"])
@pytest.mark.parametrize("model", [*classify.architectures.ARCHITECTURES, "skipgram", "cbow", "qa"])
def test_training_steps(model, dtype, monkeypatch, tmp_path):
    compile_steps = loop.compile_steps

    def lower_instead(*arguments, **options):
        def dispatch(state, stack, count):
            def steps(leaves):
                state, stack = jax.tree.unflatten(structure, leaves)
                return jax.tree.leaves(compile_steps(*arguments, **options)(state, stack, count))

            leaves, structure = jax.tree.flatten((state, stack))
            assert_lowers(steps, leaves)
            raise LoweredError

        return dispatch

    monkeypatch.setattr(loop, "compile_steps", lower_instead)
    if model == "qa":
        train = partial(qa.train, tiny.made_up_questions(9), model=tiny.write_checkpoint(tmp_path))
    elif model in ("skipgram", "cbow"):
        train = partial(embed.train, topic_lines(), method=model)
    else:
        train = partial(classify.train, *topic_texts(), model=model)
    with pytest.raises(LoweredError):
        train(compute_dtype=dtype)


@pytest.mark.slow
@pytest.mark.parametrize("model", classify.architectures.ARCHITECTURES)
def test_classifier_predictions(model):
    trained = classify.train(*topic_texts(), model=model)
    assert_lowers(lambda: trained.architecture.apply(trained.params, trained.featurize("w1 w2")))


def test_text_vectors_and_answers(tmp_path):
    table = embedding.init(jax.random.key(0), embedding.Config(5, 4))
    assert_lowers(partial(embedding.mean, table), np.ones((2, 3), int))
    reader = qa.load(tiny.write_checkpoint(tmp_path))
    assert_lowers(
        lambda: span_head.apply_model(
            reader.params, reader.featurize(reader.tokenize("who", "ana"))
        )
    )


def test_a_host_callback_would_be_caught():
    with pytest.raises((AssertionError, NotImplementedError, ValueError)):
        assert_lowers(lambda x: jax.pure_callback(np.sin, x, x), np.ones(2, "f4"))
