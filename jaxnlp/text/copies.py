"""Finding texts that repeat one another, exactly or nearly, without comparing every pair."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.text.inputs import split_into_chunks
from jaxnlp.text.tokens import tokenize
from jaxnlp.text.unicode import normalize
from jaxnlp.threads import in_threads

OPENING = 200  # characters compared: enough to tell texts apart, and cheap for long ones
LEAST_COSINE = 0.85  # allows a greeting or a few common words, but not another subject
_HASHES = 5  # each gives a pair another chance to be compared
_NUMBER_WEIGHT = 1e-6  # ticket numbers and dates differ between copies


def first_copies(texts: Sequence[str]) -> np.ndarray:
    """Returns for each text the place of the first one that equals it.

    >>> first_copies(["a", "b", "a"]).tolist()
    [0, 1, 0]
    """
    places: dict[str, int] = {}
    return np.fromiter(map(places.setdefault, texts, count()), np.intp, len(texts))


def first_near_copies(texts: Sequence[str]) -> np.ndarray:
    """Returns for each text the place of the first one that a chain of near-copies links it to.

    Near-copies open with almost the same words: their TF-IDF cosine, numbers aside, is 0.85 or
    more. MinHash (Broder, 1997) proposes the pairs, and may miss one near that limit.

    >>> first_near_copies(["Where is my card? #12", "Close it", "where is my card #857"]).tolist()
    [0, 1, 0]
    """
    rows, weights = _weighted_words(texts)
    lengths = np.sqrt(np.add.reduceat(rows.data**2, rows.indptr[:-1]))

    # Each hash picks a word of each text, by its weight. Similar texts mostly pick the same.
    draws = np.random.default_rng(0).exponential(size=(_HASHES, len(weights))) / weights**2
    picks = [np.minimum.reduceat(each.take(rows.indices), rows.indptr[:-1]) for each in draws]
    codes = [pick.view(np.uint64) & np.uint64(0xFFFFF) for pick in picks]
    pairs = []
    for i in range(_HASHES):
        keys = codes[i] << 40 | codes[i - 1] << 20 | codes[i - 2]
        order = keys.argsort()
        alike = np.flatnonzero(np.diff(keys[order] >> 20) == 0)  # neighbours that share two picks
        pairs.append(order[alike] * len(texts) + order[alike + 1])
    left, right = np.divmod(np.unique(np.concatenate(pairs)), len(texts))
    cosines = (rows[left] * rows[right]).sum(1) / (lengths[left] * lengths[right])
    is_near = cosines >= LEAST_COSINE
    return _first_linked(left[is_near], right[is_near], len(texts))


def _weighted_words(texts: Sequence[str]) -> tuple[csr_array, np.ndarray]:
    """Returns the openings' TF-IDF rows and each word's idf. `Tfidf` would take twice as long."""

    def words_of(chunk: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tokens = tokenize(normalize(chunk, lowercase=True), punctuation=False)
        ends = tokens.characters[np.stack([tokens.starts, tokens.starts + tokens.lengths - 1])]
        is_number = ((ends >= ord("0")) & (ends <= ord("9"))).all(0)
        return tokens.hashes, is_number, np.diff(tokens.offsets)

    # With a word in common, no row is empty.
    chunks = split_into_chunks([f"_ {text[:OPENING]}" for text in texts])
    parts = zip(*in_threads(words_of, chunks), strict=True)
    hashes, is_number, lengths = map(np.concatenate, parts)
    _, words = np.unique(hashes, return_inverse=True)
    numbers = words[is_number]
    rows = csr_array((np.ones(len(words)), words, np.append(0, lengths.cumsum())))
    rows.sum_duplicates()
    weights = np.log((len(texts) + 1) / (np.bincount(rows.indices) + 1)) + 1
    weights[numbers] = _NUMBER_WEIGHT
    rows.data = (np.log(rows.data) + 1) * weights[rows.indices]
    return rows, weights


def _first_linked(left: np.ndarray, right: np.ndarray, size: int) -> np.ndarray:
    """Returns the lowest node of each node's connected component."""
    first = np.arange(size)
    while (first[left] != first[right]).any():
        ends = first[left], first[right]
        np.minimum.at(first, np.maximum(*ends), np.minimum(*ends))
        while (first[first] != first).any():
            first = first[first]
    return first
