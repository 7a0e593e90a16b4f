"""Finding many 64-bit keys at once."""

import numpy as np

MISSING = np.int32(1 << 30)
MIX = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads a number over a key's high bits

_LARGEST_KEY = np.iinfo(np.uint64).max


class KeyIndex:
    """Maps evenly spread keys to their places in the array that it was given.

    A key's high bits say where to start looking among the sorted keys, and that is usually the
    place itself. This is several times faster than a binary search.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self.size = len(keys)
        self._places = None
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys)
            keys, self._places = keys[order], np.append(order, self.size).astype(np.int32)
        self._keys = np.append(keys, np.uint64(_LARGEST_KEY))
        bits = self.size.bit_length() + 2
        self._shift = np.uint64(64 - bits)
        buckets = (keys >> self._shift).view(np.int64)
        self._first_of_bucket = np.repeat(
            np.arange(self.size + 1, dtype=np.int32), np.diff(buckets, prepend=-1, append=1 << bits)
        )

    def has_repeats(self) -> bool:
        """Returns whether any key was given twice."""
        return bool((self._keys[1:] == self._keys[:-1]).any())

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Returns the place of each key, or `MISSING`."""
        shape, keys = keys.shape, keys.ravel()
        places = self._first_of_bucket.take((keys >> self._shift).view(np.int64), mode="wrap")
        found = self._keys.take(places, mode="wrap")
        looking = (found < keys).nonzero()[0]
        while len(looking):
            onward = places.take(looking) + 1
            places[looking], found[looking] = onward, (there := self._keys.take(onward))
            looking = looking.compress(there < keys.take(looking))
        if self._places is not None:
            places = self._places.take(places)
        return np.maximum(places, (found != keys) * MISSING).reshape(shape)
