"""Weighing n-grams by how well they tell labels apart, in place of their rarity.

    purity = 1 - entropy / ln(min(labels, texts + 1))
    a word's weight = 0.1 + purity * texts / (texts + 0.2)
    any other n-gram's = 0.7 * (0.1 + purity * texts / (texts + 2))

`texts` is the number of texts that hold the n-gram, and the entropy is that of their labels, as if
all labels were equally common. So a word that many texts of one label share weighs 1.1, and one
that is spread evenly 0.1. Word pairs and character n-grams weigh less, above all when rare: they
are many, and largely repeat what the words say.
"""

import math
import operator
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxnlp.threads import in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_WEIGHT = 0.1  # an n-gram that says nothing alone may still help beside others
_WORD_DOUBT, _OTHER_DOUBT = 0.2, 2  # in texts: one occurrence is always pure, which proves little
_OTHER_SHARE = 0.7
_ENTRIES_AT_ONCE = 1 << 22
_TASKS = 4  # not the number of threads, on which the sums' rounding would then depend


class LabelWeights(NamedTuple):
    """Each n-gram's weight, and how much it recurs within a label."""

    weights: np.ndarray
    # In a text that has the n-gram, how many others with the same label have it too. It is high
    # for both common and telling n-grams, which are the ones to keep if there is little room.
    companions: np.ndarray


def label_weights(rows: "csr_array", targets: "csr_array", is_word: np.ndarray) -> LabelWeights:
    """Returns the n-grams' weights.

    Args:
        rows: Above zero where a text holds an n-gram, [texts, n-grams].
        targets: Each text's share of each label, [texts, labels]. An empty row is not counted.
        is_word: Which n-grams are single words, [n-grams].
    """
    counts = _texts_by_label(rows, targets)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(counts.indices, values, rows.shape[1])

    texts = np.maximum(total(counts.data), 1)
    rates = counts.data / np.repeat(targets.sum(0), np.diff(counts.indptr))
    shares = rates / total(rates)[counts.indices]
    # A few texts can show only so many labels. Among thousands, any rare n-gram would seem pure.
    most_entropy = np.log(np.clip(targets.shape[1], 2, texts + 1))
    purity = 1 + total(shares * np.log(shares)) / most_entropy
    trust = texts / (texts + np.where(is_word, _WORD_DOUBT, _OTHER_DOUBT))
    weights = np.where(is_word, 1, _OTHER_SHARE) * (_LEAST_WEIGHT + purity.clip(0) * trust)
    return LabelWeights(weights, total(counts.data**2) / texts - 1)


def _texts_by_label(rows: "csr_array", targets: "csr_array") -> "csr_array":
    """Returns how many of each label's texts hold each n-gram, [labels, n-grams]."""
    size = math.ceil(rows.shape[0] / (1 + rows.nnz // _ENTRIES_AT_ONCE))
    firsts = range(0, rows.shape[0], size)

    def count(first: int) -> "csr_array":
        occurs = rows[first : first + size]
        occurs.data = np.ones_like(occurs.data)
        return targets[first : first + size].T.tocsr() @ occurs

    def count_share(task: int) -> "csr_array":
        return reduce(operator.add, map(count, firsts[task::_TASKS]))

    # Each task adds up blocks of texts, which bounds the memory of their copies.
    return reduce(operator.add, in_threads(count_share, range(min(_TASKS, len(firsts)))))
