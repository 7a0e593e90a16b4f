"""The n-grams of one kind that have a feature each, with their names."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.text.arrays import run_starts
from jaxnlp.text.key_index import KeyIndex
from jaxnlp.text.ngrams import NO_KEY, Ngrams, Units, Words
from jaxnlp.threads import in_threads

_NAMES_AT_ONCE = 1 << 14  # few enough to stay in the CPU's cache


class _Spellings(NamedTuple):
    """Names that are not yet separate strings, since training and predicting need none."""

    lines: str
    places: np.ndarray  # of each line's name in the vocabulary

    def as_list(self) -> list[str]:
        names = np.empty(len(self.places), object)
        names[self.places] = self.lines.split("\n")[:-1]
        return names.tolist()


class Vocabulary:
    """The known n-grams of one kind. `names[i]` is the one whose key `index` finds at place i."""

    def __init__(self, ngrams: Ngrams, keys: np.ndarray, names: list[str] | _Spellings) -> None:
        self.ngrams = ngrams
        self.index = KeyIndex(keys)
        self._names = names

    @classmethod
    def from_names(cls, ngrams: Ngrams, names: list[str]) -> "Vocabulary":
        """Returns the vocabulary of these n-grams, in this order."""
        parts = [names[i : i + _NAMES_AT_ONCE] for i in range(0, len(names) or 1, _NAMES_AT_ONCE)]
        keys = np.concatenate(in_threads(ngrams.keys_of_names, parts))
        vocabulary = cls(ngrams, keys, names)
        if vocabulary.index.has_repeats() or NO_KEY in keys:
            raise JaxnlpError(f"the {ngrams.kind} n-grams hold a repeated or empty name")
        return vocabulary

    def __len__(self) -> int:
        return self.index.size

    @cached_property
    def names(self) -> list[str]:
        """Each n-gram as a string."""
        return self._names.as_list() if isinstance(self._names, _Spellings) else self._names


class Candidates:
    """The n-grams of the training texts, before the limits on their frequency are applied.

    Args:
        ngrams: Their kind.
        chunks: The texts.
        min_count: N-grams seen less often are left out at once.
        max_features: So are those seen once, if this many are seen more often.
    """

    def __init__(
        self, ngrams: Ngrams, chunks: Sequence[Units], min_count: int, max_features: int | None
    ) -> None:
        self._ngrams, self._chunks = ngrams, chunks
        enough = max(2, min_count)

        def sorted_keys(units: Units) -> tuple[np.ndarray, int]:
            keys = units.ngram_keys(ngrams.smallest, ngrams.largest).ravel()
            keys.sort()
            real = keys[keys.searchsorted(np.uint64(NO_KEY), "right") :]
            return _first_few_of_each(real, enough), len(keys)

        parts, lengths = zip(*in_threads(sorted_keys, chunks), strict=True)
        keys = np.concatenate(parts)
        del parts
        keys.sort()
        self.keys = _first_few_of_each(keys.compress(_is_repeated(keys, enough)), 1)
        if min_count == 1 and (max_features is None or len(self.keys) < max_features):
            self.keys = _first_few_of_each(keys, 1)
        self.index = KeyIndex(self.keys)
        self._chunk_starts = np.cumsum([0, *lengths])
        self._examples = np.zeros(len(self.keys) + 1, np.intp)

    @property
    def occurrences(self) -> int:
        """The most n-grams that the texts can hold, repeats included."""
        return int(self._chunk_starts[-1])

    def find(self, chunk: int, units: Units) -> np.ndarray:
        """Returns the places [sizes, units] of a chunk's n-grams, and notes where each occurs."""
        keys = units.ngram_keys(self._ngrams.smallest, self._ngrams.largest)
        places = self.index.find(keys)
        # Threads may overwrite each other here, but every occurrence is spelt the same.
        self._examples.put(places, np.arange(*self._chunk_starts[chunk : chunk + 2]), mode="clip")
        return places

    def is_single_word(self) -> np.ndarray:
        """Returns which candidates are single words, once `find` has seen every chunk."""
        if not (isinstance(self._ngrams, Words) and self._ngrams.smallest == 1):
            return np.zeros(len(self.keys), bool)
        # A chunk's keys are [sizes, units], so the single words are their first row.
        starts, examples = self._chunk_starts, self._examples[:-1]
        first_row_ends = starts[:-1] + np.diff(starts) // self._ngrams.largest
        return np.asarray(examples < first_row_ends[starts.searchsorted(examples, "right") - 1])

    def select(self, kept: np.ndarray) -> Vocabulary:
        """Returns the vocabulary of the candidates at `kept`, once `find` has seen every chunk."""
        examples = self._examples[kept]
        chunk_of = (self._chunk_starts.searchsorted(examples, "right") - 1).astype(np.uint32)
        order = np.argsort(chunk_of.astype(np.min_scalar_type(len(self._chunks))), kind="stable")

        def spell(ids: np.ndarray) -> str:
            chunk = chunk_of[ids[0]]
            units = self._chunks[chunk]
            row, first = np.divmod(examples[ids] - self._chunk_starts[chunk], len(units.values))
            return units.spell(first, row + self._ngrams.smallest)

        lines = in_threads(spell, np.split(order, run_starts(chunk_of[order]))[1:])
        return Vocabulary(self._ngrams, self.keys[kept], _Spellings("".join(lines), order))


def fingerprint(names: Sequence[str]) -> str:
    """Returns a short description that changes if any of the strings does."""
    checksum = zlib.crc32("\n".join(names).encode("utf-8", "surrogatepass"))
    return f"{len(names):,} entries with checksum {checksum:08x}"


def _is_repeated(keys: np.ndarray, times: int) -> np.ndarray:
    """For sorted keys: whether each is at least the `times`-th of its run."""
    is_repeated = np.zeros(len(keys), bool)
    np.equal(keys[times - 1 :], keys[: max(0, len(keys) - times + 1)], out=is_repeated[times - 1 :])
    return is_repeated


def _first_few_of_each(keys: np.ndarray, few: int) -> np.ndarray:
    return keys.compress(~_is_repeated(keys, few + 1))
