"""What `start_from` changes: the settings, the first rows and their step sizes."""

import os
from typing import TypeVar

import jax
import numpy as np

from jaxnlp.embed.loading import load
from jaxnlp.embed.vectors import Vectors
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.files.streams import PathLike
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.word2vec import Word2Vec
from jaxnlp.text.subwords import Subwords
from jaxnlp.text.words import WordSplitter
from jaxnlp.training import TrainState
from jaxnlp.trees import PyTree

Settings = TypeVar("Settings")

DEFAULT_DIM, LARGEST_DIM = 100, 10_000
FIRST_ACCUMULATOR_COUNT = 30  # Adagrad's first accumulator is worth so many uses of a word
IMPORTED_COUNT = 300  # imported vectors change as slowly as those of words seen so often


def earlier_vectors(start_from: Vectors | PathLike | None) -> Vectors | None:
    """Returns the vectors to start from, loaded if they are given by their path."""
    if isinstance(start_from, str | os.PathLike):
        return load(start_from)
    if not isinstance(start_from, Vectors | None):
        raise JaxnlpError(f"start_from must be vectors or their path; got {start_from!r:.60}")
    return start_from


def dimension(dim: int | None, start_from: Vectors | None) -> int:
    """Returns the size of the vectors to train, which must agree with any earlier ones."""
    if start_from is None:
        require_count("dim", dim := DEFAULT_DIM if dim is None else dim, maximum=LARGEST_DIM)
        return dim
    if dim not in (None, start_from.dim):
        raise JaxnlpError(f"dim is {dim}, but the vectors to start from have {start_from.dim}")
    return start_from.dim


def settings_for(name: str, choice: bool | Settings, usual: Settings) -> Settings | None:
    """Returns what an option stands for: the usual settings for True, and None for False."""
    if isinstance(choice, bool):
        return usual if choice else None
    if not isinstance(choice, type(usual)):
        kind = type(usual).__name__
        raise JaxnlpError(f"{name} must be True, False or an embed.{kind}; got {choice!r:.60}")
    return choice


def subwords(choice: bool | Subwords | None, start_from: Vectors | None) -> Subwords | None:
    """Returns the n-grams to train with, which must agree with any earlier ones."""
    earlier = start_from.ngrams.subwords if start_from and start_from.ngrams else None
    chosen = earlier if choice is None else settings_for("subwords", choice, earlier or Subwords())
    if chosen and earlier and chosen != earlier:
        raise JaxnlpError(f"subwords is {chosen}, but the vectors to start from have {earlier}")
    return chosen


def splitter(
    tokenized: bool | None, lowercase: bool | None, start_from: Vectors | None
) -> WordSplitter:
    """Returns the splitter to train with: the earlier vectors', but for the options given."""
    usual = WordSplitter(lowercase=not tokenized)
    if start_from is not None:
        usual = start_from.word_list.splitter
    return WordSplitter(
        usual.tokenized if tokenized is None else tokenized,
        usual.lowercase if lowercase is None else lowercase,
        usual.whole_words,
    )


def earlier_counts(start_from: Vectors | None, words: int) -> np.ndarray:
    """Returns how often each row's word was seen before, [words + 1]; 0 for a new word."""
    counts = np.zeros(words + 1, np.int64)
    if start_from is not None:
        counts[: len(start_from)] = (
            start_from.trained.counts if start_from.trained else IMPORTED_COUNT
        )
    return counts


def with_earlier_rows(params: Word2Vec, start_from: Vectors) -> Word2Vec:
    """Returns new tables whose first rows are those at which the earlier training ended."""
    words, contexts = np.array(params.words.vectors), np.array(params.contexts.vectors)
    words[: len(start_from)] = start_from.matrix
    if start_from.trained:
        contexts[: len(start_from)] = start_from.trained.contexts[:-1]
        if start_from.trained.settings["adds_contexts"]:
            words -= contexts
    return Word2Vec(Embedding(words), Embedding(contexts))


def slowed(state: TrainState, uses: PyTree) -> TrainState:
    """Returns a state in which rows used before take the short steps that Adagrad had reached.

    `uses` is shaped like the parameters, with a count for each row.
    """
    adagrad, *rest = state.opt_state
    squares = jax.tree.map(
        lambda rows, counts: rows * (1 + counts / FIRST_ACCUMULATOR_COUNT), adagrad.squares, uses
    )
    return state.replace(opt_state=(adagrad._replace(squares=squares), *rest))
