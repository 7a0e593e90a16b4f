"""`embed.train`: a corpus to word numbers, numbers to blocks, blocks through `fit`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.embed import start
from jaxnlp.embed.blocks import CorpusBlocks, expected_pairs, keep_chances
from jaxnlp.embed.corpus import LINE_END, Corpus, EncodedCorpus, encode
from jaxnlp.embed.storage import Trained
from jaxnlp.embed.vectors import Vectors
from jaxnlp.embed.word_list import WordList
from jaxnlp.errors import (
    JaxnlpError,
    option,
    require_choice,
    require_count,
    require_counts,
    require_number,
)
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.models import embedding, word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.word2vec import GROUP, Sampling, Word2Vec
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.training import Callback, Table, TrainState, fit, row_adagrad

LARGEST_WINDOW, FEWEST_PAIRS = 50, 5
FEWEST_STEPS = 300  # a small corpus gets more epochs by default, to make this many
NEVER_SKIPPED = 200  # in a small corpus, words this rare are all kept
TABLES = "words.vectors", "contexts.vectors"


@dataclass(frozen=True)
class Method:
    """A loss of `models.word2vec` with its defaults, which suit a loss summed over the batch."""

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
    start_from: Vectors | PathLike | None = None,
    batch_size: int = 2048,
    optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    microbatches: int = 1,
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
    **reading: Any,
) -> Vectors:
    """Trains word vectors with word2vec, and returns them.

    Args:
        corpus: A file of text or a table of texts, compressed or not; a folder of them; or any
            iterable of sentences, each a string or a list of words. A window never reaches from
            one line or sentence into the next.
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
        start_from: Vectors to go on training, or their path, with their size and their way of
            splitting text. Their words are all kept, and the corpus's new ones are added.
        batch_size: About how many words make a microbatch.
        optimizer: It descends the sum of a batch's losses; row-wise Adagrad by default.
        seed: The same seed gives the same vectors on a CPU.
        callbacks: As for `fit`. They see a `models.word2vec.Word2Vec`.
        microbatches: As for `fit`.
        compute_dtype: As for `fit`.
        mesh: As for `fit`.
        **reading: For a corpus that is a table: `text_column` and the other `TableOptions`.

    >>> vectors = train(["the cat purrs", "the kitten purrs", "a train leaves"] * 100, dim=8)
    >>> vectors.neighbors("cat")[0][0]
    'kitten'
    """
    require_choice("method", method, METHODS)
    recipe, sampling = METHODS[method], Sampling(window, negatives)
    start_from = start.earlier_vectors(start_from)
    dim = start.dimension(dim, start_from)
    require_counts(min_count=min_count, batch_size=batch_size, microbatches=microbatches)
    require_count("epochs", 1 if epochs is None else epochs)
    require_count("window", window, maximum=LARGEST_WINDOW)
    require_count("seed", seed, minimum=0)
    require_number("sample", sample or 0)
    splitter = start.splitter(tokenized, lowercase, start_from)

    with TemporaryFile() as file:
        encoded = encode(corpus, splitter, TableOptions(encoding=encoding, **reading), file)
        words, rows, counts = _vocabulary(encoded, min_count, start_from)
        if sample is None:
            sample = max(recipe.sample, NEVER_SKIPPED / max(int(counts.sum()), 1))
        _require_pairs(encoded, rows, window, min_count, sample)
        length = max(32, 4 * window)
        shape = GROUP * max(1, round(batch_size / length / GROUP)), length
        description = {"the vocabulary": fingerprint(words), "the method": f"{method}, {sampling}"}
        source = CorpusBlocks(encoded, rows, sample, shape, description)
        steps_per_epoch = math.ceil(len(source) / microbatches)
        epochs = epochs or max(recipe.epochs, math.ceil(FEWEST_STEPS / steps_per_epoch))

        chosen = optimizer or _optimizer(recipe, epochs * steps_per_epoch)
        seen_before = start.earlier_counts(start_from, len(words))
        first: Any = word2vec.init(seed, embedding.Config(len(words), dim), spread=recipe.spread)
        if start_from is not None:
            first = start.with_earlier_rows(first, start_from)
            if optimizer is None:
                first = start.slowed(TrainState.create(first, chosen, seed), seen_before)
        result = fit(
            _loss(recipe, sampling),
            first,
            chosen,
            source,
            epochs=epochs,
            key=None if isinstance(first, TrainState) else seed,
            callbacks=callbacks,
            microbatches=microbatches,
            reduction="sum",
            # Our optimizer is known to suit row-sparse steps; a user's is tried first.
            tables=[Table(name, "ids", verify=optimizer is not None) for name in TABLES],
            compute_dtype=compute_dtype,
            mesh=mesh,
        )
    settings = {"method": method, **asdict(sampling), "epochs": epochs, "min_count": min_count}
    settings |= {"sample": sample, "seed": seed, "adds_contexts": recipe.adds_contexts}
    contexts = np.asarray(result.params.contexts.vectors)
    trained = Trained(settings, result.history, counts + seen_before[:-1], contexts)
    table = np.asarray(result.params.words.vectors)
    if recipe.adds_contexts:
        table = table + contexts
    return Vectors(WordList(words, splitter), Embedding(table), trained)


def _vocabulary(
    encoded: EncodedCorpus, min_count: int, start_from: Vectors | None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Returns the words, commonest first; each corpus word's row, or -1; and each row's count."""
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
    return words, rows, np.bincount(rows[rows >= 0], counts[rows >= 0], len(words)).astype(np.int64)


def _require_pairs(
    encoded: EncodedCorpus, rows: np.ndarray, window: int, min_count: int, sample: float
) -> None:
    """Refuses a corpus that leaves next to nothing to learn, and names what is to blame."""

    def is_enough(is_kept: np.ndarray, sample: float) -> bool:
        chances = keep_chances(encoded.counts * is_kept, sample)
        return is_kept.sum() > 1 and expected_pairs(encoded, chances, window) >= FEWEST_PAIRS

    is_word = np.arange(len(rows)) != LINE_END
    if is_enough(rows >= 0, sample):
        return
    if is_enough(rows >= 0, 0):
        cause = f"sample={sample} skips nearly every word; skip none with {option('sample', 0)}"
    elif is_enough(is_word, 0):
        cause = (
            f"too few of its words occur min_count={min_count} times; bring more text, or keep "
            f"every word with {option('min_count', 1)}"
        )
    elif is_word.sum() < 2:
        cause = "it has only one word"
    elif expected_pairs(encoded, is_word, window):
        cause = f"it is too short, at {encoded.counts[is_word].sum():,} words; bring more text"
    else:
        cause = "no line holds two words; put a sentence or more on each line"
    raise JaxnlpError(f"the corpus gives too few pairs of words to learn from: {cause}")


# Both give the same object each time, so that `fit` reuses its compiled step.
@lru_cache(maxsize=16)
def _loss(recipe: Method, sampling: Sampling) -> Callable[..., Any]:
    return partial(recipe.loss, sampling=sampling)


@lru_cache(maxsize=16)
def _optimizer(recipe: Method, steps: int) -> optax.GradientTransformation:
    initial = Word2Vec(*map(Embedding, recipe.accumulators))
    return row_adagrad(optax.linear_schedule(recipe.learning_rate, 0, steps), initial)
