"""Pairs of words that count as one, such as "new york" (Mikolov and others, 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxnlp.errors import require_count, require_number
from jaxnlp.text.arrays import run_starts
from jaxnlp.text.key_index import MISSING, MIX, KeyIndex
from jaxnlp.text.words import SplitLines

_UNMIX = np.uint64(pow(int(MIX), -1, 1 << 64))


@dataclass(frozen=True)
class Phrases:
    """Which pairs of neighbouring words are phrases. The rule and its defaults are gensim's.

        score = (count(a b) - min_count) * size / (count(a) * count(b))

    Here `size` is the number of different words plus the number of different pairs.

    Attributes:
        min_count: A phrase must occur more often than this.
        threshold: And its score must be above this. A higher one gives fewer phrases.
    """

    min_count: int = 5
    threshold: float = 10.0

    def __post_init__(self) -> None:
        require_count("min_count", self.min_count)
        require_number("threshold", self.threshold, positive=True)

    def scores(self, together: np.ndarray, apart: np.ndarray, size: int) -> np.ndarray:
        """Returns the scores of pairs, from their counts [pairs] and their words' [pairs, 2]."""
        return (together - self.min_count) / apart.prod(1, dtype=float) * size


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns an evenly spread 64-bit key for each pair of word numbers. No two pairs share one."""
    keys = first.astype(np.uint64) << np.uint64(32)
    keys |= second.astype(np.uint64)
    keys *= MIX
    return keys


def pairs_of_keys(keys: np.ndarray) -> np.ndarray:
    """Returns the word numbers [pairs, 2] that `pair_keys` was given."""
    return np.stack(np.divmod((keys * _UNMIX).view(np.int64), 1 << 32), axis=1)


class PairFinder:
    """Finds given pairs [pairs, 2] of word numbers in a text of such numbers.

    The text is read from the left, and a word joins at most one pair.

    >>> finder = PairFinder(np.array([[1, 2], [2, 3]]))
    >>> finder.find(np.array([1, 2, 3, 0, 2, 3]))[0].tolist()
    [0, 4]
    """

    def __init__(self, pairs: np.ndarray) -> None:
        self._index = KeyIndex(pair_keys(*pairs.T))

    def find(self, text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the places in the text at which pairs begin, and which pair each is."""
        found = self._index.find(pair_keys(text[:-1], text[1:]))
        places = np.flatnonzero(found != MISSING)
        # In a run of overlapping pairs, the first takes the second's word, and so on in turns.
        order = np.arange(len(places))
        firsts = run_starts(places - order)
        place_in_run = order - np.repeat(firsts, np.diff(firsts, append=len(places)))
        places = places[place_in_run % 2 == 0]
        return places, found[places]


@dataclass(frozen=True, eq=False)
class PhraseList:
    """The phrases of a model, each a pair of words. A phrase's name is both, with a space."""

    pairs: Sequence[tuple[str, str]] = ()

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def names(self) -> list[str]:
        """Each phrase as the word that it becomes."""
        return [" ".join(pair) for pair in self.pairs]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """A number from 1 for each word that is part of a phrase."""
        words = dict.fromkeys(word for pair in self.pairs for word in pair)
        return {word: number for number, word in enumerate(words, start=1)}

    @cached_property
    def _finder(self) -> PairFinder:
        pairs = [[self._numbers[word] for word in pair] for pair in self.pairs]
        return PairFinder(np.array(pairs, np.intp).reshape(-1, 2))

    def join(self, lines: SplitLines) -> SplitLines:
        """Returns the lines with each phrase as one word."""
        words, places, offsets = lines
        numbers = np.array([self._numbers.get(word, 0) for word in words], np.intp)
        # A zero between two lines keeps their words apart.
        starts, found = self._finder.find(np.insert(numbers[places], offsets[1:], 0))
        starts -= (offsets[1:] + np.arange(len(offsets) - 1)).searchsorted(starts)
        phrases, phrase_of_start = np.unique(found, return_inverse=True)
        places = places.copy()
        places[starts] = len(words) + phrase_of_start
        return SplitLines(
            words + [self.names[phrase] for phrase in phrases.tolist()],
            np.delete(places, starts + 1),
            offsets - starts.searchsorted(offsets),
        )
