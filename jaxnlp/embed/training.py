"""`embed.train`: a corpus to word numbers, numbers to blocks, blocks through `fit`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.embed.blocks import CorpusBlocks
from jaxnlp.embed.corpus import Corpus, EncodedCorpus, encode
from jaxnlp.embed.storage import Trained
from jaxnlp.embed.vectors import Vectors
from jaxnlp.embed.word_list import WordList
from jaxnlp.errors import JaxnlpError, require_choice, require_count, require_number
from jaxnlp.models import word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.word2vec import GROUP, Sampling, Word2Vec
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.text.words import WordSplitter
from jaxnlp.training import Callback, Table, TrainState, fit, row_adagrad

LARGEST_WINDOW, LARGEST_DIM = 50, 10_000
FEWEST_STEPS = 300  # a small corpus gets more epochs by default, to make this many
NEVER_SKIPPED = 200  # in a small corpus, words this rare are all kept
IMPORTED_COUNT = 300  # imported vectors change as slowly as those of words seen so often
TABLES = Table("words.vectors", "ids"), Table("contexts.vectors", "ids")


@dataclass(frozen=True)
class Method:
    """The constants suit a loss summed over the batch."""

    loss: Callable[..., Any]
    epochs: int
    sample: float
    learning_rate: float
    accumulators: tuple[float, float]  # Adagrad's first, for words and for contexts
    spread: float  # of the first word vectors
    adds_contexts: bool  # whether a word's final vector is the sum of its two


METHODS = {
    "skipgram": Method(word2vec.skipgram_loss, 3, 1e-4, 0.45, (25, 25), 0.02, adds_contexts=False),
    "cbow": Method(word2vec.cbow_loss, 2, 5e-5, 0.8, (0.3, 5), 0.1, adds_contexts=True),
}


def train(
    corpus: Corpus,
    *,
    method: str = "skipgram",
    dim: int | None = None,
    window: int = 5,
    epochs: int | None = None,
    negatives: int = 5,
    min_count: int = 5,
    sample: float | None = None,
    tokenized: bool | None = None,
    lowercase: bool | None = None,
    encoding: str | None = None,
    start_from: Vectors | None = None,
    batch_size: int = 2048,
    optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    microbatches: int = 1,
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
) -> Vectors:
    """Trains word vectors with word2vec.

    Args:
        corpus: A file, compressed or not, a folder, or any iterable of sentences, each a string
            or a list of words. A window never reaches from one line or sentence into the next.
        method: "skipgram" or "cbow".
        dim: The size of a vector; 100 by default.
        window: How far a word's context reaches at most. Nearer words count for more.
        epochs: Passes over the corpus; by default as few as the method needs, or more if the
            corpus is small.
        negatives: How many noise words each true pair is set against.
        min_count: Rarer words get no vector.
        sample: Words more frequent than about this are skipped at random; 0 skips none. By
            default 1e-4 for skip-gram and 5e-5 for CBOW, or more if the corpus is small.
        tokenized: Whether to split at white space only, and keep the words as they are.
        lowercase: Whether to ignore letter case; by default, unless the text is tokenized.
        encoding: Of the files; detected by default.
        start_from: Vectors to go on training, with their size and their way of splitting text.
            Their words are all kept, and the corpus's new ones are added.
        batch_size: About how many words make a microbatch.
        optimizer: It descends the sum of a batch's losses; row-wise Adagrad by default.
        seed: The same seed gives the same vectors on a CPU.
        callbacks: As for `fit`. They see a `models.word2vec.Word2Vec`.
        microbatches: As for `fit`.
        compute_dtype: As for `fit`.
        mesh: As for `fit`.
    """
    require_choice("method", method, METHODS)
    recipe, sampling = METHODS[method], Sampling(window, negatives)
    dim = _dimension(dim, start_from)
    for name, value in (
        ("min_count", min_count),
        ("batch_size", batch_size),
        ("microbatches", microbatches),
    ):
        require_count(name, value)
    require_count("epochs", 1 if epochs is None else epochs)
    require_count("window", window, maximum=LARGEST_WINDOW)
    require_count("seed", seed, minimum=0)
    require_number("sample", sample or 0)
    splitter = _splitter(tokenized, lowercase, start_from)

    with TemporaryFile() as file:
        encoded = encode(corpus, splitter, encoding, file)
        words, rows, counts = _vocabulary(encoded, min_count, start_from)
        if sample is None:
            sample = max(recipe.sample, NEVER_SKIPPED / float(counts.sum()))
        length = max(32, 4 * window)
        shape = GROUP * max(1, round(batch_size / length / GROUP)), length
        source = CorpusBlocks(encoded, rows, sample, shape)
        source.description = {
            "the vocabulary": fingerprint(words),
            "the method": f"{method}, {sampling}",
        }
        _require_pairs(source, window, min_count, sample)
        steps_per_epoch = math.ceil(len(source) / microbatches)
        epochs = epochs or max(recipe.epochs, math.ceil(FEWEST_STEPS / steps_per_epoch))
        seen_before = _earlier_counts(start_from, len(words))
        start = _first_params(len(words), dim, recipe.spread, seed, start_from)
        chosen = optimizer or _optimizer(recipe, epochs * steps_per_epoch)
        is_slowed = start_from is not None and optimizer is None
        result = fit(
            partial(recipe.loss, sampling=sampling),
            _slowed(TrainState.create(start, chosen, seed), seen_before) if is_slowed else start,
            chosen,
            source,
            epochs=epochs,
            key=None if is_slowed else seed,
            callbacks=callbacks,
            microbatches=microbatches,
            reduction="sum",
            tables=TABLES,
            compute_dtype=compute_dtype,
            mesh=mesh,
        )
    settings: dict[str, Any] = {
        "method": method,
        "window": window,
        "negatives": negatives,
        "epochs": epochs,
    }
    settings |= {"min_count": min_count, "sample": sample, "seed": seed}
    settings["adds_contexts"] = recipe.adds_contexts
    contexts = np.asarray(result.params.contexts.vectors)
    trained = Trained(settings, result.history, counts + seen_before[:-1], contexts)
    table = Embedding(np.asarray(result.params.words.vectors) + recipe.adds_contexts * contexts)
    return Vectors(WordList(words, splitter), table, trained)


def _dimension(dim: int | None, start_from: Vectors | None) -> int:
    if start_from is None:
        require_count("dim", dim := 100 if dim is None else dim, maximum=LARGEST_DIM)
        return dim
    if not isinstance(start_from, Vectors):
        raise JaxnlpError(f"start_from must be vectors from embed.load; got {start_from!r:.60}")
    if dim not in (None, start_from.dim):
        raise JaxnlpError(f"dim is {dim}, but the vectors to start from have {start_from.dim}")
    return start_from.dim


def _splitter(
    tokenized: bool | None, lowercase: bool | None, start_from: Vectors | None
) -> WordSplitter:
    usual = (
        WordSplitter(False, not tokenized) if start_from is None else start_from.word_list.splitter
    )
    return WordSplitter(
        usual.tokenized if tokenized is None else tokenized,
        usual.lowercase if lowercase is None else lowercase,
    )


def _vocabulary(
    encoded: EncodedCorpus, min_count: int, start_from: Vectors | None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The table's words, commonest first; each corpus word's row or -1; each row's count."""
    counts = np.append(0, encoded.counts[1:])
    if not counts.any():
        raise JaxnlpError("the corpus holds no words")
    rows, words = np.full(len(counts), -1), []
    if start_from is not None:
        words = list(start_from.words)
        rows[1:] = [start_from.word_list.ids.get(word, -1) for word in encoded.words[1:]]
    new = np.flatnonzero((counts >= min_count) & (rows < 0))
    new = np.array(sorted(new.tolist(), key=encoded.words.__getitem__), np.intp)
    new = new[np.argsort(-counts[new], kind="stable")]
    rows[new] = len(words) + np.arange(len(new))
    words += [encoded.words[i] for i in new.tolist()]
    if np.sum(rows >= 0) < 2:
        raise JaxnlpError(
            f"fewer than two of the corpus's {counts.sum():,} words occur min_count={min_count} "
            "times or more; lower min_count, or bring more text"
        )
    return words, rows, np.bincount(rows[rows >= 0], counts[rows >= 0], len(words)).astype(np.int64)


