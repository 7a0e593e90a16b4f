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
from jaxnlp.embed.blocks import CorpusBlocks
from jaxnlp.embed.corpus import Corpus, EncodedCorpus, encode
from jaxnlp.embed.storage import Trained
from jaxnlp.embed.vectors import Vectors
from jaxnlp.embed.word_list import WordList
from jaxnlp.errors import JaxnlpError, require_choice, require_count, require_counts, require_number
from jaxnlp.models import embedding, word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.word2vec import GROUP, Sampling, Word2Vec
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.training import Callback, Table, TrainState, fit, row_adagrad

LARGEST_WINDOW = 50
FEWEST_STEPS = 300  # a small corpus gets more epochs by default, to make this many
NEVER_SKIPPED = 200  # in a small corpus, words this rare are all kept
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
    dim = start.dimension(dim, start_from)
    require_counts(min_count=min_count, batch_size=batch_size, microbatches=microbatches)
    require_count("epochs", 1 if epochs is None else epochs)
    require_count("window", window, maximum=LARGEST_WINDOW)
    require_count("seed", seed, minimum=0)
    require_number("sample", sample or 0)
    splitter = start.splitter(tokenized, lowercase, start_from)

    with TemporaryFile() as file:
        encoded = encode(corpus, splitter, encoding, file)
        words, rows, counts = _vocabulary(encoded, min_count, start_from)
        if sample is None:
            sample = max(recipe.sample, NEVER_SKIPPED / float(counts.sum()))
        length = max(32, 4 * window)
        shape = GROUP * max(1, round(batch_size / length / GROUP)), length
        description = {"the vocabulary": fingerprint(words), "the method": f"{method}, {sampling}"}
        source = CorpusBlocks(encoded, rows, sample, shape, description)
        _require_pairs(source, window, min_count, sample)
        steps_per_epoch = math.ceil(len(source) / microbatches)
        epochs = epochs or max(recipe.epochs, math.ceil(FEWEST_STEPS / steps_per_epoch))

        chosen = optimizer or _optimizer(recipe, epochs * steps_per_epoch)
        seen_before = start.earlier_counts(start_from, len(words))
        first: Any = word2vec.init(seed, embedding.Config(len(words), dim), spread=recipe.spread)
        if start_from is not None:
            first = start.with_earlier_rows(first, start_from)
        if is_slowed := start_from is not None and optimizer is None:
            first = start.slowed(TrainState.create(first, chosen, seed), seen_before)
        result = fit(
            _loss(recipe, sampling),
            first,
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
    settings = {"method": method, **asdict(sampling), "epochs": epochs, "min_count": min_count}
    settings |= {"sample": sample, "seed": seed, "adds_contexts": recipe.adds_contexts}
    contexts = np.asarray(result.params.contexts.vectors)
    trained = Trained(settings, result.history, counts + seen_before[:-1], contexts)
    table = Embedding(np.asarray(result.params.words.vectors) + recipe.adds_contexts * contexts)
    return Vectors(WordList(words, splitter), table, trained)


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


# Both give the same object each time, so that `fit` reuses its compiled step.
@lru_cache(maxsize=16)
def _loss(recipe: Method, sampling: Sampling) -> Callable[..., Any]:
    return partial(recipe.loss, sampling=sampling)


@lru_cache(maxsize=16)
def _optimizer(recipe: Method, steps: int) -> optax.GradientTransformation:
    initial = Word2Vec(*map(Embedding, recipe.accumulators))
    return row_adagrad(optax.linear_schedule(recipe.learning_rate, 0, steps), initial)
