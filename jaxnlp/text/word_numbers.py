"""Turning a corpus into a number for each word, with little work for a word met before.

A field is what stands between ASCII spaces and punctuation, such as `¿Qué`. It is split into the
same words wherever it stands. So a cache remembers the word of each field by a hash of the field's
bytes, and only new fields are made into strings, normalised and split.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count
from threading import Lock

import numpy as np

from jaxnlp.text.arrays import ranges
from jaxnlp.text.key_index import MIX
from jaxnlp.text.words import WordSplitter

LINE_END = 0  # the number that ends each line; words start at 1

CACHE_BITS = 20  # a field's place in the cache is so many high bits of its hash
LONGEST_FIELD = 48  # bytes; a longer one is not hashed whole, so it is never cached
_NEW = -1
_IS_PLAIN = np.array([bytes([byte]).isalnum() or byte in b" \n" for byte in range(256)])
_BITS_PAST_END = np.arange(64, -1, -8).astype(np.uint64)  # of 8 bytes, for fields of 0 to 8
_LENGTH_MIX = np.uint64(0xD6E8FEB86659FD93)


class WordNumbers:
    """Numbers words from 1 as threads meet them, so nothing may depend on a word's number.

    >>> numbers = WordNumbers(WordSplitter())
    >>> [numbers.words[i] for i in numbers.of_text("To be, or not\\nto-be")]
    ['to', 'be', 'or', 'not', '', 'to', 'be']
    """

    def __init__(self, splitter: WordSplitter) -> None:
        self._splitter, self._lock = splitter, Lock()
        self._numbers: dict[str, int] = defaultdict(count(1).__next__, {"": LINE_END})
        self._cache = np.zeros((1 << CACHE_BITS, 2), np.int64)  # a hash and its word's number
        separators = splitter.separators.replace("\n", "").encode()
        table = bytes.maketrans(separators, b" " * len(separators))
        self._simplified = table.lower() if splitter.lowercase else table

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def words(self) -> list[str]:
        """The words by number. The first is empty, and stands for `LINE_END`."""
        return list(self._numbers)

    def of_words(self, words: Sequence[str]) -> np.ndarray:
        """Returns each word's number."""
        with self._lock:
            return np.fromiter(map(self._numbers.__getitem__, words), np.int32, len(words))

    def of_text(self, text: str) -> np.ndarray:
        """Returns the numbers of a text's words, with `LINE_END` for each line feed."""
        data = text.encode("utf-8", "surrogatepass").translate(self._simplified)
        data = b"".join([b" ", data.replace(b"\n", b" \n "), b" " * 8])
        is_space = np.frombuffer(data, np.uint8) == ord(" ")
        edges = np.flatnonzero(is_space[1:] != is_space[:-1])
        starts, lengths = edges[::2] + 1, edges[1::2] - edges[::2]
        hashes = _hash_fields(data, starts, lengths)
        slots = (hashes >> np.uint64(64 - CACHE_BITS)).view(np.int64)
        hashes = hashes.view(np.int64)
        with self._lock:
            cached = self._cache.take(slots, axis=0)

        new = np.flatnonzero(cached[:, 0] != hashes)
        distinct, field_of_new = np.unique(hashes[new], return_inverse=True)
        fields = np.empty(len(distinct), np.intp)
        fields[field_of_new] = new
        found, sizes = self._split(data, starts[fields], lengths[fields])
        offsets = np.cumsum(sizes) - sizes

        # The cache holds one number for a field, so a field of several words is split each time.
        fits = (sizes == 1) & (lengths[fields] <= LONGEST_FIELD)
        entries = np.stack([distinct[fits], found[offsets[fits]]], axis=1)
        with self._lock:
            self._cache[slots[fields[fits]]] = entries

        numbers, sizes = cached[:, 1].astype(np.int32), sizes[field_of_new]
        numbers[new] = _NEW
        if (sizes != 1).any():
            repeats = np.ones(len(numbers), np.intp)
            repeats[new] = sizes
            numbers = np.repeat(numbers, repeats)
        numbers[numbers == _NEW] = found[ranges(offsets[field_of_new], sizes)]
        return numbers

    def _split(
        self, data: bytes, starts: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the numbers of some fields' words, and how many words each field has."""
        joined = np.frombuffer(data, np.uint8).take(ranges(starts, lengths + 1))
        # A line feed becomes the empty word, whose number is `LINE_END`.
        text = joined.tobytes().decode("utf-8", "surrogatepass").replace("\n", "")
        fields = text.split(" ")[:-1]
        # Most are ASCII letters and digits, which need no splitting or normalising.
        is_word = np.logical_and.reduceat(_IS_PLAIN[joined], np.cumsum(lengths + 1) - lengths - 1)
        words, places, offsets = self._splitter.split(list(compress(fields, (~is_word).tolist())))
        sizes = np.ones(len(fields), np.intp)
        sizes[~is_word] = np.diff(offsets)
        numbers, is_field = np.empty(sizes.sum(), np.int32), np.repeat(is_word, sizes)
        numbers[is_field] = self.of_words(list(compress(fields, is_word.tolist())))
        numbers[~is_field] = self.of_words(words)[places]
        return numbers, sizes


def _hash_fields(data: bytes, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns a 64-bit hash of each span of bytes. Eight bytes must follow the last span."""
    eight_bytes_from = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))

    def first_eight(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return eight_bytes_from[starts] << _BITS_PAST_END.take(lengths, mode="clip")

    hashes = (first_eight(starts, lengths) + lengths.view(np.uint64) * _LENGTH_MIX) * MIX
    longer = np.flatnonzero(lengths > 8)
    for done in range(8, LONGEST_FIELD, 8):
        so_far, left = hashes[longer], lengths[longer] - done
        so_far = (so_far ^ (so_far >> np.uint64(32))) * MIX
        hashes[longer] = (so_far ^ first_eight(starts[longer] + done, left)) * MIX
        longer = longer[left > 8]
    hashes[longer] += longer.view(np.uint64) * MIX  # their ends may differ, so none may be alike
    return hashes
