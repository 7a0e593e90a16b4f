"""Cutting text into the words that get a vector."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from jaxnlp.text.arrays import sorted_distinct
from jaxnlp.text.key_index import MIX, KeyIndex
from jaxnlp.text.tokens import Tokens, tokenize
from jaxnlp.text.unicode import LETTER, join, normalize

_ASCII_SPACES = " \t\n\r\f\v"
_BETWEEN_ASCII_SPACES = re.compile(f"[^{_ASCII_SPACES}]+")
_MAY_JOIN = "_'+#<=>"  # the last three compose with a following stroke, as in ≠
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
        offsets = np.cumsum([0, *map(len, lines)])
        place_of = {word: i for i, word in enumerate(dict.fromkeys(chain.from_iterable(lines)))}
        places = map(place_of.__getitem__, chain.from_iterable(lines))
        return cls(list(place_of), np.fromiter(places, np.intp, offsets[-1]), offsets)

    def as_lists(self) -> list[list[str]]:
        """Returns each line as a list of its words."""
        words = [self.words[place] for place in self.places.tolist()]
        return [words[start:stop] for start, stop in pairwise(self.offsets.tolist())]


@dataclass(frozen=True)
class WordSplitter:
    """Splits lines into words. Accents are always composed (NFC).

    Attributes:
        tokenized: Whether white space alone parts the words. Otherwise a word is a run of letters
            and digits, or one character of a script without spaces, and the rest is dropped.
        lowercase: Whether to ignore letter case.
        whole_words: Whether a word also holds the marks of don't, col·lecció, c++ and c#.

    >>> WordSplitter().split(["Don’t 'fear' C++, ok?"]).as_lists()
    [["don't", 'fear', 'c++', 'ok']]
    """

    tokenized: bool = False
    lowercase: bool = True
    whole_words: bool = True

    @property
    def separators(self) -> str:
        """The ASCII characters that always part words, as a space does."""
        if self.tokenized:
            return _ASCII_SPACES
        return "".join(c for c in map(chr, range(128)) if not c.isalnum() and c not in _MAY_JOIN)

    def normalize(self, word: str) -> str:
        """Returns a word in the form that `split` gives it."""
        [word] = normalize([word], self.lowercase)
        return _straighten(word) if self.whole_words and not self.tokenized else word

    def split(self, lines: Sequence[str]) -> SplitLines:
        """Returns the words of some lines."""
        lines = normalize(lines, self.lowercase)
        if self.tokenized:
            return SplitLines.of(list(map(_BETWEEN_ASCII_SPACES.findall, lines)))
        joins = _marks_within_words if self.whole_words else None
        return _spell_once(tokenize(join(lines), punctuation=False, symbols=False, joins=joins))


def _marks_within_words(characters: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """Returns the places of the punctuation that belongs to a word. The text ends in a space."""
    ends = 1 + np.flatnonzero((roles[:-2] == LETTER) & (roles[1:-1] > LETTER))
    marks, before_letter = characters[ends], roles[ends + 1] == LETTER
    inner = ends[np.isin(marks, _BETWEEN_LETTERS) & before_letter]
    sharps = ends[(marks == ord("#")) & ~before_letter]
    pluses = ends[(marks == ord("+")) & (characters[ends + 1] == ord("+"))]
    return np.concatenate([inner, sharps, pluses, pluses + 1])


def _spell_once(tokens: Tokens) -> SplitLines:
    """Returns tokens as words, making a string for only one occurrence of each."""
    keys = tokens.hashes * MIX
    distinct = sorted_distinct(keys)
    places = KeyIndex(distinct).find(keys)
    examples = np.empty(len(distinct), np.intp)
    examples[places] = np.arange(len(places))
    spelling = _straighten(tokens.spell(examples, np.ones_like(examples)))
    return SplitLines(spelling.split("\n")[:-1], places, tokens.offsets)


def _straighten(text: str) -> str:
    return text.replace("’", "'")
