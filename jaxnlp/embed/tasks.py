"""What differs between training with and without subwords: the tables, and how they are fed."""

from functools import partial

import numpy as np

from jaxnlp.embed import start
from jaxnlp.embed.blocks import CorpusBlocks
from jaxnlp.embed.ngrams import NgramVectors
from jaxnlp.embed.shared_rows import share_rows
from jaxnlp.embed.spelling import PADDING, SpeltCorpusBlocks
from jaxnlp.embed.vectors import Vectors
from jaxnlp.models import embedding, subwords, word2vec
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.subwords import SubwordModel
from jaxnlp.models.word2vec import Word2Vec
from jaxnlp.text.subwords import Subwords
from jaxnlp.training import Source, Table


class PlainTask:
    """Training a `models.word2vec.Word2Vec` for some words, perhaps from earlier vectors."""

    steps_per_dispatch: int | None = None

    def __init__(self, words: list[str], start_from: Vectors | None) -> None:
        self._words, self._start_from = words, start_from

    def init(self, seed: int, dim: int, spread: float) -> Word2Vec:
        """Returns the parameters to start from."""
        params = word2vec.init(seed, embedding.Config(len(self._words), dim), spread=spread)
        return start.with_earlier_rows(params, self._start_from) if self._start_from else params

    def uses(self, counts: np.ndarray) -> Word2Vec:
        """Returns how often each row of each table was used, from the words' counts."""
        return Word2Vec(Embedding(counts), Embedding(counts))

    def source(self, blocks: CorpusBlocks) -> Source:
        """Returns the data for `fit`."""
        return blocks

    def tables(self, verify: bool) -> list[Table]:
        """Returns the tables for `fit` to update row-sparsely."""
        return [Table(name, "ids", verify=verify) for name in ("words.vectors", "contexts.vectors")]

    def vectors(self, params: Word2Vec) -> tuple[np.ndarray, NgramVectors | None]:
        """Returns the words' vectors [words + 1, dim], and the n-grams' if there are any."""
        return params.words.vectors, None


class SubwordTask:
    """The same for a `models.subwords.SubwordModel`.

    The table of n-grams starts from zeros even after earlier vectors, and learns what to add to
    theirs. All that these gave a word is put into the word's own row.
    """

    # On a CPU each dispatch gets new memory for a step's rows, which costs as much as a step.
    steps_per_dispatch: int | None = 16

    def __init__(self, words: list[str], settings: Subwords, start_from: Vectors | None) -> None:
        self._words, self._settings, self._start_from = words, settings, start_from
        self._spellings, self._buckets, self._row_of_bucket = share_rows(*settings.hash(words))

    def init(self, seed: int, dim: int, spread: float) -> SubwordModel:
        """Returns the parameters to start from, which give earlier words their earlier vectors."""
        _, shares, matrix = self._spellings
        config = subwords.Config(len(self._words), matrix.shape[1] - 1, dim)
        params, earlier = subwords.init(seed, config, spread=spread), self._start_from
        if earlier is not None:
            plain = start.with_earlier_rows(Word2Vec(params.words, params.contexts), earlier)
            params = params.replace(words=plain.words, contexts=plain.contexts)
            own, count = params.words.vectors[:-1], len(earlier)
            if earlier.ngrams:
                own[count:] = earlier.ngrams.means(self._words[count:], own[count:])
                count = len(own)
            own[:count] /= shares[:count, None]
        self._first_own_rows = params.words.vectors
        return params

    def uses(self, counts: np.ndarray) -> SubwordModel:
        """Returns how often each row of each table was used, from the words' counts."""
        of_ngrams = counts[:-1] @ (self._spellings.ngrams > 0)
        return SubwordModel(Embedding(counts), Embedding(of_ngrams), Embedding(counts))

    def source(self, blocks: CorpusBlocks) -> Source:
        """Returns the data for `fit`."""
        return SpeltCorpusBlocks(blocks, self._spellings, {"the subwords": str(self._settings)})

    def tables(self, verify: bool) -> list[Table]:
        """Returns the tables for `fit` to update row-sparsely."""
        table = partial(Table, padding=PADDING, distinct=True, verify=verify)
        return [
            table("words.vectors", "words.ids"),
            table("contexts.vectors", "words.ids"),
            table("ngrams.vectors", "words.ngrams.features"),
        ]

    def vectors(self, params: SubwordModel) -> tuple[np.ndarray, NgramVectors | None]:
        """Returns the words' vectors [words + 1, dim], and the n-grams'."""
        table = np.pad(subwords.apply(params, self._spellings), [(0, 1), (0, 0)])
        own_changes = params.words.vectors - self._first_own_rows
        changes = np.concatenate([own_changes[:-1], params.ngrams.vectors])
        ngrams = NgramVectors(self._settings, self._buckets, changes[self._row_of_bucket])
        if self._start_from and self._start_from.ngrams:
            ngrams = ngrams.plus(self._start_from.ngrams)
        return table, ngrams
