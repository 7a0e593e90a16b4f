"""Sparse rows as microbatches of one shape, each with the table rows that it touches."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify.training.padding import padded_size
from jaxnlp.models.sparse import CompactRows, SparseRows
from jaxnlp.text.arrays import sorted_distinct
from jaxnlp.text.rows import Rows
from jaxnlp.threads import in_threads
from jaxnlp.training import Microbatches, epoch_order

NO_FEATURE = -1
_ENTRIES_PER_TASK = 1 << 17
# Batches take over twice the matrix's memory, so beyond this they are made when they are read.
MOST_ENTRIES_KEPT = 1 << 24


class Batches:
    """A `Source` of fixed batches `(inputs, labels)`, read in a new order each epoch.

    Args:
        matrix: The texts' features, [texts, features]. Neighbouring rows share a batch.
        targets: Their labels, [texts, labels].
        weights: Their weights, [texts].
        size: The mean number of texts in a batch.
        share_penalty: Whether the inputs need their `penalty_shares`.
    """

    def __init__(
        self,
        matrix: csr_array,
        targets: csr_array,
        weights: np.ndarray,
        size: int,
        share_penalty: bool = False,
    ) -> None:
        self.describe: Callable[[], dict[str, Any]] = dict
        self._targets = Rows(targets.data, targets.indices, targets.indptr)
        self._outputs, self._weights = targets.shape[1], weights
        self._early_weights, self._early_epochs = weights, 0
        self._cuts = _cut_into_batches(matrix.indptr, size)
        self._most_texts = padded_size(np.diff(self._cuts).max())
        self._most_entries = padded_size(np.diff(matrix.indptr[self._cuts]).max())
        self._penalty_shares = None
        if share_penalty:
            self._penalty_shares = _penalty_shares(matrix, weights, self._cuts)
        if matrix.nnz <= MOST_ENTRIES_KEPT:
            kept = self._make_inputs(matrix, np.arange(len(self)))
            self._inputs = lambda numbers: jax.tree.map(lambda array: array[numbers], kept)
        else:
            columns = np.split(matrix.indices, matrix.indptr[self._cuts[1:-1]])
            room = max(in_threads(lambda used: len(sorted_distinct(used)), columns))
            self._inputs = lambda numbers: self._make_inputs(matrix, numbers, room)

    def hold_back(self, is_held: np.ndarray, epochs: int) -> None:
        """Gives some texts no weight in the first epochs."""
        self._early_weights, self._early_epochs = self._weights * ~is_held, epochs

    @property
    def description(self) -> dict[str, Any]:
        """What a resumed run must share with the first; only checkpoints ask for it."""
        return self.describe()

    def __len__(self) -> int:
        return len(self._cuts) - 1

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns the batches from `start` to `stop - 1` of an epoch."""
        numbers = epoch_order(seed, epoch, len(self))[start:stop]
        rows, end = self._rows(numbers)
        is_real, texts = rows[:, :-1] < end, np.minimum(rows[:, :-1], end - 1)
        labels = self._targets.dense(texts.ravel(), self._outputs).reshape(*texts.shape, -1)
        weights = self._early_weights if epoch < self._early_epochs else self._weights
        return Microbatches((self._inputs(numbers), labels), weights[texts] * is_real)

    def _rows(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns equally many row numbers for each batch, and where each batch really ends."""
        rows = self._cuts[numbers, None] + np.arange(self._most_texts + 1)
        return rows, self._cuts[numbers + 1, None]

    def _make_inputs(self, matrix: csr_array, numbers: np.ndarray, room: int = 0) -> CompactRows:
        bounds = matrix.indptr[np.minimum(*self._rows(numbers))]
        inputs = _compact(matrix, bounds, self._most_entries, room)
        if self._penalty_shares is None:
            return inputs
        return inputs.replace(penalty_shares=self._penalty_shares[inputs.features])


def _cut_into_batches(starts: np.ndarray, size: int) -> np.ndarray:
    """Returns row numbers that cut the rows into batches of about `size` and of equal work."""
    work = starts + np.arange(len(starts))
    # All batches are padded to the fullest, so one very long text must make them all larger.
    per_batch = max(work[-1] * size / (len(starts) - 1), np.diff(work).max() / 2)
    count = int(np.ceil(work[-1] / per_batch))
    return np.unique(work.searchsorted(np.linspace(0, work[-1], count + 1)))


def _penalty_shares(matrix: csr_array, weights: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Returns for each feature all the weight over that of the batches that use it; 0 for padding.

    An epoch then adds up to the same penalty as if every step had read the whole table.
    """
    batch_weights = np.add.reduceat(weights, cuts[:-1])
    used = csr_array((np.ones(matrix.nnz, bool), matrix.indices.copy(), matrix.indptr[cuts]))
    used.sum_duplicates()
    touching = np.zeros(matrix.shape[1] + 1, np.float32)
    touching[: used.shape[1]] = batch_weights @ used
    return np.divide(weights.sum(), touching, out=touching, where=touching > 0)


def _compact(matrix: csr_array, bounds: np.ndarray, slots: int, room: int) -> CompactRows:
    """Returns stacked batches of `slots` entries, with room for `room` features; 0 is just enough.

    `bounds` is [batches, rows + 1]: where each row of each batch starts in the matrix.
    """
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
    is_used = np.arange(padded_size(room or counts.max(), bits=5) + 1) < counts[:, None]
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
