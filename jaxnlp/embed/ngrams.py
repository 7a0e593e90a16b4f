"""The vectors of character n-grams, from which any word gets a vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxnlp.errors import ModelError
from jaxnlp.text.rows import Rows
from jaxnlp.text.subwords import Subwords
from jaxnlp.threads import in_threads

_VALUES_AT_ONCE = 1 << 17  # of word vectors; their n-grams have some 25 times as many


@dataclass(frozen=True, eq=False)
class NgramVectors:
    """A vector for each bucket of n-grams that training met. The other buckets count as zeros.

    Attributes:
        subwords: How a word's n-grams are found and hashed.
        buckets: [rows] the buckets that have a vector.
        rows: [rows, dim] their vectors. They may be mapped from a file.
    """

    subwords: Subwords
    buckets: np.ndarray
    rows: np.ndarray

    @cached_property
    def _row_of_bucket(self) -> np.ndarray:
        rows = np.full(self.subwords.buckets, -1, np.int32)
        rows[self.buckets] = np.arange(len(self.buckets), dtype=np.int32)
        return rows

    def plus(self, other: "NgramVectors") -> "NgramVectors":
        """Returns the sum of two models' vectors, bucket by bucket."""
        buckets = np.union1d(self.buckets, other.buckets)
        rows = np.zeros((len(buckets), self.rows.shape[1]), np.float32)
        rows[buckets.searchsorted(other.buckets)] = other.rows
        rows[buckets.searchsorted(self.buckets)] += self.rows
        return NgramVectors(self.subwords, buckets, rows)

    def means(self, words: Sequence[str], own_rows: np.ndarray | None = None) -> np.ndarray:
        """Returns the mean of each word's n-grams, and of its own row if given, [words, dim]."""
        means = np.empty((len(words), self.rows.shape[1]), np.float32)
        self.fill(means, words, own_rows)
        return means

    def _means_at_once(self, words: Sequence[str], own_rows: np.ndarray | None) -> np.ndarray:
        buckets, offsets = self.subwords.hash(words)
        rows = self._row_of_bucket[buckets]
        known = np.flatnonzero(rows >= 0)
        ones = Rows(np.ones(len(known), "f4"), np.arange(len(known)), known.searchsorted(offsets))
        # Indexing reads only these rows. SciPy and `take` would copy all of an unaligned table.
        sums = ones.as_matrix(len(known)) @ self.rows[rows[known]]
        counts = np.diff(offsets).astype(np.float32)[:, None]
        means = sums / counts.clip(1) if own_rows is None else (sums + own_rows) / (counts + 1)
        if not (is_finite := np.isfinite(means).all(1)).all():
            word = words[is_finite.argmin()]
            raise ModelError(f"the model is damaged: the vector of {word!r:.80} is not finite")
        return means

    def fill(
        self, table: np.ndarray, words: Sequence[str], own_rows: np.ndarray | None = None
    ) -> None:
        """Writes `means` into a table's first rows, with few n-grams in memory at a time."""
        size = max(1, _VALUES_AT_ONCE // table.shape[1])

        def fill_part(first: int) -> None:
            part = slice(first, min(first + size, len(words)))
            own = None if own_rows is None else own_rows[part]
            table[part] = self._means_at_once(words[part], own)

        in_threads(fill_part, range(0, len(words), size))


@dataclass(frozen=True, eq=False)
class ComposedTable:
    """The word vectors of a fastText model, each computed when it is asked for.

    Attributes:
        words: The vocabulary.
        own_rows: [words, dim] each word's own row, mapped from the file.
        ngrams: The rest of the file's table.
    """

    words: list[str]
    own_rows: np.ndarray
    ngrams: NgramVectors

    @property
    def shape(self) -> tuple[int, int]:
        """That of `whole()`."""
        return len(self.words) + 1, self.own_rows.shape[1]

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """Returns the vectors of some words, [ids, dim]."""
        return self.ngrams.means([self.words[i] for i in ids.tolist()], self.own_rows[ids])

    def whole(self) -> np.ndarray:
        """Returns the vectors of all the words, and zeros for the unknown one, [words + 1, dim]."""
        table = np.zeros(self.shape, np.float32)
        self.ngrams.fill(table, self.words, self.own_rows)
        return table
