"""Cutting text into the words that get a vector."""

import re
import unicodedata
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
from jaxnlp.text.unicode import normalize

_BETWEEN_ASCII_SPACES = re.compile(r"[^ \t\n\r\f\v]+")


class SplitLines(NamedTuple):
    """Some lines' words, with each string made once: word i is `words[places[i]]`."""

    words: list[str]
    places: np.ndarray
    offsets: np.ndarray  # [lines + 1] where each line's words begin

    @classmethod
    def of(cls, lines: Sequence[Sequence[str]]) -> "SplitLines":
        words = [word for line in lines for word in line]
        return cls(words, np.arange(len(words)), np.cumsum([0, *map(len, lines)]))


@dataclass(frozen=True)
class WordSplitter:
    """Accents are always composed (NFC).

    Attributes:
        tokenized: Whether white space alone parts the words. Otherwise a word is a run of letters
            and digits, or one character of a script without spaces, and the rest is dropped.
        lowercase: Whether to ignore letter case.
    """

    tokenized: bool = False
    lowercase: bool = True

    def normalize(self, word: str) -> str:
        return unicodedata.normalize("NFC", word.lower() if self.lowercase else word)

    def split(self, lines: Sequence[str]) -> SplitLines:
        lines = normalize(lines, self.lowercase)
        if self.tokenized:
            return SplitLines.of(list(map(_BETWEEN_ASCII_SPACES.findall, lines)))
        tokens = _cut_into_words(lines)
        return SplitLines(*_spell_once(tokens, np.arange(len(tokens.hashes))), tokens.offsets)


def _cut_into_words(lines: Sequence[str]) -> Tokens:
    return tokenize(lines, punctuation=False, symbols=False)


def _spell_once(tokens: Tokens, chosen: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The different words among some tokens, and each of those tokens' place in that list."""
    keys = tokens.hashes.take(chosen) * MIX
    distinct = np.sort(keys)
    places = KeyIndex(distinct := distinct[run_starts(distinct)]).find(keys)
    examples = np.empty(len(distinct), np.intp)
    examples[places] = chosen
    return tokens.spell(examples, np.ones_like(examples)).split("\n")[:-1], places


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
        """By number; the first is empty."""
        return list(self._numbers)

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        with self._lock:
            return np.fromiter(map(self._numbers.__getitem__, words), np.int32, len(words))

    def of_lines(self, lines: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each word's number, and where each line's words begin."""
        if self._splitter.tokenized:
            words, _, offsets = self._splitter.split(lines)
            return self.of_words(words), offsets
        self._index_new_words()
        tokens = _cut_into_words(normalize(lines, self._splitter.lowercase))
        numbers = self._index.find(tokens.hashes * MIX)
        new = (numbers == MISSING).nonzero()[0]
        words, places = _spell_once(tokens, new)
        numbers[new] = self.of_words(words).take(places)
        return numbers, tokens.offsets

    def _index_new_words(self) -> None:
        """Only when they have grown by half, so that all the indexing takes linear time."""
        with self._lock:
            if len(self._numbers) > 1.5 * len(self._keys):
                new = _cut_into_words(list(islice(self._numbers, len(self._keys), None)))
                self._keys = np.concatenate([self._keys, new.hashes * MIX])
                self._index = KeyIndex(self._keys)
