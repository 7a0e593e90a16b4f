"""Normalising text, and what part each character plays in a token."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

# A token is a run of characters with the same role, except that each of these stands alone.
# An ASCII symbol's role is its own code, so "++" is one token and "+-" is two.
SPACE, LETTER, UNSPACED, SYMBOL = 0, 1, 254, 255
_NOT_YET_KNOWN = 2

# Scripts written without spaces: Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19ff\u1a20-\u1aaf\u3005-\u3007\u3040-\u312f\u31a0-\u31ff"
    "\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
# The zero-width space, the byte-order mark and the selectors that pick an emoji's style.
_INVISIBLE = re.compile("[\u200b\ufeff\ufe00-\ufe0f]")
_HANGUL = re.compile("[\u1100-\u11ff\uac00-\ud7ff]")
_JOINERS = "_\u00ad\u200c\u200d"

_roles = np.full(sys.maxunicode + 1, _NOT_YET_KNOWN, np.uint8)


def normalize(texts: Iterable[str], lowercase: bool) -> list[str]:
    """Returns the texts with accents composed (NFC), so that what looks the same is the same."""
    compose = partial(unicodedata.normalize, "NFC")
    return list(map(compose, map(str.lower, texts) if lowercase else texts))


class Joined(NamedTuple):
    """Texts as one string, which is far quicker to go through again than many small ones.

    >>> join(["ab", "c"])
    Joined(string=' ab c ', edges=array([0, 3, 5]))
    """

    string: str  # with a space before each text and after the last
    edges: np.ndarray  # [texts + 1] the places of those spaces

    def code_points(self) -> np.ndarray:
        """Returns the string as a read-only array."""
        return np.frombuffer(self.string.encode("utf-32-le", "surrogatepass"), "<u4")


def join(texts: Sequence[str]) -> Joined:
    """Returns the texts as one string, and where each begins."""
    edges = np.zeros(len(texts) + 1, np.intp)
    np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)) + 1, out=edges[1:])
    return Joined(" ".join(["", *texts, ""]), edges)


def to_string(characters: np.ndarray) -> str:
    """Returns the string of these code points."""
    return characters.astype("<u4", copy=False).tobytes().decode("utf-32-le")


def roles_of(characters: np.ndarray) -> np.ndarray:
    """Returns each character's role. The table fills as they are met, as all of it is slow."""
    roles = _roles.take(characters)
    is_new = roles == _NOT_YET_KNOWN
    if is_new.any():
        new = np.flatnonzero(np.bincount(characters[is_new]))
        _roles[new] = [_role(chr(code)) for code in new]
        roles = _roles.take(characters)
    return roles


def unspaced_shares(texts: Sequence[str]) -> tuple[float, float]:
    """Returns a sample's share of characters in scripts without spaces, and in Han or kana."""
    sample = join([text[:500] for text in texts[:: len(texts) // 200 + 1]]).code_points()
    is_unspaced = roles_of(sample) == UNSPACED
    return float(is_unspaced.mean()), float(np.mean(is_unspaced & (sample >= 0x3000)))


def looks_segmented(text: str) -> bool:
    """Returns whether a text in a script without spaces has had them put between its words."""
    roles = roles_of(join([text]).code_points())
    is_unspaced = roles == UNSPACED
    gaps = np.sum(is_unspaced[:-2] & (roles[1:-1] == SPACE) & is_unspaced[2:])
    return bool(is_unspaced.mean() > 0.3 and gaps > 0.25 * is_unspaced.sum())


def is_inside_word(before: str, after: str) -> bool:
    """Returns whether two neighbouring characters belong to one number or alphabetic word."""
    if before.isdecimal() and after.isdecimal():
        return True
    # Korean is left out too: its words carry particles that are no part of a name.
    return all(
        unicodedata.category(c)[0] in "LM" and _role(c) == LETTER and not _HANGUL.match(c)
        for c in (before, after)
    )


def _role(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace() or category in ("Cc", "Cs") or _INVISIBLE.match(character):
        return SPACE
    # Marks count as letters, or Hindi and Arabic words would fall apart at their vowels.
    if category[0] in "LMN" or character in _JOINERS:
        return UNSPACED if _UNSPACED.match(character) else LETTER
    return ord(character) if character.isascii() else SYMBOL
