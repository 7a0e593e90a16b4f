"""Scores passages by the words that they share with a question: BM25 over stems."""

from array import array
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
        terms, stems, passages = _stem_occurrences(texts, Stems(language))
        in_passages = _add_up(_Counts(stems, passages, np.ones(len(stems), np.float32)))
        in_documents = _add_up(in_passages._replace(texts=document_of[in_passages.texts]))
        holders = [in_passages.texts, in_documents.texts + size]
        weights = [_bm25(in_passages, size), _bm25(in_documents, documents)]
        stems = np.concatenate([in_passages.stems, in_documents.stems])
        order = np.argsort(stems, kind="stable")
        postings = Postings(
            starts=np.concatenate([[0], np.cumsum(np.bincount(stems))]),
            holders=np.concatenate(holders, dtype=np.int32)[order],
            weights=np.concatenate(weights, dtype=np.float32)[order],
        )
        return cls(terms, postings, document_of, language)

    def scores(self, question: str) -> np.ndarray:
        """Returns each passage's score, [passages]; 0 if it shares no stem with the question."""
        starts, holders, weights = self.postings
        found = map(self.terms.get, self._stems.of_words(words_of(question)))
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


class _Counts(NamedTuple):
    """How often stems occur in texts, sorted by stem and then by text. All are [entries]."""

    stems: np.ndarray
    texts: np.ndarray
    counts: np.ndarray


def _add_up(entries: _Counts) -> _Counts:
    """Returns one entry for each different pair of a stem and a text."""
    stems, texts, counts = entries
    firsts = run_starts(stems << 32 | texts)
    return _Counts(stems[firsts], texts[firsts], np.add.reduceat(counts, firsts))


def _bm25(entries: _Counts, size: int) -> np.ndarray:
    """Returns the entries' weights in a collection of `size` texts.

    If n of N texts hold a stem, and one of relative length L does so f times, its weight there is
    `log(1 + (N - n + 0.5) / (n + 0.5)) * f / (f + K1 * (1 - B + B * L))`.
    """
    stems, texts, counts = entries
    holding, lengths = np.bincount(stems), np.bincount(texts, counts, minlength=size)
    rarity = np.log1p((size - holding + 0.5) / (holding + 0.5))
    damping = K1 * (1 - B + B * lengths / (lengths.mean() or 1))
    return rarity[stems] * counts / (counts + damping[texts])


def _stem_occurrences(
    texts: Iterable[str], stemmer: Stems
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Returns the different stems, then each word's stem and text, sorted in that order.

    Texts are split only at white space. Each different piece, such as "wings,", is then cut into
    words and stemmed once, however often it occurs.
    """
    piece_numbers: dict[str, int] = defaultdict(count().__next__)
    pieces, lengths = array("q"), []
    for text in texts:
        lengths.append(len(split := text.split()))
        pieces.fromlist(list(map(piece_numbers.__getitem__, split)))

    words = list(map(words_of, piece_numbers))
    stem_numbers: dict[str, int] = defaultdict(count().__next__, {"": -1})
    stemmed = stemmer.of_words(chain.from_iterable(words))
    stems = np.fromiter(map(stem_numbers.__getitem__, stemmed), np.int64, len(stemmed))
    piece_of_stem = np.repeat(np.arange(len(words)), list(map(len, words)))[stems >= 0]
    stems, stem_counts = stems[stems >= 0], np.bincount(piece_of_stem, minlength=len(words))

    # Each piece in the texts now stands for its run of `stems`.
    counts, firsts = stem_counts[pieces], (np.cumsum(stem_counts) - stem_counts)[pieces]
    text_numbers = np.repeat(np.repeat(np.arange(len(lengths)), lengths), counts)
    keys = np.sort(stems[ranges(firsts, counts)] << 32 | text_numbers)
    return list(stem_numbers)[1:], keys >> 32, keys & 0xFFFFFFFF