def _require_pairs(source: CorpusBlocks, window: int, min_count: int, sample: float) -> None:
    pairs = source.expected_pairs(window)
    if pairs < 5:
        cause = (
            "no line holds two words that are kept"
            if pairs == 0
            else f"sample={sample} skips nearly all"
        )
        raise JaxnlpError(
            f"the corpus leaves no pairs of words to learn from at min_count={min_count}: {cause}. "
            "Lower min_count, set sample to 0, or bring more text, a sentence or more to a line"
        )


def _earlier_counts(start_from: Vectors | None, words: int) -> np.ndarray:
    counts = np.zeros(words + 1, np.int64)
    if start_from is not None:
        counts[: len(start_from)] = (
            start_from.trained.counts if start_from.trained else IMPORTED_COUNT
        )
    return counts


def _first_params(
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


def _optimizer(recipe: Method, steps: int) -> optax.GradientTransformation:
    initial = Word2Vec(*map(Embedding, recipe.accumulators))
    return row_adagrad(optax.linear_schedule(recipe.learning_rate, 0, steps), initial)


def _slowed(state: TrainState, seen_before: np.ndarray) -> TrainState:
    """Words that were trained before take the short steps that Adagrad had come down to."""
    adagrad, *rest = state.opt_state
    squares = jax.tree.map(lambda rows: rows * (1 + seen_before / 30), adagrad.squares)
    return state.replace(opt_state=(adagrad._replace(squares=squares), *rest))
