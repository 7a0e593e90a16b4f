"""N-grams of words or characters, each known by a 64-bit key made from its parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.text import unicode
from jaxnlp.text.arrays import ranges
from jaxnlp.text.key_index import MIX
from jaxnlp.text.tokens import tokenize

NO_KEY = 0  # where an n-gram would run from one text into the next


@dataclass(frozen=True)
class Units:
    """Some texts as one run of words or characters."""

    values: np.ndarray  # [units] a word's hash or a character's code
    offsets: np.ndarray  # [texts + 1] where each text's units begin
    spell: Callable[[np.ndarray, np.ndarray], str]  # (first units, sizes) to a line for each
    has_start_marks: bool = False

    def ngram_keys(self, smallest: int, largest: int) -> np.ndarray:
        """Returns the key of the n-gram of each size that begins at each unit, [sizes, units]."""
        keys = np.empty((largest - smallest + 1, len(self.values)), np.uint64)
        lengths, stops = np.diff(self.offsets), self.offsets[1:]
        overruns = []
        for size, growing in enumerate(_growing_keys(self.values, largest), start=1):
            if size > 1:
                overruns.append(stops[lengths >= size - 1] - (size - 1))
            if size >= smallest:
                keys[size - smallest, : len(growing)] = growing
                for places in overruns:
                    keys[size - smallest, places] = NO_KEY
        if self.has_start_marks and smallest == 1:
            keys[0, self.offsets[:-1]] = NO_KEY
        return keys

    def whole_text_keys(self) -> np.ndarray:
        """Returns the key of each text, taken as one n-gram, [texts]."""
        lengths = np.diff(self.offsets)
        keys = np.full(len(lengths), NO_KEY, np.uint64)
        for size, growing in enumerate(_growing_keys(self.values, lengths.max(initial=0)), start=1):
            keys[lengths == size] = growing[self.offsets[:-1][lengths == size]]
        return keys


def _growing_keys(values: np.ndarray, largest: int) -> Iterator[np.ndarray]:
    keys = values * MIX
    yield keys
    for added in range(1, largest):
        keys = keys[:-1] + values[added:]
        keys *= MIX
        yield keys


@dataclass(frozen=True)
class _Sizes:
    smallest: int
    largest: int

    def __post_init__(self) -> None:
        require_count("the smallest n-gram size", self.smallest)
        require_count("the largest n-gram size", self.largest)
        if self.smallest > self.largest:
            raise JaxnlpError(f"the n-gram sizes {self.smallest} to {self.largest} are reversed")


@dataclass(frozen=True)
class Words(_Sizes):
    """N-grams of `smallest` to `largest` tokens.

    In a script without spaces, such as Chinese or Thai, each character is a token.

    Attributes:
        punctuation: Whether ASCII stops, commas, quotes, brackets and rules are tokens.
        symbols: Whether other signs are, such as ?, +, $ and emoji.
        min_length: Shorter words are left out.
        mark_start: Whether a text's opening words also make n-grams with a mark, "␂ what".
    """

    kind: ClassVar[str] = "word"
    smallest: int = 1
    largest: int = 2
    punctuation: bool = True
    symbols: bool = True
    min_length: int = 1
    mark_start: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("min_length", self.min_length)

    def units(self, texts: unicode.Joined) -> Units:
        """Returns the texts as one run of words."""
        tokens = tokenize(
            texts,
            punctuation=self.punctuation,
            symbols=self.symbols,
            min_length=self.min_length,
            mark_start=self.mark_start,
        )
        return Units(tokens.hashes, tokens.offsets, tokens.spell, self.mark_start)

    def keys_of_names(self, names: Sequence[str]) -> np.ndarray:
        """Returns the keys of n-grams that are given as strings."""
        tokens = tokenize(unicode.join(names))
        return Units(tokens.hashes, tokens.offsets, tokens.spell).whole_text_keys()


@dataclass(frozen=True)
class Characters(_Sizes):
    """N-grams of `smallest` to `largest` characters, across words.

    White space is trimmed from a text's ends, and each run of it counts as one space.
    """

    kind: ClassVar[str] = "character"
    smallest: int = 3
    largest: int = 3

    def units(self, texts: unicode.Joined) -> Units:
        """Returns the texts as one run of characters."""
        characters, edges = texts.code_points(), texts.edges
        is_kept = unicode.roles_of(characters) != unicode.SPACE
        characters = np.where(is_kept, characters, ord(" "))
        is_kept[1:] |= is_kept[:-1].copy()
        # Every text that has anything in it now ends with one space, which goes too.
        kept = is_kept.nonzero()[0]
        offsets = kept.searchsorted(edges, side="right")
        has_any = offsets[1:] > offsets[:-1]
        is_kept[kept[offsets[1:][has_any] - 1]] = False
        offsets[1:] -= np.cumsum(has_any)
        return _character_units(characters[is_kept], offsets)

    def keys_of_names(self, names: Sequence[str]) -> np.ndarray:
        """Returns the keys of n-grams that are given as strings."""
        joined = unicode.join(names)
        characters = np.delete(joined.code_points(), joined.edges)
        offsets = joined.edges - np.arange(len(joined.edges))
        return _character_units(characters, offsets).whole_text_keys()


def _character_units(characters: np.ndarray, offsets: np.ndarray) -> Units:
    return Units(characters, offsets, partial(_spell_characters, characters))


def _spell_characters(characters: np.ndarray, first: np.ndarray, sizes: np.ndarray) -> str:
    spelling = characters.take(ranges(first, sizes + 1), mode="clip")
    spelling[np.cumsum(sizes + 1) - 1] = ord("\n")
    return unicode.to_string(spelling)


Ngrams: TypeAlias = Words | Characters
