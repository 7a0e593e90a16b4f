"""Giving one row to all the n-grams that training cannot tell apart.

N-grams that occur in exactly the same words, such as "quix" and "uixo", get the same gradient in
every step. They start equal, so they stay equal, and one row counted several times does for them
all. Those that occur in one word only share that word's own row. This halves a step's rows.
"""

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.models.subwords import Spellings


def share_rows(hashed: np.ndarray, offsets: np.ndarray) -> tuple[Spellings, np.ndarray, np.ndarray]:
    """Returns the spellings of a vocabulary, from what `Subwords.hash` gives for it.

    Returns:
        The spellings, with a SciPy matrix; the buckets that any word uses; and the row that each
        of those shares, counting first the words' own rows and then the rows of the n-grams.
    """
    sizes = np.diff(offsets)
    words = len(sizes)
    buckets, bucket_of_entry = renumber(hashed, int(hashed.max(initial=0)) + 1)

    # A sum of random numbers, one for each of its words, tells which words a bucket is in.
    of_words = np.random.default_rng(0).bit_generator.random_raw(words)
    of_buckets = np.zeros(len(buckets), np.uint64)
    np.add.at(of_buckets, bucket_of_entry, np.repeat(of_words, sizes))
    sums = np.concatenate([of_words, of_buckets])
    _, firsts, groups = np.unique(sums, return_index=True, return_inverse=True)
    leaders, rows = renumber(firsts[groups], len(sums))  # a word leads its group, if it has one
    members = np.bincount(rows).astype(np.float32)

    # Of a group's buckets, only the first keeps its entries, with the weight of them all.
    row_of_entry = rows[words + bucket_of_entry]
    kept = np.flatnonzero(leaders[row_of_entry] == words + bucket_of_entry)
    shares = (1 / (1 + sizes)).astype(np.float32)
    values = np.repeat(shares, sizes)[kept] * members[row_of_entry[kept]]
    entries = values, row_of_entry[kept] - words, kept.searchsorted(offsets).astype(np.int32)
    matrix = csr_array(entries, (words, len(members) - words + 1))
    return Spellings(np.arange(words), shares * members[:words], matrix), buckets, rows[words:]


def renumber(ids: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns `np.unique(ids, return_inverse=True)` for ids below `size`, without sorting."""
    ids, is_used = ids.astype(np.intp), np.zeros(size, bool)
    is_used[ids] = True
    used, places = np.flatnonzero(is_used), np.empty(size, np.int32)
    places[used] = np.arange(len(used), dtype=np.int32)
    return used.astype(np.int32), places.take(ids)
