"""A word's character n-grams, hashed into buckets exactly as fastText hashes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxnlp.errors import require_count
from jaxnlp.threads import in_threads

LONGEST_NGRAM, MOST_BUCKETS = 100, 100_000_000
LONGEST_WORD = 1000  # characters; a longer one is a blob of data, and has no n-grams

_FNV_START, _FNV_PRIME = 2166136261, np.uint32(16777619)
_WORDS_AT_ONCE = 8192


@dataclass(frozen=True)
class Subwords:
    """Which character n-grams a word is made of. The defaults are fastText's.

    A word's ends are marked first, so the 3-grams of "cat" are "<ca", "cat" and "at>".

    Attributes:
        shortest: The fewest characters of an n-gram.
        longest: The most.
        buckets: How many values the hash has. N-grams in one bucket share a vector.

    >>> buckets, offsets = Subwords(3, 3).hash(["cat", "bat"])
    >>> offsets.tolist(), bool(buckets[2] == buckets[5])  # both end in "at>"
    ([0, 3, 6], True)
    """

    shortest: int = 3
    longest: int = 6
    buckets: int = 2_000_000

    def __post_init__(self) -> None:
        require_count("shortest", self.shortest)
        require_count("longest", self.longest, self.shortest, LONGEST_NGRAM)
        require_count("buckets", self.buckets, maximum=MOST_BUCKETS)

    def hash(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the buckets of the words' n-grams, and where each word's begin, [words + 1]."""
        firsts = range(0, max(len(words), 1), _WORDS_AT_ONCE)
        parts = in_threads(lambda first: self._hash(words[first : first + _WORDS_AT_ONCE]), firsts)
        buckets, counts = map(np.concatenate, zip(*parts, strict=True))
        return buckets, np.append(0, np.cumsum(counts))

    def _hash(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the buckets, and how many each word has. The hash is 32-bit FNV-1a of UTF-8."""
        marked = [f"<{word}>" if _has_ngrams(word) else "" for word in words]
        lengths = np.fromiter(map(len, marked), np.intp, len(marked))
        data = np.frombuffer("".join(marked).encode("utf-8", "surrogatepass"), np.int8)
        # Where each character begins: at every byte but those of the form 10xxxxxx.
        edges = np.append(np.flatnonzero(data >= -64), len(data))
        values = data.astype(np.int32).view(np.uint32)  # fastText reads the bytes as signed
        ends, characters = np.cumsum(lengths), np.arange(len(edges) - 1)
        room = np.repeat(ends, lengths) - characters  # from each character to its word's end

        # The n-grams that begin at each character grow together, by one character a round.
        running = np.full(len(characters), _FNV_START, np.uint32)
        hashes = np.empty((len(characters), self.longest), np.uint32)
        widths = np.diff(edges)
        for added in range(min(self.longest, len(characters))):
            running = running[: len(characters) - added]
            running = (running ^ values[edges[added:-1]]) * _FNV_PRIME
            for byte in range(1, widths.max()):
                wide = np.flatnonzero(widths[added:] > byte)
                running[wide] = (running[wide] ^ values[edges[wide + added] + byte]) * _FNV_PRIME
            hashes[: len(running), added] = running

        sizes = np.arange(1, self.longest + 1)
        is_ngram = (sizes >= self.shortest) & (sizes <= room[:, None])
        is_ngram[:, 0] &= (room > 1) & (room < np.repeat(lengths, lengths))  # no mark alone
        totals = np.append(0, np.cumsum(is_ngram.sum(1)))
        buckets = hashes[is_ngram] % np.uint32(self.buckets)
        return buckets.view(np.int32), totals[ends] - totals[ends - lengths]


def _has_ngrams(word: str) -> bool:
    return 0 < len(word) <= LONGEST_WORD and word != "</s>"  # fastText's word for a line's end
