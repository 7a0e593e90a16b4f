"""Cutting many texts into tokens at once, with a 64-bit hash standing for each token."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from jaxnlp.text import unicode
from jaxnlp.text.arrays import ranges, round_up

START_OF_TEXT = "\u2402"  # shown as ␂

_BASE = 0xD6E8FEB86659FD93  # odd, so it has an inverse modulo 2 ** 64
_MOST_POWERS_KEPT = 1 << 19
_PUNCTUATION = b".,;:'\"`()[]{}<>-/\\|*=^~"


@dataclass(frozen=True)
class Tokens:
    """The tokens of several texts, as places in one array of characters."""

    characters: np.ndarray  # the texts' code points
    starts: np.ndarray  # [tokens] into characters
    lengths: np.ndarray  # [tokens]
    hashes: np.ndarray  # [tokens]
    offsets: np.ndarray  # [texts + 1] text i has the tokens from offsets[i] to offsets[i + 1]

    def spell(self, first: np.ndarray, counts: np.ndarray) -> str:
        """Returns a line of text for each run of `counts` tokens from `first` on."""
        tokens = ranges(first, counts)
        starts, lengths = self.starts[tokens], self.lengths[tokens] + 1
        spelling = self.characters.take(ranges(starts, lengths), mode="clip")
        gaps = np.cumsum(lengths) - 1
        is_unspaced = unicode.roles_of(self.characters[starts]) == unicode.UNSPACED
        spelling[gaps] = np.where(is_unspaced & np.roll(is_unspaced, -1), 0, ord(" "))
        spelling[gaps[np.cumsum(counts) - 1]] = ord("\n")
        return unicode.to_string(spelling).replace("\0", "")


def tokenize(
    texts: unicode.Joined,
    *,
    punctuation: bool = True,
    symbols: bool = True,
    min_length: int = 1,
    mark_start: bool = False,
    joins: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> Tokens:
    """Returns the texts' words, numbers and symbols. In a script without spaces, characters."""
    characters, edges = texts.code_points(), texts.edges
    roles = unicode.roles_of(characters)
    if joins:  # from the characters and their roles, it finds the marks that lie within words
        roles[joins(characters, roles)] = unicode.LETTER
    if not (punctuation and symbols):
        roles = np.frombuffer(bytearray(roles).translate(_kept_roles(punctuation, symbols)), "u1")
    if mark_start:
        characters = characters.copy()
        characters[edges[:-1]], roles[edges[:-1]] = ord(START_OF_TEXT), unicode.SYMBOL
    begins_run = roles >= unicode.UNSPACED
    begins_run[1:] |= roles[1:] != roles[:-1]
    bounds = begins_run.nonzero()[0]
    # The last run is the closing space, so every token has a bound after it.
    runs = (roles.take(bounds) != unicode.SPACE).nonzero()[0]
    starts, stops = bounds.take(runs), bounds[1:].take(runs)
    if min_length > 1:
        is_kept = (stops - starts >= min_length) | (roles[starts] != unicode.LETTER)
        starts, stops = starts[is_kept], stops[is_kept]
    hashes = _hash_spans(characters, starts, stops)
    return Tokens(characters, starts, stops - starts, hashes, starts.searchsorted(edges))


def split_unspaced(text: str) -> list[str]:
    """Returns one short text's tokens as strings."""
    tokens = tokenize(unicode.join([text]))
    count = len(tokens.starts)
    return tokens.spell(np.arange(count), np.ones(count, np.intp)).split()


@cache
def _kept_roles(punctuation: bool, symbols: bool) -> bytes:
    """Returns a table that turns the roles of unwanted characters into spaces."""

    def is_kept(role: int) -> bool:
        is_word = role in (unicode.LETTER, unicode.UNSPACED)
        return is_word or (punctuation if role in _PUNCTUATION else symbols)

    return bytes(role if is_kept(role) else unicode.SPACE for role in range(256))


def _hash_spans(characters: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Returns sum(character[start + i] * BASE ** i), as a difference of two running sums."""
    size = len(characters)
    powers, inverse_powers = (
        _kept_powers(round_up(size, bits=1)) if size <= _MOST_POWERS_KEPT else _powers(size)
    )
    sums = np.zeros(size + 1, np.uint64)
    np.multiply(characters, powers[:size], out=sums[1:])
    np.cumsum(sums, out=sums)
    return (sums.take(stops) - sums.take(starts)) * inverse_powers.take(starts)


def _powers(size: int) -> tuple[np.ndarray, np.ndarray]:
    up, down = (np.cumprod(np.full(size, b, np.uint64)) for b in (_BASE, pow(_BASE, -1, 1 << 64)))
    return up, down


_kept_powers = cache(_powers)
