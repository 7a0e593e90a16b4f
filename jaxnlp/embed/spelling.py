"""A `Source` for the subword model: blocks of text, with the n-grams of their words."""

import jax
import numpy as np
from scipy.sparse import csr_array

from jaxnlp.embed.blocks import CorpusBlocks
from jaxnlp.embed.shared_rows import renumber
from jaxnlp.models.sparse import CompactRows, SparseRows
from jaxnlp.models.subwords import Spellings, SpeltBlocks
from jaxnlp.models.word2vec import GROUP, Blocks
from jaxnlp.text.arrays import round_up
from jaxnlp.training import Microbatches

PADDING = -1
MEASURED, MARGIN = 8, 1.03  # the arrays are this much longer than so many microbatches need


class SpeltCorpusBlocks:
    """A `Source` for `fit`, whose microbatches are `models.subwords.SpeltBlocks`.

    Compiled code needs arrays of one length, and padding costs as much as words do. So the
    lengths follow the first microbatches. In the rare one that needs more, the last blocks are
    skipped, as subsampling skips words.

    Args:
        blocks: The text.
        vocabulary: The spellings of all the words, with the n-grams as a SciPy matrix.
        settings: What a resumed run must share with the first, besides the text.
    """

    def __init__(
        self, blocks: CorpusBlocks, vocabulary: Spellings, settings: dict[str, str]
    ) -> None:
        self._blocks, self._shares, self._settings = blocks, vocabulary.shares, settings
        self._ngrams: csr_array = vocabulary.ngrams
        first = blocks.read(0, 0, 0, min(MEASURED, len(blocks))).batch.ids
        needed = np.max([_sizes(self._spell(ids)[1]) for ids in first], axis=0)
        longest_word = np.diff(self._ngrams.indptr).max()
        wanted = np.minimum(MARGIN * needed + longest_word, _sizes(self._ngrams))
        self._room = [round_up(int(size), bits=6) for size in wanted]

    def __len__(self) -> int:
        return len(self._blocks)

    @property
    def description(self) -> dict[str, str]:
        """What a resumed run must share with the first."""
        return self._blocks.description | self._settings

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns an epoch's microbatches from `start` up to `stop`."""
        plain = self._blocks.read(seed, epoch, start, stop)
        spelt = [self._microbatch(plain[i].batch, plain.weights[i]) for i in range(stop - start)]
        if len(spelt) == 1:
            return spelt[0][None]
        return jax.tree.map(lambda *arrays: np.stack(arrays), *spelt)

    def _microbatch(self, blocks: Blocks, weights: np.ndarray) -> Microbatches:
        for kept in range(len(weights), -1, -GROUP):
            words, matrix, ngram_rows, places = self._spell(blocks.ids[:kept])
            if np.less_equal(_sizes(matrix), self._room).all():
                break
        ids = np.zeros_like(blocks.ids)
        ids[:kept], weights[kept:] = places, 0
        word_room, ngram_room, entry_room = self._room
        matrix.resize(word_room, ngram_room)
        by_word, by_ngram = (
            SparseRows(_padded(m.data, entry_room), _padded(m.indices, entry_room), m.indptr)
            for m in (matrix, matrix.tocsc())
        )
        spellings = Spellings(
            _padded(words, word_room, PADDING),
            _padded(self._shares[words], word_room),
            CompactRows(_padded(ngram_rows, ngram_room, PADDING), by_word, by_ngram),
        )
        return Microbatches(SpeltBlocks(spellings, blocks._replace(ids=ids)), weights)

    def _spell(self, ids: np.ndarray) -> tuple[np.ndarray, csr_array, np.ndarray, np.ndarray]:
        """Cuts the matrix of n-grams down to what some ids use.

        Returns:
            The different words, their matrix, the n-grams that its columns stand for, and each
            id's place among the words.
        """
        words, places = renumber(ids, self._ngrams.shape[0])
        rows = self._ngrams[words]
        ngram_rows, columns = renumber(rows.indices, rows.shape[1])
        matrix = csr_array((rows.data, columns, rows.indptr), (len(words), len(ngram_rows)))
        return words, matrix, ngram_rows, places


def _sizes(matrix: csr_array) -> tuple[int, int, int]:
    return *matrix.shape, matrix.nnz


def _padded(values: np.ndarray, length: int, padding: int = 0) -> np.ndarray:
    return np.concatenate([values, np.full(length - len(values), padding, values.dtype)])
