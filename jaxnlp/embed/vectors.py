"""A set of word vectors. Queries run in NumPy, straight from the mapped file if there is one."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from jaxnlp.embed import evaluation, maps, search, storage
from jaxnlp.embed.evaluation import AnalogyScores, PairScores
from jaxnlp.embed.ngrams import ComposedTable, NgramVectors
from jaxnlp.embed.storage import Trained
from jaxnlp.embed.word_list import WordList
from jaxnlp.errors import JaxnlpError, notify, require_count, some_of
from jaxnlp.files.streams import PathLike
from jaxnlp.files.vectors.writing import VectorFormat, write_vectors
from jaxnlp.text.inputs import as_texts, split_into_chunks
from jaxnlp.text.rows import Rows
from jaxnlp.threads import in_threads

if TYPE_CHECKING:  # queries need no JAX, which is slow to import
    from jaxnlp.models.embedding import Embedding

Neighbors: TypeAlias = list[tuple[str, float]]


@dataclass(frozen=True, eq=False, repr=False)
class Vectors:
    """Words and their vectors.

    `vectors["word"]` is a word's vector. A word is looked up as written, then with its case and
    Unicode form as training normalised them. If it is still unknown, it gets the mean of its
    n-grams' vectors, or is an error if there are none. `in` and `len` count only known words.

    Attributes:
        word_list: The words, and how text is split into them.
        table: Their vectors, as they are stored. Use `matrix` or `params`.
        trained: The settings, history and word counts of training; None if they were imported.
        ngrams: The vectors of character n-grams; None without subwords.

    >>> words = ["man", "woman", "king", "queen"]
    >>> vectors = Vectors.from_arrays(words, [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]])
    >>> vectors["King"].tolist()
    [1.0, 0.0, 1.0]
    >>> vectors.analogy("man", "king", "woman")[0][0]
    'queen'
    >>> round(vectors.similarity("king", "queen"), 2)
    0.5
    """

    word_list: WordList
    table: np.ndarray | ComposedTable
    trained: Trained | None = None
    ngrams: NgramVectors | None = None

    @classmethod
    def from_arrays(cls, words: Iterable[str], matrix: ArrayLike) -> "Vectors":
        """Returns the vectors of some words, given as a matrix [words, dim].

        Case counts in queries if any of the words has a capital.
        """
        words, matrix = as_texts(words, "words"), np.asarray(matrix, np.float32)
        if matrix.ndim != 2 or len(matrix) != len(words) or not matrix.size:
            raise JaxnlpError(f"there are {len(words)} words, but the matrix is {matrix.shape}")
        if len(set(words)) < len(words) or not np.isfinite(matrix).all():
            raise JaxnlpError("the words must all differ, and their vectors be finite")
        return cls(WordList.imported(words), np.pad(matrix, [(0, 1), (0, 0)]))

    def __repr__(self) -> str:
        subwords = ", with subwords" if self.ngrams else ""
        return f"<Vectors of {len(self):,} words, {self.dim} dimensions{subwords}>"

    def __len__(self) -> int:
        return len(self.word_list.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.word_list.words)

    def __contains__(self, word: str) -> bool:
        return self.word_list.find(word) is not None

    def __getitem__(self, words: str | Iterable[str]) -> np.ndarray:
        """Returns a word's vector [dim], or several words' [words, dim]."""
        if isinstance(words, str) or not isinstance(words, Iterable):
            return self[[words]][0]
        words = list(words)
        matrix, has_vector = self.lookup(words)
        if not has_vector.all():
            raise self.word_list.unknown(words[has_vector.argmin()])
        return matrix

    def lookup(self, words: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the words' vectors [words, dim], with zeros for none, and which have one."""
        return self._vectors_of(list(map(self.word_list.spelling, words)))

    def _vectors_of(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns what `lookup` does, for words that are normalised already."""
        ids = self.word_list.rows(words)
        matrix, has_vector = np.zeros((len(words), self.dim), np.float32), ids < len(self)
        matrix[has_vector] = self._rows(ids[has_vector])
        if self.ngrams and not has_vector.all():
            unseen = np.flatnonzero(~has_vector)
            matrix[unseen] = self.ngrams.means([words[i] for i in unseen.tolist()])
            has_vector[unseen] = matrix[unseen].any(1)
        return matrix, has_vector

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        return self.table.rows(ids) if isinstance(self.table, ComposedTable) else self.matrix[ids]

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The words in the order of the rows: after training, the commonest first."""
        return tuple(self.word_list.words)

    @property
    def phrases(self) -> tuple[str, ...]:
        """The pairs of words that are joined into one, such as "new york"."""
        return tuple(self.word_list.phrases.names)

    @cached_property
    def _whole_table(self) -> np.ndarray:
        return self.table.whole() if isinstance(self.table, ComposedTable) else self.table

    @cached_property
    def params(self) -> "Embedding":
        """The table for `jaxnlp.models.embedding`. Its last row is the unknown word's."""
        from jaxnlp.models.embedding import Embedding

        return Embedding(self._whole_table)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The words' vectors, [words, dim], read-only."""
        matrix = np.asarray(self._whole_table, np.float32)[:-1]
        matrix.flags.writeable = False
        return matrix

    @property
    def dim(self) -> int:
        """The size of a vector."""
        return int(self.table.shape[1])

    def replace(self, *, params: "Embedding") -> "Vectors":
        """Returns the same words with another table, of the same shape."""
        from jaxnlp.trees import require_same_shapes

        require_same_shapes(params, self.params, "params")
        return dataclasses.replace(self, table=params.vectors)

    def split(self, texts: Iterable[str] | str) -> list[list[str]]:
        """Returns each text's words as training would see them, with phrases joined."""
        return self.word_list.split(as_texts(texts)).as_lists()

    def featurize(self, texts: Iterable[str] | str) -> np.ndarray:
        """Returns the texts' word ids, [texts, longest], padded with the unknown word's id.

        They are the input of `models.embedding.apply` and `models.embedding.mean`.
        """
        words, places, offsets = self.word_list.split_into_known(as_texts(texts))
        lengths = np.diff(offsets)
        padded = np.full((len(lengths), lengths.max(initial=0)), len(self), np.int32)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = self.word_list.rows(words)[places]
        return padded

    def text_vectors(self, texts: Iterable[str] | str) -> np.ndarray:
        """Returns the mean of each text's word vectors, [texts, dim], or zeros if it has none."""

        def run(chunk: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
            words, places, offsets = self.word_list.split_into_known(chunk)
            matrix, has_vector = self._vectors_of(words)
            known = np.flatnonzero(has_vector[places])
            starts = known.searchsorted(offsets)
            counts = Rows(np.ones(len(known), "f4"), places[known], starts).as_matrix(len(words))
            sums, sizes = counts @ matrix, np.diff(starts)
            return sums / sizes.clip(1).astype("f4")[:, None], sizes

        means, known = map(
            np.concatenate, zip(*in_threads(run, split_into_chunks(as_texts(texts))), strict=True)
        )
        if not known.all():
            notify(
                f"{np.sum(known == 0):,} of {len(known):,} texts have no known word, so are zero"
            )
        return means

    def similarity(self, first: str, second: str) -> float:
        """Returns the cosine of two words' vectors, or 0 if either is all zeros."""
        return float(np.dot(*search.unit_rows(self[first, second])).clip(-1, 1))

    def neighbors(self, query: Any, k: int = 10) -> Any:
        """Returns the k nearest words with their cosines, the query's own word left out.

        Args:
            query: A word or a vector. Several words, or a matrix, give a list of results.
            k: How many at most.
        """
        if isinstance(query, str):
            return self.neighbors([query], k)[0]
        query = query if hasattr(query, "shape") else list(query)
        if not len(query) or isinstance(next(iter(query)), str):
            return self._nearest(self[query], [[word] for word in query], k)
        vectors = np.asarray(query, np.float32)
        if vectors.ndim > 2 or vectors.shape[-1] != self.dim or not np.isfinite(vectors).all():
            raise JaxnlpError(
                f"a query vector must be {self.dim} finite numbers; got {vectors.shape}"
            )
        found = self._nearest(np.atleast_2d(vectors), [[]] * (vectors.size // self.dim), k)
        return found[0] if vectors.ndim == 1 else found

    def analogy(self, a: str, b: str, c: str, k: int = 10) -> Neighbors:
        """Returns the k best answers to "a is to b as c is to what?", with their cosines.

        The best comes first, and the three words themselves are left out.
        """
        query = np.array([[-1, 1, 1]], np.float32) @ search.unit_rows(self[a, b, c])
        return self._nearest(query, [[a, b, c]], k)[0]

    def odd_one_out(self, words: Iterable[str]) -> str:
        """Returns the word that lies farthest from the mean of three words or more."""
        words = as_texts(words, "words")
        if len(words) < 3:
            raise JaxnlpError(f"an odd one out needs three words or more; got {some_of(words)}")
        units = search.unit_rows(self[words])
        return words[int((units @ units.mean(0)).argmin())]

    @cached_property
    def _scales(self) -> np.ndarray:
        return search.inverse_lengths(self.matrix)

    def _nearest(self, queries: np.ndarray, left_out: list[list[str]], k: int) -> list[Neighbors]:
        require_count("k", k)
        if not queries.any(1).all():
            notify(
                "a query's vector is all zeros, so every cosine is 0 and the order means nothing"
            )
        rows = [[self.word_list.find(word) for word in words] for words in left_out]
        known_rows = [[row for row in each if row is not None] for each in rows]
        found = search.nearest(self.matrix, self._scales, queries, known_rows, k)
        return [[(self.word_list.words[row], cosine) for row, cosine in each] for each in found]

    def evaluate(
        self, path: PathLike, *, limit: int = 300_000, unseen: bool = True
    ) -> AnalogyScores | PairScores:
        """Returns the scores on a file of analogies, or of word pairs with ratings.

        Args:
            path: Its lines hold the four words of an analogy, or two words and a rating.
            limit: Only so many of the first words count as known.
            unseen: Whether a model with subwords is also asked about other words.
        """
        require_count("limit", limit)
        matrix = self.matrix if limit >= len(self) else self._rows(np.arange(limit))
        lookup = self.lookup if unseen and self.ngrams else None
        return evaluation.evaluate(path, self.word_list.words[:limit], matrix, lookup)

    def plot(
        self,
        words: Iterable[str] | Mapping[str, Iterable[str]] | None = None,
        path: PathLike | None = None,
        *,
        around: int = 0,
        projection: maps.Projection | None = None,
    ) -> Any:
        """Draws a map of some words, on which no labels overlap, and returns the matplotlib figure.

        Args:
            words: By default the first 100. A dict of groups' names to their words gives each
                group a colour.
            path: A .png or .svg file to write it to.
            around: How many neighbours of each word to draw too, in its colour and less bold.
            projection: "pca" keeps directions, and "tsne" keeps neighbours together. By default
                PCA for up to 20 words.
        """
        words = self.word_list.words[:100] if words is None else words
        return maps.draw(self, words, path, around, projection)

    def save(self, folder: PathLike) -> None:
        """Saves a model folder for `embed.load`, whole or not at all."""
        table = np.asarray(self._whole_table, np.float32)
        storage.save(folder, self.word_list, table, self.trained, self.ngrams)

    def export(
        self, path: PathLike, *, format: VectorFormat | None = None, space: str | None = None
    ) -> None:
        """Writes a file for other programs, compressed if its name ends in .gz.

        Args:
            path: Where.
            format: "binary" or "text" (word2vec's, and fastText's .vec), or "glove". By default
                binary for a name ending in .bin, and text for any other.
            space: Replaces white space within words, which these formats cannot hold.
        """
        write_vectors(path, self.word_list.words, self.matrix, format, space)
        if self.ngrams:
            notify(
                f"{path} cannot hold subwords, so only its {len(self):,} words have vectors there; "
                "a saved folder keeps them"
            )
