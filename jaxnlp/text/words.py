"""Cutting text into the words that get a vector."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice
from threading import Lock
from typing import NamedTuple

import numpy as np

from jaxnlp.text.arrays import run_starts
from jaxnlp.text.key_index import MISSING, MIX, KeyIndex
from jaxnlp.text.tokens import Tokens, tokenize
from jaxnlp.text.unicode import LETTER, normalize

_BETWEEN_ASCII_SPACES = re.compile(r"[^ \t\n\r\f\v]+")
# Both apostrophes, Catalan's middle dot, and Hebrew's geresh and gershayim.
_BETWEEN_LETTERS = [ord(mark) for mark in "'’\u00b7\u05f3\u05f4"]


class SplitLines(NamedTuple):
    """Some lines' words, with each string made once: word i is `words[places[i]]`.

    Attributes:
        words: The strings.
        places: [all the lines' words] into `words`.
        offsets: [lines + 1] where each line's words begin.
    """

    words: list[str]
    places: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, lines: Sequence[Sequence[str]]) -> "SplitLines":
        """Returns lines that are already lists of words in this form."""
        words = [word for line in lines for word in line]
        return cls(words, np.arange(len(words)), np.cumsum([0, *map(len, lines)]))


@dataclass(frozen=True)
class WordSplitter:
    """Splits lines into words. Accents are always composed (NFC).

    Attributes:
        tokenized: Whether white space alone parts the words. Otherwise a word is a run of letters
            and digits, or one character of a script without spaces, and the rest is dropped.
        lowercase: Whether to ignore letter case.
        whole_words: Whether a word also holds the marks of don't, col·lecció, c++ and c#.

    >>> words, places, _ = WordSplitter().split(["Don’t 'fear' C++, ok?"])
    >>> [words[i] for i in places]
    ["don't", 'fear', 'c++', 'ok']
    """

    tokenized: bool = False
    lowercase: bool = True
    whole_words: bool = True

    def normalize(self, word: str) -> str:
        """Returns a word in the form that `split` gives it."""
        [word] = normalize([word], self.lowercase)
        return _straighten(word) if self.whole_words and not self.tokenized else word

    def split(self, lines: Sequence[str]) -> SplitLines:
        """Returns the words of some lines."""
        if self.tokenized:
            lines = normalize(lines, self.lowercase)
            return SplitLines.of(list(map(_BETWEEN_ASCII_SPACES.findall, lines)))
        tokens = self.tokens(lines)
        return SplitLines(*_spell_once(tokens, np.arange(len(tokens.hashes))), tokens.offsets)

    def tokens(self, lines: Sequence[str]) -> Tokens:
        """Returns the words of raw text as hashes, without making a string of any."""
        lines = normalize(lines, self.lowercase)
        joins = _marks_within_words if self.whole_words else None
        return tokenize(lines, punctuation=False, symbols=False, joins=joins)


def _marks_within_words(characters: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """Returns the places of the punctuation that belongs to a word. The text ends in a space."""
    ends = 1 + np.flatnonzero((roles[:-2] == LETTER) & (roles[1:-1] > LETTER))
    marks, before_letter = characters[ends], roles[ends + 1] == LETTER
    inner = ends[np.isin(marks, _BETWEEN_LETTERS) & before_letter]
    sharps = ends[(marks == ord("#")) & ~before_letter]
    pluses = ends[(marks == ord("+")) & (characters[ends + 1] == ord("+"))]
    return np.concatenate([inner, sharps, pluses, pluses + 1])


def _spell_once(tokens: Tokens, chosen: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Returns the different words among some tokens, and each token's place in that list."""
    keys = tokens.hashes.take(chosen) * MIX
    distinct = np.sort(keys)
    places = KeyIndex(distinct := distinct[run_starts(distinct)]).find(keys)
    examples = np.empty(len(distinct), np.intp)
    examples[places] = chosen
    return _straighten(tokens.spell(examples, np.ones_like(examples))).split("\n")[:-1], places


def _straighten(text: str) -> str:
    return text.replace("’", "'")


class WordNumbers:
    """Numbers words from 1 as threads meet them, so nothing may depend on a word's number.

    Most words have been met before. They are found by their hashes, and never become strings.
    """

    def __init__(self, splitter: WordSplitter) -> None:
        self._splitter, self._lock = splitter, Lock()
        self._numbers: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
        self._keys = np.zeros(1, np.uint64)
        self._index = KeyIndex(self._keys)

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def words(self) -> list[str]:
        """The words by number; the first is empty."""
        return list(self._numbers)

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        """Returns each word's number."""
        with self._lock:
            return np.fromiter(map(self._numbers.__getitem__, words), np.int32, len(words))

    def of_lines(self, lines: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the numbers of all the lines' words, and where each line's begin."""
        if self._splitter.tokenized:
            words, _, offsets = self._splitter.split(lines)
            return self.of_words(words), offsets
        self._index_new_words()
        tokens = self._splitter.tokens(lines)
        numbers = self._index.find(tokens.hashes * MIX)
        new = (numbers == MISSING).nonzero()[0]
        words, places = _spell_once(tokens, new)
        numbers[new] = self.of_words(words).take(places)
        return numbers, tokens.offsets

    def _index_new_words(self) -> None:
        """Rebuilds the index once the words have grown by half, which takes linear time in all."""
        with self._lock:
            if len(self._numbers) > 1.5 * len(self._keys):
                new = self._splitter.tokens(list(islice(self._numbers, len(self._keys), None)))
                self._keys = np.concatenate([self._keys, new.hashes * MIX])
                self._index = KeyIndex(self._keys)
