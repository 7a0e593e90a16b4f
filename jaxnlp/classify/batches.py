"""Sparse rows as microbatches of one shape, each with the table rows that it touches."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify.padding import round_up
from jaxnlp.models.sparse import CompactRows, SparseRows
from jaxnlp.threads import in_threads
from jaxnlp.training import Microbatches, epoch_order

NO_FEATURE = -1
_ENTRIES_PER_TASK = 1 << 17
# Batches take over twice the matrix's memory, so beyond this they are made when they are read.
MOST_ENTRIES_KEPT = 1 << 24


class Batch(NamedTuple):
    inputs: CompactRows
    targets: Any  # [texts] or [texts, labels]
    penalties: Any = None  # like inputs.features: the strength of L2 on each row


@dataclass(frozen=True)
class Prepared:
    """A `Source` of fixed microbatches, read in a new order each epoch.

    For the first `early_epochs`, repeats of the others stand in for the last `late` of them.
    """

    microbatches: "Microbatches | _OnDemand"
    count: int
    late: int = 0
    early_epochs: int = 0
    describe: Callable[[], dict[str, Any]] = dict

    @property
    def description(self) -> dict[str, Any]:
        """What a resumed run must share with the first; only checkpoints ask for it."""
        return self.describe()

    def __len__(self) -> int:
        return self.count

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        available = len(self) - self.late * (epoch < self.early_epochs)
        order = epoch_order(seed, epoch, available)
        return self.microbatches[order[np.arange(start, stop) % available]]


def prepare(
    matrix: csr_array, targets: np.ndarray, weights: np.ndarray, batch_size: int, late: int = 0
) -> Prepared:
    """Batches of neighbouring rows. The last `late` rows share none with the rest."""
    early = len(targets) - late
    cuts = _cut_into_batches(matrix.indptr, batch_size, early)
    count, maker = len(cuts) - 1, _OnDemand(matrix, targets, weights, cuts)
    if matrix.nnz <= MOST_ENTRIES_KEPT:
        return Prepared(maker[np.arange(count)], count, int((cuts > early).sum()))
    groups = np.array_split(np.arange(count), count // 16 + 1)
    features = max(maker[group].batch.inputs.features.shape[1] for group in groups)
    return Prepared(dataclasses.replace(maker, features=features), count, int((cuts > early).sum()))


def _cut_into_batches(starts: np.ndarray, batch_size: int, fixed_cut: int) -> np.ndarray:
    """Row numbers that cut the rows into batches of about `batch_size` and of equal work."""
    work = starts + np.arange(len(starts))
    rows = len(starts) - 1
    # All batches are padded to the fullest, so one huge text must make them all larger.
    per_batch = max(work[-1] * batch_size / rows, np.diff(work).max() / 2)
    cuts = [0]
    for end in (fixed_cut, rows):
        first = cuts[-1]
        count = int(np.ceil((work[end] - work[first]) / per_batch))
        cuts += work.searchsorted(np.linspace(work[first], work[end], count + 1))[1:].tolist()
    return np.unique(cuts)


@dataclass(frozen=True)
class _OnDemand:
    """Makes microbatches by number, each of the rows between two cuts."""

    matrix: csr_array
    targets: np.ndarray
    weights: np.ndarray
    cuts: np.ndarray
    features: int = 0  # the room for features in each, at least

    def __getitem__(self, numbers: np.ndarray) -> Microbatches:
        first, end = self.cuts[numbers, None], self.cuts[numbers + 1, None]
        rows = first + np.arange(round_up(np.diff(self.cuts).max()) + 1)
        examples = np.minimum(rows[:, :-1], end - 1)
        slots = round_up(np.diff(self.matrix.indptr[self.cuts]).max())
        inputs = _compact(
            self.matrix, self.matrix.indptr[np.minimum(rows, end)], slots, self.features
        )
        weights = self.weights[examples] * (rows[:, :-1] < end)
        return Microbatches(Batch(inputs, self.targets[examples]), weights)


def _compact(matrix: csr_array, bounds: np.ndarray, slots: int, room: int) -> CompactRows:
    """`bounds` is [batches, rows + 1]: where each row of each batch starts in the matrix."""
    starts = (bounds - bounds[:, :1]).astype(np.int32)
    shape = len(starts), slots

    def blank(starts: np.ndarray) -> SparseRows:
        return SparseRows(np.zeros(shape, np.float32), np.zeros(shape, np.int32), starts)

    rows, transposed = blank(starts), blank(starts)
    together = max(1, _ENTRIES_PER_TASK // shape[1])

    def fill(first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        part = slice(first, first + together)
        values, columns = (
            np.concatenate([array[row[0] : row[-1]] for row in bounds[part]])
            for array in (matrix.data, matrix.indices)
        )
        by_row, by_column = jax.tree.map(lambda array: array[part], (rows, transposed))
        return _fill(by_row, by_column, values, columns, matrix.shape[1])

    counts, used, used_starts = map(
        np.concatenate, zip(*in_threads(fill, range(0, shape[0], together)), strict=True)
    )
    is_used = np.arange(max(room, round_up(counts.max(), bits=5)) + 1) < counts[:, None]
    features = np.full(is_used[:, :-1].shape, NO_FEATURE, np.int32)
    features[is_used[:, :-1]] = used
    column_starts = np.repeat(starts[:, -1:], is_used.shape[1], axis=1)
    column_starts[is_used] = used_starts
    return CompactRows(features, rows, transposed.replace(starts=column_starts))


def _fill(
    rows: SparseRows, transposed: SparseRows, values: np.ndarray, columns: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Writes some batches' entries in both orders, with columns renumbered within each batch.

    Returns:
        How many features each batch uses, those features, and where each starts in `transposed`.
    """
    batches, slots = rows.values.shape
    bits = slots.bit_length()
    dtype = np.uint32 if (size + 1) << bits <= 1 << 32 else np.int64
    is_entry = np.arange(slots) < rows.starts[:, -1:]
    rows.values[is_entry] = values

    # With its slot in the low bits, one plain sort of the columns gives their order too.
    codes = np.full((batches, slots), size, dtype)
    codes[is_entry] = columns
    codes <<= bits
    codes |= np.arange(slots, dtype=dtype)
    codes.sort()
    order = (codes & ((1 << bits) - 1)) + np.arange(batches)[:, None] * slots
    codes >>= bits

    is_first = is_entry.copy()
    is_first[:, 1:] &= codes[:, 1:] != codes[:, :-1]
    firsts = is_first.ravel().nonzero()[0]
    counts = np.diff(firsts.searchsorted(np.arange(batches + 1) * slots))
    is_first[:, 0] = False
    rows.columns.ravel()[order.ravel()] = np.cumsum(is_first, axis=1, dtype=np.int32).ravel()

    lengths = np.diff(rows.starts, append=slots)  # of each row, then of the padding
    row_numbers = np.arange(lengths.shape[1], dtype=np.int32) % (lengths.shape[1] - 1)
    row_of_entry = np.repeat(np.tile(row_numbers, batches), lengths.ravel())
    transposed.columns[:], transposed.values[:] = row_of_entry.take(order), rows.values.take(order)
    return counts, codes.take(firsts), firsts - np.repeat(np.arange(batches) * slots, counts)
