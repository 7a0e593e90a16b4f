"""Scores passages by the words that they share with a question: BM25 over stems and their pairs."""

from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from jaxnlp.text.arrays import run_starts
from jaxnlp.text.stems import Stems
from jaxnlp.text.unicode import UNSPACED, join, roles_of
from jaxnlp.threads import in_threads

K1, B = 1.5, 0.75  # the usual values: how soon repeats stop counting, and how much length counts
PAIR_WEIGHT = 0.125  # of two neighbouring stems, against 1 for a stem


class Postings(NamedTuple):
    """For each term, the passages and the documents that hold it, with its weight in each.

    Attributes:
        terms: A stem's number, or `first << 32 | second` for a pair of them; sorted, [terms].
        starts: Term i has the entries from `starts[i]` to `starts[i + 1]`, [terms + 1].
        holders: Each entry's passage, or its document, numbered after all the passages, [entries].
        weights: Each entry's weight, [entries].
    """

    terms: np.ndarray
    starts: np.ndarray
    holders: np.ndarray
    weights: np.ndarray


class WordIndex:
    """Gives a passage its own BM25 score plus its document's, which supplies what it leaves unsaid.

    Attributes:
        stems: Each with its number. 0 stands for a stop word, and has no postings.
        postings: Where they occur.
    """

    def __init__(
        self, stems: Sequence[str], postings: Postings, document_of: np.ndarray, language: str
    ) -> None:
        self.stems, self.postings = dict(zip(stems, count())), postings
        self._stemmer, self._size = Stems(language), len(document_of)
        self._document_of = document_of + self._size  # as `holders` numbers them

    @classmethod
    def build(cls, texts: Sequence[str], document_of: np.ndarray, language: str) -> "WordIndex":
        """Returns the index of passages' texts. `document_of` is ascending, [passages]."""
        stems, numbers, offsets = Stems(language).of_texts(texts)
        passages = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(offsets))
        (kept,) = numbers.nonzero()
        paired = kept[:-1][(np.diff(kept) == 1) & (np.diff(passages[kept]) == 0)]
        pairs = numbers[paired].astype(np.int64) << 32 | numbers[paired + 1]
        occurrences = [(numbers[kept], passages[kept]), (pairs, passages[paired])]
        single, double = in_threads(lambda each: _postings(*each, document_of), occurrences)

        # Where each character is taken as a word, the pairs are the real words.
        joined = join(stems)
        characters, edges = joined.code_points(), joined.edges
        is_character = roles_of(characters[edges[:-1] + 1]) == UNSPACED
        factors = np.where(is_character[double.terms >> 32], 1, PAIR_WEIGHT).astype(np.float32)
        double = double._replace(
            starts=double.starts[1:] + len(single.holders),
            weights=double.weights * np.repeat(factors, np.diff(double.starts)),
        )
        postings = Postings(*map(np.concatenate, zip(single, double, strict=True)))
        return cls(stems, postings, document_of, language)

    def scores(self, question: str) -> np.ndarray:
        """Returns each passage's score, [passages]; 0 if it shares no stem with the question."""
        terms, starts, holders, weights = self.postings
        numbers = [self.stems.get(stem, 0) for stem in self._stemmer.of_text(question)]
        pairs = [first << 32 | second for first, second in pairwise(numbers) if first and second]
        wanted = np.array([*filter(None, numbers), *pairs], np.int64)
        if not len(wanted):
            return np.zeros(self._size)
        # A pair that no passage holds gets an empty range.
        firsts, lasts = (starts[terms.searchsorted(wanted, side)] for side in ("left", "right"))
        entries = list(map(slice, firsts.tolist(), lasts.tolist()))
        totals = np.bincount(
            np.concatenate([holders[each] for each in entries]),
            np.concatenate([weights[each] for each in entries]),
            minlength=self._document_of[-1] + 1,
        )
        own = totals[: self._size]
        return np.where(own > 0, own + totals[self._document_of], 0)


class _Counts(NamedTuple):
    """How often terms occur in texts, sorted by term and then by text. All are [entries]."""

    terms: np.ndarray
    texts: np.ndarray
    counts: np.ndarray


def _postings(terms: np.ndarray, passages: np.ndarray, document_of: np.ndarray) -> Postings:
    """Returns the postings of terms, given the term and the passage of each occurrence."""
    size, documents = len(document_of), int(document_of[-1]) + 1
    distinct, numbers = np.unique(terms, return_inverse=True)
    keys = np.sort(numbers << 32 | passages)
    in_passages = _add_up(keys, np.ones(len(keys), np.float32))
    in_documents = _add_up(
        in_passages.terms << 32 | document_of[in_passages.texts], in_passages.counts
    )
    holders = [in_passages.texts, in_documents.texts + size]
    weights = [_bm25(in_passages, size), _bm25(in_documents, documents)]
    numbers = np.concatenate([in_passages.terms, in_documents.terms])
    order = np.argsort(numbers, kind="stable")
    return Postings(
        terms=distinct.astype(np.int64),
        starts=np.concatenate([[0], np.cumsum(np.bincount(numbers))]),
        holders=np.concatenate(holders, dtype=np.int32)[order],
        weights=np.concatenate(weights, dtype=np.float32)[order],
    )


def _add_up(keys: np.ndarray, counts: np.ndarray) -> _Counts:
    """Adds up the counts of equal keys, `term << 32 | text`, which must be sorted."""
    firsts = run_starts(keys)
    keys = keys[firsts]
    return _Counts(keys >> 32, keys & 0xFFFFFFFF, np.add.reduceat(counts, firsts))


def _bm25(entries: _Counts, size: int) -> np.ndarray:
    """Returns the entries' weights in a collection of `size` texts.

    If n of N texts hold a term, and one of relative length L does so f times, its weight there is
    `log(1 + (N - n + 0.5) / (n + 0.5)) * f / (f + K1 * (1 - B + B * L))`.
    """
    terms, texts, counts = entries
    holding, lengths = np.bincount(terms), np.bincount(texts, counts, minlength=size)
    rarity = np.log1p((size - holding + 0.5) / (holding + 0.5))
    damping = K1 * (1 - B + B * lengths / (lengths.mean() or 1))
    return rarity[terms] * counts / (counts + damping[texts])
