"""The subword models on small, awkward inputs: the fields of a `cases.Case` for each."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from jaxnlp.gradients.subwords import cbow_backward, skipgram_backward
from jaxnlp.models import subwords
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.sparse import CompactRows, SparseRows
from jaxnlp.models.word2vec import Blocks, Sampling


def subword_cases(rng: np.random.Generator) -> Iterator[tuple[Any, ...]]:
    """Yields both methods. N-grams recur within and across words, and one word has none."""
    counts = rng.integers(3, size=(6, 7))
    counts[0] = 0
    shares = 1 / (1 + counts.sum(1))
    matrix = counts * shares[:, None]
    by_word, by_ngram = (
        SparseRows(m.data, m.indices, m.indptr) for m in (csr_array(matrix), csr_array(matrix.T))
    )
    ngrams = CompactRows(rng.permutation(10)[:7], by_word, by_ngram)
    words = subwords.Spellings(rng.permutation(8)[:6], shares, ngrams)
    shape, sampling = (4, 7), Sampling(window=3, negatives=2)
    lines = np.cumsum(rng.random(shape) < 0.25, axis=1)
    blocks = Blocks(rng.integers(6, size=shape), lines, rng.uniform(0.5, 2, shape))
    for title, loss, backward in [
        ("skip-gram", subwords.skipgram_loss, skipgram_backward),
        ("CBOW", subwords.cbow_loss, cbow_backward),
    ]:
        tables = (Embedding(rng.normal(0, 0.5, (rows, 5))) for rows in (9, 11, 9))
        yield (
            title,
            partial(loss, sampling=sampling),
            partial(backward, sampling=sampling),
            subwords.SubwordModel(*tables),
            subwords.SpeltBlocks(words, blocks),
        )
