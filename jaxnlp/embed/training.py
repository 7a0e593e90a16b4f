"""`embed.train`: a corpus to word numbers, numbers to blocks, blocks through `fit`."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from tempfile import TemporaryFile
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.devices import AXIS, usable_devices
from jaxnlp.embed import start
from jaxnlp.embed.blocks import CorpusBlocks, keep_chances
from jaxnlp.embed.corpus import Corpus, encode
from jaxnlp.embed.methods import METHODS, SUBWORD_METHODS, Method, loss_of, optimizer_of
from jaxnlp.embed.phrases import join_phrases, scored_pairs
from jaxnlp.embed.storage import Trained
from jaxnlp.embed.tasks import PlainTask, SubwordTask
from jaxnlp.embed.vectors import Vectors
from jaxnlp.embed.vocabulary import choose_words, require_pairs
from jaxnlp.embed.word_list import WordList
from jaxnlp.errors import require_choice, require_count, require_counts, require_number
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.models.word2vec import GROUP, Sampling
from jaxnlp.text.arrays import next_multiple
from jaxnlp.text.phrases import PhraseList, Phrases
from jaxnlp.text.subwords import Subwords
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.training import Callback, TrainState, fit

LARGEST_WINDOW = 50
SMALLEST_BATCH = 2048  # words, by default
NEVER_SKIPPED = 200  # in a small corpus, words this rare are all kept


def train(
    corpus: Corpus,
    *,
    method: str = "skipgram",
    subwords: bool | Subwords | None = None,
    phrases: bool | Phrases = False,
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
    batch_size: int | None = None,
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
        subwords: Whether a word's vector is built from its character n-grams too, as in fastText,
            so that an unseen word has one. `Subwords` sets their sizes. By default as
            `start_from` has it, or else not.
        phrases: Whether to join pairs such as "new york" into one word. `Phrases` sets the rule.
        dim: The size of a vector; 100 by default.
        window: How far a word's context reaches at most. Nearer words count for more.
        epochs: Passes over the corpus; by default as few as the method needs, or more if the
            corpus is small.
        negatives: How many noise words each true pair is set against.
        min_count: Rarer words get no vector.
        sample: Words more frequent than about this are skipped at random; 0 skips none. By
            default 1e-4 (5e-5 for CBOW without subwords), or more if the corpus is small.
        tokenized: Whether to split at white space only, and keep the words as they are.
        lowercase: Whether to ignore letter case; by default, unless the text is tokenized.
        encoding: Of the files; detected by default.
        start_from: Vectors to go on training, or their path, with their size and their way of
            splitting text. Their words and phrases are all kept, and new ones are added.
        batch_size: About how many words make a microbatch; 2,048 by default, and with subwords
            more, if the corpus is large enough.
        optimizer: It descends the sum of a batch's losses; row-wise Adagrad by default.
        seed: The same seed gives the same vectors on a CPU.
        callbacks: As for `fit`. They see a `models.word2vec.Word2Vec`, or with subwords a
            `models.subwords.SubwordModel`.
        microbatches: As for `fit`.
        compute_dtype: As for `fit`.
        mesh: As for `fit`, but by default one device for each microbatch, as far as they go.
        **reading: For a corpus that is a table: `text_column` and the other `TableOptions`.

    >>> vectors = train(["the cat purrs", "the kitten purrs", "a train leaves"] * 100, dim=8)
    >>> vectors.neighbors("cat")[0][0]
    'kitten'
    """
    require_choice("method", method, METHODS)
    start_from = start.earlier_vectors(start_from)
    dim, subwords = start.dimension(dim, start_from), start.subwords(subwords, start_from)
    splitter = start.splitter(tokenized, lowercase, start_from)
    phrase_rule = start.settings_for("phrases", phrases, Phrases())
    recipe = (SUBWORD_METHODS if subwords else METHODS)[method]
    sampling = Sampling(window, negatives)
    require_counts(min_count=min_count, microbatches=microbatches)
    require_count("batch_size", 1 if batch_size is None else batch_size)
    require_count("epochs", 1 if epochs is None else epochs)
    require_count("window", window, maximum=LARGEST_WINDOW)
    require_count("seed", seed, minimum=0)
    require_number("sample", sample or 0)

    with ExitStack() as files:
        options = TableOptions(encoding=encoding, **reading)
        encoded = encode(corpus, splitter, options, files.enter_context(TemporaryFile()))
        pairs = list(start_from.word_list.phrases.pairs if start_from else ())
        if phrase_rule:
            pairs = list(dict.fromkeys([*pairs, *scored_pairs(encoded, phrase_rule)]))
        if pairs:
            encoded = join_phrases(encoded, pairs, files.enter_context(TemporaryFile()))
        words, rows, counts = choose_words(encoded, min_count, start_from)
        if sample is None:
            sample = max(recipe.sample, NEVER_SKIPPED / max(int(counts.sum()), 1))
        require_pairs(encoded, rows, window, min_count, sample)

        words_in_run = (epochs or recipe.epochs) * (counts @ keep_chances(counts, sample))
        shape = _batch_shape(recipe, batch_size, window, words_in_run)
        description = {"the vocabulary": fingerprint(words), "the method": f"{method}, {sampling}"}
        blocks = CorpusBlocks(encoded, rows, sample, shape, description)
        steps_per_epoch = math.ceil(len(blocks) / microbatches)
        epochs = epochs or max(recipe.epochs, math.ceil(recipe.fewest_steps / steps_per_epoch))

        task = (
            SubwordTask(words, subwords, start_from) if subwords else PlainTask(words, start_from)
        )
        chosen = optimizer or optimizer_of(recipe, epochs * steps_per_epoch)
        seen_before = start.earlier_counts(start_from, len(words))
        first: Any = task.init(seed, dim, recipe.spread)
        if start_from is not None and optimizer is None:
            first = start.slowed(TrainState.create(first, chosen, seed), task.uses(seen_before))
        result = fit(
            loss_of(recipe, sampling),
            first,
            chosen,
            task.source(blocks),
            epochs=epochs,
            key=None if isinstance(first, TrainState) else seed,
            callbacks=callbacks,
            microbatches=microbatches,
            steps_per_dispatch=task.steps_per_dispatch,
            reduction="sum",
            # Our optimizer is known to suit row-sparse steps; a user's is tried first.
            tables=task.tables(verify=optimizer is not None),
            compute_dtype=compute_dtype,
            mesh=mesh or _default_mesh(microbatches),
        )
    settings = {"method": method, **asdict(sampling), "epochs": epochs, "min_count": min_count}
    settings |= {"sample": sample, "seed": seed, "adds_contexts": recipe.adds_contexts}
    params = jax.tree.map(np.asarray, result.params)
    table, ngrams = task.vectors(params)
    if recipe.adds_contexts:
        table = table + params.contexts.vectors
    trained = Trained(settings, result.history, counts + seen_before[:-1], params.contexts.vectors)
    return Vectors(WordList(words, splitter, PhraseList(pairs)), table, trained, ngrams)


def _batch_shape(
    recipe: Method, batch_size: int | None, window: int, words_in_run: float
) -> tuple[int, int]:
    """Returns a microbatch's [blocks, length]. By default it leaves the run enough steps."""
    length = max(recipe.block_length, next_multiple(3 * window, 8))
    if batch_size is None:
        affordable = words_in_run / recipe.fewest_steps // (GROUP * length) * (GROUP * length)
        batch_size = int(np.clip(affordable, SMALLEST_BATCH, recipe.batch_size))
    return GROUP * max(1, round(batch_size / length / GROUP)), length


def _default_mesh(microbatches: int) -> Mesh | None:
    """Returns a mesh of one device for each microbatch, or None if that is all of them.

    Splitting one microbatch cannot pay: each device would still gather and update all its rows,
    which is most of a step's work, and they would exchange a gradient as large as those rows.
    """
    devices = usable_devices()
    if microbatches >= len(devices) or jax.process_count() > 1:
        return None
    return Mesh(np.array(devices[:microbatches]), (AXIS,))
