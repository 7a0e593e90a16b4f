"""The words that have vectors, and finding a caller's word among them."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice

import numpy as np

from jaxnlp.errors import JaxnlpError, some_of
from jaxnlp.text.words import WordSplitter

_SPELLINGS_SEARCHED = 200_000  # the commonest words


class UnknownWordError(JaxnlpError, KeyError):
    """A word that has no vector."""

    __str__ = JaxnlpError.__str__  # KeyError's would put the message in quotes


@dataclass(frozen=True, eq=False)
class WordList:
    words: list[str]
    splitter: WordSplitter

    @cached_property
    def ids(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def find(self, word: str) -> int | None:
        """As written, or else as training would have read it."""
        if not isinstance(word, str):
            raise JaxnlpError(f"a word must be a string; got {word!r:.60}")
        found = self.ids.get(word)
        if found is None:
            found = self.ids.get(self.splitter.normalize(word.strip()))
        if found is None and len(parts := self.splitter.split([word]).words) == 1:
            found = self.ids.get(parts[0])
        return found

    def require(self, word: str) -> int:
        found = self.find(word)
        if found is not None:
            return found
        message = f"{word!r:.80} has no vector"
        parts = self.splitter.split([word])
        if len(parts.places) > 1:
            pieces = some_of([parts.words[i] for i in parts.places])
            raise UnknownWordError(f"{message}: as text it is the words {pieces}")
        word = self.splitter.normalize(word)
        alike = (w for w in islice(self.words, _SPELLINGS_SEARCHED) if abs(len(w) - len(word)) < 3)
        near = get_close_matches(word, alike, n=4, cutoff=0.7)
        raise UnknownWordError(f"{message}; near spellings: {some_of(near)}" if near else message)

    def encode(self, texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Every word's id, `len(words)` if it is unknown, and where each text's ids begin."""
        words, places, offsets = self.splitter.split(list(texts))
        ids = np.array([self.ids.get(word, len(self.words)) for word in words], np.int32)
        return ids[places], offsets
