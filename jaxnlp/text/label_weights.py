"""Weighing n-grams by how well they tell labels apart, in place of their rarity.

    weight = 0.1 + (1 - entropy / ln(labels)) * texts / (texts + 0.5)

The entropy is that of the labels of the texts that hold the n-gram, as if all labels were equally
common. So an n-gram that many texts of one label share weighs 1.1, one that a single text has
0.77, and one that is spread evenly 0.1.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxnlp.text.ngrams import Ngrams, Words

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_WEIGHT = 0.1  # an n-gram that says nothing alone may still help beside others
_DOUBT = 0.5  # in texts: one occurrence always has a single label, which proves little
_OVERLAPPING = 0.7  # word pairs and character n-grams largely repeat what the words say


class LabelWeights(NamedTuple):
    """Two measures of each n-gram."""

    weights: np.ndarray
    # In a text that has the n-gram, how many others with the same label have it too. It is high
    # for both common and telling n-grams, which are the ones to keep if there is little room.
    companions: np.ndarray


def kind_weights(kind: Ngrams, sizes: np.ndarray) -> np.ndarray:
    """Returns a further factor for n-grams of these sizes: 1 for a word, and 0.7 for any other."""
    return np.where(isinstance(kind, Words) & (sizes == 1), 1, _OVERLAPPING)


def label_weights(occurs: "csr_array", targets: "csr_array") -> LabelWeights:
    """Returns the n-grams' weights.

    Args:
        occurs: 1 where a text holds an n-gram, [texts, n-grams].
        targets: Each text's share of each label, [texts, labels]. An empty row is not counted.
    """
    by_label = targets.T.tocsr()
    counts = by_label @ occurs  # [labels, n-grams]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(counts.indices, values, occurs.shape[1])

    texts = np.maximum(total(counts.data), 1)
    rates = counts.data / np.repeat(by_label.sum(1), np.diff(counts.indptr))
    shares = rates / total(rates)[counts.indices]
    purity = 1 + total(shares * np.log(shares)) / np.log(max(2, targets.shape[1]))
    weights = _LEAST_WEIGHT + purity.clip(0) * texts / (texts + _DOUBT)
    return LabelWeights(weights, total(counts.data**2) / texts - 1)
