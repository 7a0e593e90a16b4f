"""Array idioms that take the place of Python loops over tokens."""

import numpy as np


def next_multiple(size: int, step: int) -> int:
    """Returns the least multiple of `step` that is at least `size`."""
    return -(-size // step) * step


def round_up(size: int, bits: int = 4) -> int:
    """Returns the next size with few significant bits, so that similar data shares compiled code.

    >>> round_up(1000), round_up(1000, bits=1), round_up(900)
    (1024, 1024, 960)
    """
    step = 1 << max(int(size).bit_length() - bits, 0)
    return max(1, next_multiple(int(size), step))


def run_starts(values: np.ndarray) -> np.ndarray:
    """Returns where each run of equal values begins."""
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return is_first.nonzero()[0]


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """Returns `np.unique(values)` by a plain sort, which is quicker than NumPy's hash table."""
    values = np.sort(values)
    return values.take(run_starts(values))


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns `arange(start, start + length)` for each pair, end to end."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(ends[-1] if len(ends) else 0)
