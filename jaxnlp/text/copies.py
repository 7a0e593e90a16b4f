"""Finding texts that repeat one another, exactly or nearly, without comparing every pair."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from jaxnlp.text.ngrams import Words
from jaxnlp.text.tfidf import Tfidf, TfidfConfig

OPENING = 200  # characters compared: enough to tell texts apart, and cheap for long ones
LEAST_COSINE = 0.85  # allows a greeting or a few common words, but not another subject
_HASHES = 5  # each gives a pair another chance to be compared
_WORDS = TfidfConfig(Words(1, 1, punctuation=False, mark_start=False), None, max_features=None)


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
    # With a word in common, no row is empty.
    tfidf, rows = Tfidf.fit_transform([f"_ {text[:OPENING]}" for text in texts], _WORDS)
    weights = np.where(list(map(str.isdecimal, tfidf.names)), 1e-6, tfidf.idf)
    rows.data *= (weights / tfidf.idf)[rows.indices]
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


def _first_linked(left: np.ndarray, right: np.ndarray, size: int) -> np.ndarray:
    """Returns the lowest node of each node's connected component."""
    first = np.arange(size)
    while (first[left] != first[right]).any():
        ends = first[left], first[right]
        np.minimum.at(first, np.maximum(*ends), np.minimum(*ends))
        while (first[first] != first).any():
            first = first[first]
    return first
