"""Sparse rows that are made a chunk of texts at a time."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxnlp.text.arrays import ranges, run_starts
from jaxnlp.threads import THREADS, in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CHUNKS_AT_ONCE = 8 * THREADS


class Rows(NamedTuple):
    """CSR arrays without SciPy's wrapper, which would cost more than a short text does."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray

    @classmethod
    def of_counts(cls, codes: np.ndarray, row_codes: np.ndarray, bits: int) -> "Rows":
        """Returns how often each row has each column, by one sort of `codes` in place.

        Args:
            codes: For each occurrence, its column in the low `bits` bits and its text above them.
            row_codes: The lowest code of each row. Codes from the last one on are left out.
            bits: See `codes`.

        >>> rows = Rows.of_counts(np.array([0x12, 0x03, 0x12]), np.array([0, 0x10, 0x20]), bits=4)
        >>> [part.tolist() for part in rows]
        [[1.0, 2.0], [3, 2], [0, 1, 2]]
        """
        codes.sort()
        codes = codes[: codes.searchsorted(row_codes[-1])]
        runs = run_starts(codes)
        counts = np.empty(len(runs), np.float32)
        counts[:-1], counts[-1:] = runs[1:] - runs[:-1], len(codes) - runs[-1:]
        codes = codes.take(runs)
        columns = (codes & ((1 << bits) - 1)).astype(np.int32, copy=False)
        return cls(counts, columns, codes.searchsorted(row_codes))

    def dense(self, rows: np.ndarray, width: int) -> np.ndarray:
        """Returns some of the rows as an array [rows, width], without the fixed cost of SciPy's."""
        starts = self.starts[rows]
        lengths = self.starts[rows + 1] - starts
        entries, row_of_entry = ranges(starts, lengths), np.repeat(np.arange(len(rows)), lengths)
        array = np.zeros((len(rows), width), self.values.dtype)
        array[row_of_entry, self.columns[entries]] = self.values[entries]
        return array

    def keep(self, entries: np.ndarray) -> "Rows":
        """Returns only the entries at these sorted places."""
        values, columns = self.values.take(entries), self.columns.take(entries)
        return Rows(values, columns, entries.searchsorted(self.starts))

    def as_matrix(self, features: int) -> "csr_array":
        """Returns the rows as a SciPy matrix with so many columns."""
        from scipy.sparse import csr_array  # slow to import, and only some callers need it

        return csr_array(tuple(self), shape=(len(self.starts) - 1, features))


def concatenate(parts: Sequence[Rows]) -> Rows:
    """Returns the parts' rows, one after another."""
    values = np.concatenate([part.values for part in parts])
    return Rows(values, np.concatenate([part.columns for part in parts]), _joined_starts(parts))


def _joined_starts(parts: Sequence[Rows]) -> np.ndarray:
    ends = np.cumsum([0, *(len(part.values) for part in parts)])
    starts = [part.starts[:-1] + end for part, end in zip(parts, ends, strict=False)]
    return np.concatenate([*starts, ends[-1:]], dtype=np.int32 if ends[-1] < 1 << 31 else np.int64)


class RowStore:
    """Chunks' rows, end to end in arrays that are allocated once, so that none is held twice.

    Args:
        make: From a chunk's number to its rows. Several threads call it.
        chunks: How many there are.
        room: The most entries that they can have in all. What is not used takes no memory.
    """

    def __init__(self, make: Callable[[int], Rows], chunks: int, room: int) -> None:
        self._values, self._columns = np.empty(room, np.float32), np.empty(room, np.int32)
        self._parts = self._write(make, chunks)

    def change_each(self, change: Callable[[Rows], Rows]) -> None:
        """Replaces each chunk's rows with new ones, which must not have more entries."""
        self._parts = self._write(lambda i: change(self._parts[i]), len(self._parts))

    def all_rows(self) -> Rows:
        """Returns the rows of all the chunks, without copying their entries."""
        starts = _joined_starts(self._parts)
        return Rows(self._values[: starts[-1]], self._columns[: starts[-1]], starts)

    def _write(self, make: Callable[[int], Rows], chunks: int) -> list[Rows]:
        parts, end = [], 0
        for first in range(0, chunks, _CHUNKS_AT_ONCE):
            for rows in in_threads(make, range(first, min(first + _CHUNKS_AT_ONCE, chunks))):
                start, end = end, end + len(rows.values)
                self._values[start:end], self._columns[start:end] = rows.values, rows.columns
                parts.append(Rows(self._values[start:end], self._columns[start:end], rows.starts))
        return parts
