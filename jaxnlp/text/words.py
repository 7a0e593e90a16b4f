"""Cutting text into the words that get a vector."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxnlp.text.arrays import run_starts
from jaxnlp.text.key_index import KeyIndex
from jaxnlp.text.tokens import tokenize
from jaxnlp.text.unicode import normalize

_BETWEEN_ASCII_SPACES = re.compile(r"[^ \t\n\r\f\v]+")
_MIX = np.uint64(0x9E3779B97F4A7C15)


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
        tokens = tokenize(lines, punctuation=False, symbols=False)
        keys = tokens.hashes * _MIX
        distinct = np.sort(keys)
        places = KeyIndex(distinct := distinct[run_starts(distinct)]).find(keys)
        examples = np.empty(len(distinct), np.intp)
        examples[places] = np.arange(len(places))
        words = tokens.spell(examples, np.ones_like(examples)).split("\n")[:-1]
        return SplitLines(words, places, tokens.offsets)
