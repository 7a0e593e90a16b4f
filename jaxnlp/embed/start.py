"""Where training starts: from random vectors, or from earlier ones with their settings."""

import jax
import numpy as np

from jaxnlp.embed.vectors import Vectors
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.word2vec import Word2Vec
from jaxnlp.text.words import WordSplitter
from jaxnlp.training import TrainState

LARGEST_DIM = 10_000
IMPORTED_COUNT = 300  # imported vectors change as slowly as those of words seen so often


def dimension(dim: int | None, start_from: Vectors | None) -> int:
    if start_from is None:
        require_count("dim", dim := 100 if dim is None else dim, maximum=LARGEST_DIM)
        return dim
    if not isinstance(start_from, Vectors):
        raise JaxnlpError(f"start_from must be vectors from embed.load; got {start_from!r:.60}")
    if dim not in (None, start_from.dim):
        raise JaxnlpError(f"dim is {dim}, but the vectors to start from have {start_from.dim}")
    return start_from.dim


def splitter(
    tokenized: bool | None, lowercase: bool | None, start_from: Vectors | None
) -> WordSplitter:
    usual = (
        WordSplitter(False, not tokenized) if start_from is None else start_from.word_list.splitter
    )
    return WordSplitter(
        usual.tokenized if tokenized is None else tokenized,
        usual.lowercase if lowercase is None else lowercase,
    )


def earlier_counts(start_from: Vectors | None, words: int) -> np.ndarray:
    counts = np.zeros(words + 1, np.int64)
    if start_from is not None:
        counts[: len(start_from)] = (
            start_from.trained.counts if start_from.trained else IMPORTED_COUNT
        )
    return counts


def first_params(
    words: int, dim: int, spread: float, seed: int, start_from: Vectors | None
) -> Word2Vec:
    vectors = np.random.default_rng(seed).random((words + 1, dim), np.float32)
    vectors -= 0.5
    vectors *= 2 * spread
    vectors[-1], contexts = 0, np.zeros((words + 1, dim), np.float32)
    if start_from is not None:
        vectors[: len(start_from)] = start_from.matrix
        if start_from.trained:
            contexts[: len(start_from)] = start_from.trained.contexts[:-1]
            if start_from.trained.settings["adds_contexts"]:
                vectors -= contexts
    return Word2Vec(Embedding(vectors), Embedding(contexts))


def slowed(state: TrainState, seen_before: np.ndarray) -> TrainState:
    """Words that were trained before take the short steps that Adagrad had come down to."""
    adagrad, *rest = state.opt_state
    squares = jax.tree.map(lambda rows: rows * (1 + seen_before / 30), adagrad.squares)
    return state.replace(opt_state=(adagrad._replace(squares=squares), *rest))
