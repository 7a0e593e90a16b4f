"""The words that have vectors, and finding a caller's word among them."""

import dataclasses
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from itertools import islice, repeat

import numpy as np

from jaxnlp.errors import JaxnlpError, some_of
from jaxnlp.text.arrays import ranges
from jaxnlp.text.phrases import PhraseList
from jaxnlp.text.words import SplitLines, WordSplitter

_SPELLINGS_SEARCHED, _SPELLINGS_SHOWN = 200_000, 4  # the commonest words are searched


class UnknownWordError(JaxnlpError, KeyError):
    """Raised for a word that has no vector. Its message lists near spellings."""

    __str__ = JaxnlpError.__str__  # KeyError's would put the message in quotes


@dataclass(frozen=True, eq=False)
class WordList:
    """The words of a table, and how a text is split into them.

    Attributes:
        words: In the order of the table's rows.
        splitter: Splits a text into words.
        phrases: The pairs of words that are then joined.
        is_exact: Whether a single word is looked up only as it is written, as fastText does.
    """

    words: list[str]
    splitter: WordSplitter
    phrases: PhraseList = field(default_factory=PhraseList)
    is_exact: bool = False

    @classmethod
    def imported(cls, words: list[str], *, is_exact: bool = False) -> "WordList":
        """Returns another program's words. Letter case is ignored if none has a capital."""
        joined = "".join(word for word in words if not word.startswith("<"))  # such as <UNK>
        return cls(words, WordSplitter(lowercase=joined == joined.lower()), is_exact=is_exact)

    @cached_property
    def ids(self) -> dict[str, int]:
        """Each word's row."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def spelling(self, word: str) -> str:
        """Returns a caller's word as it is if it is known, or else in training's normal form."""
        if not isinstance(word, str):
            raise JaxnlpError(f"a word must be a string; got {word!r:.60}")
        if self.is_exact or word in self.ids:
            return word
        word = self.splitter.normalize(word.strip())
        if self.phrases and word not in self.ids:
            # A phrase may be written new_york, or without a space in a script that has none.
            [parts] = self.splitter.split([word.replace("_", " ")]).as_lists()
            is_whole = "".join(parts) == "".join(word.replace("_", " ").split())
            if is_whole and " ".join(parts) in self.ids:
                return " ".join(parts)
        return word

    def find(self, word: str) -> int | None:
        """Returns a word's row, or None. Only case, Unicode form and spaces may differ."""
        return self.ids.get(self.spelling(word))

    def unknown(self, word: str) -> UnknownWordError:
        """Returns the error for a word that has no vector, which says what is near it."""
        message, normal = f"{word!r:.80} has no vector", self.splitter.normalize(word.strip())
        [parts] = self.splitter.split([word]).as_lists()
        if parts and parts != [normal]:
            noun = "words" if len(parts) > 1 else "word"
            return UnknownWordError(f"{message}: as text it is the {noun} {some_of(parts)}")
        near = self._near_spellings(normal)
        return UnknownWordError(f"{message}; near spellings: {some_of(near)}" if near else message)

    def _near_spellings(self, word: str) -> list[str]:
        """Returns the words that are spelt most like this one, case and accents aside."""
        plain, spellings = _plain(word), defaultdict(list)
        for known in islice(self.words, _SPELLINGS_SEARCHED):
            if abs(len(known) - len(word)) < 3:
                spellings[_plain(known)].append(known)
        near = get_close_matches(plain, spellings, n=_SPELLINGS_SHOWN, cutoff=0.7)
        return [known for each in near for known in spellings[each]][:_SPELLINGS_SHOWN]

    def split(self, texts: Iterable[str]) -> SplitLines:
        """Returns the texts' words as training would see them, with phrases joined."""
        lines = self.splitter.split(list(texts))
        return self.phrases.join(lines) if self.phrases else lines

    def split_into_known(self, texts: Iterable[str]) -> SplitLines:
        """Returns `split(texts)`, with an unknown phrase or word such as `zoe's` in its parts."""
        lines = self.split(texts)
        if self.phrases:
            lines = self._cut_unknown(lines, self.splitter, lambda word: " " in word)
        if not self.splitter.tokenized:
            cutter = dataclasses.replace(self.splitter, whole_words=False)
            lines = self._cut_unknown(lines, cutter, lambda word: not word.isalnum())
        return lines

    def _cut_unknown(
        self, lines: SplitLines, cutter: WordSplitter, has_parts: Callable[[str], bool]
    ) -> SplitLines:
        words, places, offsets = lines
        unknown = [i for i, word in enumerate(words) if has_parts(word) and word not in self.ids]
        if not unknown:
            return lines
        parts = cutter.split([words[i] for i in unknown])
        # Each word stands for a run of places: its own, or those of its parts, which follow.
        runs = np.concatenate([np.arange(len(words)), len(words) + parts.places])
        starts, lengths = np.arange(len(words)), np.ones(len(words), np.intp)
        starts[unknown], lengths[unknown] = len(words) + parts.offsets[:-1], np.diff(parts.offsets)
        lengths = lengths[places]
        new_offsets = np.append(0, lengths.cumsum())[offsets]
        return SplitLines(words + parts.words, runs[ranges(starts[places], lengths)], new_offsets)

    def rows(self, words: Iterable[str]) -> np.ndarray:
        """Returns the row of each word as it is written, or `len(words)` for an unknown one."""
        return np.fromiter(map(self.ids.get, words, repeat(len(self.words))), np.int32)


def _plain(word: str) -> str:
    """Returns a word in lower case and without accents."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFD", word.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
