"""Finding texts that repeat one another, exactly or nearly, without comparing every pair."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.text.arrays import sorted_distinct
from jaxnlp.text.inputs import split_into_chunks
from jaxnlp.text.key_index import MIX
from jaxnlp.text.rows import Rows, concatenate
from jaxnlp.text.tokens import tokenize
from jaxnlp.text.unicode import join, normalize
from jaxnlp.threads import in_threads

OPENING = 200  # characters compared: enough to tell texts apart, and cheap for long ones
LEAST_COSINE = 0.85  # allows a greeting or a few common words, but not another subject
_HASHES = 5  # each gives a pair another chance to be compared
_PAIRS_AT_ONCE = 1 << 12
_NUMBERS, _NUMBER_WEIGHT = 0, 1e-6  # their column: ticket numbers and dates differ between copies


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
    rows, weights = _words_and_weights(texts)
    left, right = _likely_pairs(rows, weights)
    lengths = np.sqrt(np.add.reduceat(rows.data**2, rows.indptr[:-1]))
    is_near = np.zeros(len(left), bool)

    def compare(first: int) -> None:
        some = slice(first, first + _PAIRS_AT_ONCE)
        products = (rows[left[some]] * rows[right[some]]).sum(1)
        is_near[some] = products / (lengths[left[some]] * lengths[right[some]]) >= LEAST_COSINE

    in_threads(compare, range(0, len(left), _PAIRS_AT_ONCE))
    return _first_linked(left[is_near], right[is_near], len(texts))


def _words_and_weights(texts: Sequence[str]) -> tuple[csr_array, np.ndarray]:
    """Returns the openings' TF-IDF rows, and each column's idf.

    A word's column is its hash, which spares building a vocabulary.
    """

    def count_words(chunk: Sequence[str]) -> Rows:
        # With a word in common, no row is empty.
        openings = join(normalize([f"_ {text}" for text in chunk], lowercase=True))
        tokens = tokenize(openings, punctuation=False)
        is_digit = (tokens.characters >= ord("0")) & (tokens.characters <= ord("9"))
        is_number = is_digit.take(tokens.starts) & is_digit.take(tokens.starts + tokens.lengths - 1)
        columns = (tokens.hashes * MIX >> np.uint64(64 - bits)).astype(np.int32) + 1
        columns[is_number] = _NUMBERS
        text_codes = np.arange(len(chunk) + 1) << 32
        codes = np.repeat(text_codes[:-1], np.diff(tokens.offsets)) | columns
        counts = Rows.of_counts(codes, text_codes, 32)
        return counts._replace(values=np.log(counts.values) + 1)

    bits = min(max(len(texts).bit_length() + 3, 12), 20)
    chunks = split_into_chunks([text[:OPENING] for text in texts])
    values, columns, starts = concatenate(in_threads(count_words, chunks))
    holding = np.bincount(columns, minlength=(1 << bits) + 1).astype(np.float32)
    weights = np.log((len(texts) + 1) / (holding + 1)) + 1
    weights[_NUMBERS] = _NUMBER_WEIGHT
    values *= weights[columns]
    return Rows(values, columns, starts).as_matrix(len(weights)), weights


def _likely_pairs(rows: csr_array, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places of the two texts of each pair that is worth comparing."""
    # Each hash picks a word of each text, by its weight. Similar texts mostly pick the same.
    draws, size = np.random.default_rng(0).standard_exponential(len(weights), "f4"), rows.shape[0]

    def pick(number: int) -> np.ndarray:
        ranks = (np.roll(draws, number) / weights**2)[rows.indices]
        lowest = np.minimum.reduceat(ranks, rows.indptr[:-1])
        return (lowest.view(np.uint32) & 0xFFFFF).astype(np.int64)

    def pair_up(number: int) -> np.ndarray:
        keys = picks[number] << 40 | picks[number - 1] << 20 | picks[number - 2]
        order = keys.argsort()
        alike = np.flatnonzero(np.diff(keys[order] >> 20) == 0)  # neighbours that share two picks
        return np.asarray(order[alike] * size + order[alike + 1])

    picks = in_threads(pick, range(_HASHES))
    pairs = in_threads(pair_up, range(_HASHES))
    return np.divmod(sorted_distinct(np.concatenate(pairs)), size)


def _first_linked(left: np.ndarray, right: np.ndarray, size: int) -> np.ndarray:
    """Returns the lowest node of each node's connected component."""
    first = np.arange(size)
    while (first[left] != first[right]).any():
        ends = first[left], first[right]
        np.minimum.at(first, np.maximum(*ends), np.minimum(*ends))
        while (first[first] != first).any():
            first = first[first]
    return first
