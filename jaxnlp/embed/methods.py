"""The defaults of each way to train word vectors, and the loss and optimizer that they give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import optax

from jaxnlp.models import subwords, word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.subwords import SubwordModel
from jaxnlp.models.word2vec import Sampling, Word2Vec
from jaxnlp.training import row_adagrad, warmup_schedule

# Adagrad's first steps are its longest, and a word that fills much of a batch would overshoot.
WARMUP_STEPS = 20


@dataclass(frozen=True)
class Method:
    """A loss with its defaults, which suit that loss summed over the batch.

    Attributes:
        loss: From `models.word2vec` or `models.subwords`.
        epochs: For a corpus that is not small.
        sample: The strength of subsampling.
        batch_size: Words in a microbatch, for a corpus that is not small.
        fewest_steps: A small corpus gets smaller batches, and then more epochs, to make so many.
        learning_rate: At its peak.
        accumulators: Adagrad's first, for each table. A larger one gives shorter first steps.
        spread: Of the first word vectors.
        adds_contexts: Whether a word's final vector is the sum of its two.
        block_length: In words, unless the window needs more. Skip-gram scores every two words of
            a block, so a shorter one is faster, but more pairs are lost at its ends.
    """

    loss: Callable[..., Any]
    epochs: int
    sample: float
    batch_size: int
    fewest_steps: int
    learning_rate: float
    accumulators: Word2Vec | SubwordModel
    spread: float
    adds_contexts: bool = False
    block_length: int = 32


METHODS = {
    "skipgram": Method(
        word2vec.skipgram_loss,
        epochs=3,
        sample=1e-4,
        batch_size=2048,
        fewest_steps=300,
        learning_rate=0.45,
        accumulators=Word2Vec(words=Embedding(25), contexts=Embedding(25)),
        spread=0.02,
        block_length=16,
    ),
    "cbow": Method(
        word2vec.cbow_loss,
        epochs=2,
        sample=5e-5,
        batch_size=2048,
        fewest_steps=300,
        learning_rate=0.8,
        accumulators=Word2Vec(words=Embedding(0.3), contexts=Embedding(5)),
        spread=0.1,
        adds_contexts=True,
    ),
}

# A larger batch shares each word's n-grams among more of its occurrences.
SUBWORD_METHODS = {
    "skipgram": Method(
        subwords.skipgram_loss,
        epochs=3,
        sample=1e-4,
        batch_size=8192,
        fewest_steps=1000,
        learning_rate=0.25,
        accumulators=SubwordModel(
            words=Embedding(3), ngrams=Embedding(0.1), contexts=Embedding(0.3)
        ),
        spread=0.15,
    ),
    "cbow": Method(
        subwords.cbow_loss,
        epochs=3,
        sample=1e-4,
        batch_size=16384,
        fewest_steps=400,
        learning_rate=0.18,
        accumulators=SubwordModel(
            words=Embedding(0.05), ngrams=Embedding(0.0005), contexts=Embedding(2)
        ),
        spread=0.25,
    ),
}


# Both give the same object each time, so that `fit` reuses its compiled step.
@lru_cache(maxsize=16)
def loss_of(method: Method, sampling: Sampling) -> Callable[..., Any]:
    """Returns the method's loss as `fit` takes it."""
    return partial(method.loss, sampling=sampling)


@lru_cache(maxsize=16)
def optimizer_of(method: Method, steps: int) -> optax.GradientTransformation:
    """Returns row-wise Adagrad, with a rate that soon peaks, and then falls over so many steps."""
    return row_adagrad(
        warmup_schedule(method.learning_rate, steps, WARMUP_STEPS), method.accumulators
    )
