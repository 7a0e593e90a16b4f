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
from jaxnlp.text.unicode import LETTER, normalize, roles_of

_BETWEEN_ASCII_SPACES = re.compile(r"[^ \t\n\r\f\v]+")
# Both apostrophes, Catalan's middle dot, and Hebrew's geresh and gershayim.
_BETWEEN_LETTERS = [ord(mark) for mark in "'’\u00b7\u05f3\u05f4"]
_IS_MARK = np.isin(np.arange(1 << 14), [*_BETWEEN_LETTERS, ord("#"), ord("+")])  # by code point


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
        tokens = tokenize(normalize(lines, self.lowercase), punctuation=False, symbols=False)
        return _join_at_marks(tokens) if self.whole_words else tokens


def _join_at_marks(tokens: Tokens) -> Tokens:
    """Returns the tokens with their marks: don and t become don't, and c before ++ becomes c++."""
    characters, stops = tokens.characters, tokens.starts + tokens.lengths
    marked = np.flatnonzero(_IS_MARK.take(characters.take(stops), mode="clip"))
    widths, goes_on = _marks_at(characters, stops[marked])
    tails, marked, widths = marked[goes_on] + 1, marked[widths > 0], widths[widths > 0]
    if not len(marked):
        return tokens
    lengths, hashes = tokens.lengths.copy(), tokens.hashes.copy()
    lengths[marked] += widths
    marks = characters[stops[marked]]
    hashes[marked] = hashes[marked] * MIX + np.where(marks == ord("’"), ord("'"), marks)
    # A word may have several tails, as rock'n'roll does. Each is added to the word's first token.
    heads = np.maximum.accumulate(np.where(np.diff(tails, prepend=-1) > 1, tails - 1, 0))
    np.add.at(lengths, heads, lengths[tails])
    np.add.at(hashes, heads, hashes[tails] * MIX ** (2 * (tails - heads)).astype(np.uint64))
    starts, lengths, hashes = (np.delete(each, tails) for each in (tokens.starts, lengths, hashes))
    offsets = tokens.offsets - tails.searchsorted(tokens.offsets)
    return Tokens(characters, starts, lengths, hashes, offsets)


def _marks_at(characters: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns how many marks at each token's end are part of its word, and whether more follows."""
    last, mark, second, third = (characters.take(ends + i, mode="clip") for i in (-1, 0, 1, 2))
    after_letter, before_letter = roles_of(last) == LETTER, roles_of(second) == LETTER
    is_inner = after_letter & before_letter & np.isin(mark, _BETWEEN_LETTERS)
    is_sharp = after_letter & ~before_letter & (mark == ord("#"))
    is_plus_plus = after_letter & (mark == ord("+")) & (second == ord("+"))
    goes_on = is_inner | (is_plus_plus & (roles_of(third) == LETTER))
    return np.where(is_plus_plus, 2, is_inner | is_sharp), goes_on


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
