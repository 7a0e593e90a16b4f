"""Finding a corpus's phrases, and joining them, with little of the corpus in memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np

from jaxnlp.embed.corpus import Corpus, EncodedCorpus, encode
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.text.arrays import run_starts
from jaxnlp.text.phrases import PairFinder, Phrases, pair_keys, pairs_of_keys
from jaxnlp.text.word_numbers import LINE_END
from jaxnlp.text.words import WordSplitter
from jaxnlp.threads import THREADS, in_threads

PAIRS_AT_ONCE = 1 << 21  # about so many are added up in memory together


def find_phrases(
    corpus: Corpus,
    *,
    min_count: int = Phrases.min_count,
    threshold: float = Phrases.threshold,
    tokenized: bool = False,
    lowercase: bool | None = None,
    **reading: Any,
) -> dict[str, float]:
    """Returns the phrases that `train(phrases=True)` would join, with their scores, best first.

    `min_count` and `threshold` are those of `Phrases`, and the other arguments those of `train`.

    >>> list(find_phrases([f"{i} in New York {i}" for i in range(50)] + ["in"] * 500, threshold=2))
    ['new york']
    """
    settings = Phrases(min_count, threshold)
    splitter = WordSplitter(tokenized, not tokenized if lowercase is None else lowercase)
    with TemporaryFile() as file:
        encoded = encode(corpus, splitter, TableOptions(**reading), file)
        return {" ".join(pair): score for pair, score in scored_pairs(encoded, settings).items()}


def scored_pairs(corpus: EncodedCorpus, settings: Phrases) -> dict[tuple[str, str], float]:
    """Returns the pairs of words that are phrases, with their scores, the highest first."""
    size = int(np.count_nonzero(corpus.counts[1:]))
    frequent = [(np.zeros(0, np.uint64), np.zeros(0, np.int64))]
    for keys, counts in _count_pairs(corpus):
        size += len(keys)
        frequent.append((keys[counts > settings.min_count], counts[counts > settings.min_count]))
    keys, counts = map(np.concatenate, zip(*frequent, strict=True))
    pairs = pairs_of_keys(keys)
    scores = settings.scores(counts, corpus.counts[pairs], size)
    is_phrase = scores > settings.threshold
    named = [(corpus.words[a], corpus.words[b]) for a, b in pairs[is_phrase].tolist()]
    scored = zip(named, scores[is_phrase].tolist(), strict=True)
    return dict(sorted(scored, key=lambda item: (-item[1], item[0])))


def _count_pairs(corpus: EncodedCorpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the keys of all the different pairs with their exact counts, a range at a time.

    Each chunk's counts are written to disk in the order of their keys. Then each range of keys is
    read back from all the chunks and added up.
    """
    ranges = math.ceil(corpus.counts.sum() / PAIRS_AT_ONCE)
    limits = np.array([(i << 64) // ranges for i in range(ranges)], np.uint64)

    def count(text: np.ndarray) -> np.ndarray:
        is_word = text != LINE_END
        keys = pair_keys(text[:-1], text[1:])[is_word[:-1] & is_word[1:]]
        keys.sort()
        firsts = run_starts(keys)
        return np.stack([keys[firsts], np.diff(firsts, append=len(keys)).view(np.uint64)], axis=1)

    with TemporaryFile() as file:
        bounds = []  # for each chunk, the byte at which each range begins, and the last ends
        for counted in _map_in_threads(count, corpus.chunks(overlap=1)):
            rows = np.append(counted[:, 0].searchsorted(limits), len(counted))
            bounds.append(file.tell() + counted.itemsize * 2 * rows)
            file.write(counted.tobytes())
        for i in range(ranges):
            data = b"".join(_read(file, *chunk[i : i + 2]) for chunk in bounds)
            keys, counts = np.frombuffer(data, np.uint64).reshape(-1, 2).T
            order = np.argsort(keys, kind="stable")  # which merges sorted runs quickly
            firsts = run_starts(keys := keys[order])
            yield keys[firsts], np.add.reduceat(counts[order].view(np.int64), firsts)


def _read(file: BinaryIO, start: int, stop: int) -> bytes:
    file.seek(start)
    return file.read(stop - start)


def _map_in_threads(
    function: Callable[[np.ndarray], np.ndarray], chunks: Iterator[np.ndarray]
) -> Iterator[np.ndarray]:
    while some := list(islice(chunks, 2 * THREADS)):
        yield from in_threads(function, some)


def join_phrases(
    corpus: EncodedCorpus, phrases: Sequence[tuple[str, str]], file: BinaryIO
) -> EncodedCorpus:
    """Writes the corpus to another file with each phrase as one word, and returns the result."""
    numbers = dict(zip(corpus.words, range(len(corpus.words)), strict=True))
    present = [pair for pair in phrases if pair[0] in numbers and pair[1] in numbers]
    pairs = np.array([[numbers[word] for word in pair] for pair in present], np.intp)
    finder = PairFinder(pairs.reshape(-1, 2))
    joined = np.array([numbers.setdefault(" ".join(pair), len(numbers)) for pair in present], "i4")

    counts, rest = np.zeros(len(numbers), np.int64), np.zeros(0, np.int32)
    for chunk in corpus.chunks():
        text = np.concatenate([rest, chunk])
        starts, found = finder.find(text)
        text[starts] = joined[found]
        # The last word may begin a phrase that the next chunk ends, unless it ends one itself.
        is_free = text[-1] != LINE_END and len(text) - 2 not in starts[-1:]
        text = np.delete(text, starts + 1)
        text, rest = np.split(text, [len(text) - int(is_free)])
        np.add.at(counts, text, 1)
        file.write(text.data)
    return EncodedCorpus(file, list(numbers), counts)
