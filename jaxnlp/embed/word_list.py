"""The words that have vectors, and finding a caller's word among them."""

import dataclasses
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice

import numpy as np

from jaxnlp.errors import JaxnlpError, some_of
from jaxnlp.text.arrays import ranges
from jaxnlp.text.words import WordSplitter

_SPELLINGS_SEARCHED, _SPELLINGS_SHOWN = 200_000, 4  # the commonest words are searched


class UnknownWordError(JaxnlpError, KeyError):
    """Raised for a word that has no vector. Its message lists near spellings."""

    __str__ = JaxnlpError.__str__  # KeyError's would put the message in quotes


@dataclass(frozen=True, eq=False)
class WordList:
    """The words of a table in the order of its rows, and how a text is split into them."""

    words: list[str]
    splitter: WordSplitter

    @cached_property
    def ids(self) -> dict[str, int]:
        """Each word's row."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def find(self, word: str) -> int | None:
        """Returns a word's row, or None. Only case, Unicode form and outer spaces may differ."""
        if not isinstance(word, str):
            raise JaxnlpError(f"a word must be a string; got {word!r:.60}")
        found = self.ids.get(word)
        return self.ids.get(self.splitter.normalize(word.strip())) if found is None else found

    def require(self, word: str) -> int:
        """Returns a word's row, or raises an `UnknownWordError` that says what is near."""
        found = self.find(word)
        if found is not None:
            return found
        message, normal = f"{word!r:.80} has no vector", self.splitter.normalize(word.strip())
        words, places, _ = self.splitter.split([word])
        parts = [words[i] for i in places]
        if parts and parts != [normal]:
            noun = "words" if len(parts) > 1 else "word"
            raise UnknownWordError(f"{message}: as text it is the {noun} {some_of(parts)}")
        near = self._near_spellings(normal)
        raise UnknownWordError(f"{message}; near spellings: {some_of(near)}" if near else message)

    def _near_spellings(self, word: str) -> list[str]:
        """Returns the words that are spelt most like this one, case and accents aside."""
        plain, spellings = _plain(word), defaultdict(list)
        for known in islice(self.words, _SPELLINGS_SEARCHED):
            if abs(len(known) - len(word)) < 3:
                spellings[_plain(known)].append(known)
        near = get_close_matches(plain, spellings, n=_SPELLINGS_SHOWN, cutoff=0.7)
        return [known for each in near for known in spellings[each]][:_SPELLINGS_SHOWN]

    def encode(self, texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ids of all the texts' words, and where each text's begin, [texts + 1].

        An unknown word's id is `len(words)`. One such as `zoe's` counts as its parts instead.
        """
        words, places, offsets = self.splitter.split(list(texts))
        ids = self._rows(words)
        unknown = [
            i for i in np.flatnonzero(ids == len(self.words)).tolist() if not words[i].isalnum()
        ]
        if self.splitter.tokenized or not unknown:
            return ids[places], offsets
        cutter = dataclasses.replace(self.splitter, whole_words=False)
        parts = cutter.split([words[i] for i in unknown])
        # Each word stands for a run of ids: its own, or those of its parts, which follow.
        starts, lengths = np.arange(len(ids)), np.ones(len(ids), np.intp)
        starts[unknown], lengths[unknown] = len(ids) + parts.offsets[:-1], np.diff(parts.offsets)
        ids = np.concatenate([ids, self._rows(parts.words)[parts.places]])
        lengths = lengths[places]
        return ids[ranges(starts[places], lengths)], np.append(0, lengths.cumsum())[offsets]

    def _rows(self, words: list[str]) -> np.ndarray:
        return np.array([self.ids.get(word, len(self.words)) for word in words], np.int32)


def _plain(word: str) -> str:
    """Returns a word in lower case and without accents."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFD", word.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
