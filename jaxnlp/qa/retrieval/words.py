"""Scores passages by the words that they share with a question: BM25 over stems."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from jaxnlp.text.arrays import ranges, run_starts
from jaxnlp.text.stems import Stems, words_of

K1, B = 1.5, 0.75  # the usual values: how soon repeats stop counting, and how much length counts


class Postings(NamedTuple):
    """For each stem, the passages and the documents that hold it, with its weight in each.

    Attributes:
        starts: Stem i has the entries from `starts[i]` to `starts[i + 1]`, [stems + 1].
        holders: Each entry's passage, or its document, numbered after all the passages, [entries].
        weights: Each entry's weight, [entries].
    """

    starts: np.ndarray
    holders: np.ndarray
    weights: np.ndarray


class WordIndex:
    """Gives a passage its own BM25 score plus its document's, which supplies what it leaves unsaid.

    Attributes:
        terms: The stems, each with its number.
        postings: Where they occur.
    """

    def __init__(
        self, terms: Sequence[str], postings: Postings, document_of: np.ndarray, language: str
    ) -> None:
        self.terms, self.postings = dict(zip(terms, count())), postings
        self._stems, self._size = Stems(language), len(document_of)
        self._document_of = document_of + self._size  # as `holders` numbers them

    @classmethod
    def build(cls, texts: Iterable[str], document_of: np.ndarray, language: str) -> "WordIndex":
        """Returns the index of passages' texts. `document_of` is ascending, [passages]."""
        size, documents = len(document_of), int(document_of[-1]) + 1
        terms, keys = _stem_occurrences(texts, size, Stems(language))
        stems, passages = np.divmod(keys, size)
        own = _bm25(stems, passages, size)
        shared = _bm25(stems, document_of[passages], documents)
        entry_stems = np.concatenate([own[0], shared[0]])
        order = np.argsort(entry_stems, kind="stable")
        postings = Postings(
            starts=np.concatenate([[0], np.cumsum(np.bincount(entry_stems))]),
            holders=np.concatenate([own[1], shared[1] + size], dtype=np.int32)[order],
            weights=np.concatenate([own[2], shared[2]], dtype=np.float32)[order],
        )
        return cls(terms, postings, document_of, language)

    def scores(self, question: str) -> np.ndarray:
        """Returns each passage's score, [passages]; 0 if it shares no stem with the question."""
        starts, holders, weights = self.postings
        found = map(self.terms.get, self._stems.of_question(question))
        entries = [slice(starts[i], starts[i + 1]) for i in found if i is not None]
        if not entries:
            return np.zeros(self._size)
        totals = np.bincount(
            np.concatenate([holders[each] for each in entries]),
            np.concatenate([weights[each] for each in entries]),
            minlength=self._document_of[-1] + 1,
        )
        own = totals[: self._size]
        return np.where(own > 0, own + totals[self._document_of], 0)


def _bm25(
    stems: np.ndarray, texts: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each different pair of a stem and a text, from their sorted occurrences, and weights.

    If n of N texts hold a stem, and one of relative length L does so f times, its weight there is
    `log(1 + (N - n + 0.5) / (n + 0.5)) * f / (f + K1 * (1 - B + B * L))`.
    """
    relative_lengths = np.bincount(texts, minlength=size) * size / max(len(texts), 1)
    firsts = run_starts(stems * size + texts)
    counts = np.diff(firsts, append=len(texts))
    stems, texts = stems[firsts], texts[firsts]
    holding = np.bincount(stems)
    rarity = np.log1p((size - holding + 0.5) / (holding + 0.5))
    damping = K1 * (1 - B + B * relative_lengths)
    return stems, texts, rarity[stems] * counts / (counts + damping[texts])


def _stem_occurrences(
    texts: Iterable[str], size: int, stems: Stems
) -> tuple[list[str], np.ndarray]:
    """Returns the different stems, and `stem * size + text` for every word of the texts, sorted.

    Texts are split only at white space. Each different piece, such as "wings,", is then cut into
    words and stemmed once, however often it occurs.
    """
    piece_numbers: dict[str, int] = defaultdict(count().__next__)
    lengths: list[int] = []

    def split(text: str) -> list[str]:
        lengths.append(len(pieces := text.split()))
        return pieces

    every_piece = chain.from_iterable(map(split, texts))
    pieces = np.fromiter(map(piece_numbers.__getitem__, every_piece), np.int32)
    words = list(map(words_of, piece_numbers))
    term_numbers: dict[str, int] = defaultdict(count().__next__)
    stemmed = stems.of_words(list(chain.from_iterable(words)))
    terms = np.fromiter(map(term_numbers.__getitem__, stemmed), np.int64, len(stemmed))

    word_counts = np.fromiter(map(len, words), np.int32, len(words))
    first_words, repeats = np.cumsum(word_counts) - word_counts, word_counts[pieces]
    keys = (terms * size)[ranges(first_words[pieces], repeats)]
    keys += np.repeat(np.repeat(np.arange(size, dtype=np.int32), lengths), repeats)
    keys.sort()
    return list(term_numbers), keys
