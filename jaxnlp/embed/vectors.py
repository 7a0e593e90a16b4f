"""A set of word vectors. Queries run in NumPy, straight from the mapped file if there is one."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from jaxnlp.embed import evaluation, search, storage
from jaxnlp.embed.evaluation import AnalogyScores, PairScores
from jaxnlp.embed.storage import Trained
from jaxnlp.embed.word_list import WordList
from jaxnlp.errors import JaxnlpError, notify, require_count, some_of
from jaxnlp.files.streams import PathLike
from jaxnlp.files.vectors import evaluation_sets
from jaxnlp.files.vectors.reading import read_vectors
from jaxnlp.files.vectors.writing import VectorFormat, write_vectors
from jaxnlp.files.writing import write_bytes
from jaxnlp.models.embedding import Embedding
from jaxnlp.text.inputs import as_texts, split_into_chunks
from jaxnlp.text.words import WordSplitter
from jaxnlp.threads import in_threads
from jaxnlp.trees import require_same_shapes

Neighbors: TypeAlias = list[tuple[str, float]]


@dataclass(frozen=True, eq=False, repr=False)
class Vectors:
    """Words and their vectors.

    `vectors["word"]` is a word's vector. A word is looked up as written, then with its case and
    Unicode form as training normalised them. If it is still unknown, that is an error.

    Attributes:
        word_list: The words, and how text is split into them.
        params: The table, for `jaxnlp.models.embedding`. Its last row is the unknown word's.
        trained: The settings, history and word counts of training; None if they were imported.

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
    params: Embedding
    trained: Trained | None = None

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
        return _imported(words, np.pad(matrix, [(0, 1), (0, 0)]))

    def __repr__(self) -> str:
        return f"<Vectors of {len(self):,} words, {self.dim} dimensions>"

    def __len__(self) -> int:
        return len(self.word_list.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.word_list.words)

    def __contains__(self, word: str) -> bool:
        return self.word_list.find(word) is not None

    def __getitem__(self, words: str | Iterable[str]) -> np.ndarray:
        """Returns a word's vector [dim], or several words' [words, dim]."""
        if isinstance(words, str) or not isinstance(words, Iterable):
            return self.matrix[self.word_list.require(words)].copy()
        return self.matrix[list(map(self.word_list.require, words))]

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The words in the order of the rows: after training, the commonest first."""
        return tuple(self.word_list.words)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The words' vectors, [words, dim], read-only."""
        matrix = np.asarray(self.params.vectors, np.float32)[:-1]
        matrix.flags.writeable = False
        return matrix

    @property
    def dim(self) -> int:
        """The size of a vector."""
        return int(self.params.vectors.shape[1])

    def replace(self, *, params: Embedding) -> "Vectors":
        """Returns the same words with another table, of the same shape."""
        require_same_shapes(params, self.params, "params")
        return dataclasses.replace(self, params=params)

    def featurize(self, texts: Iterable[str] | str) -> np.ndarray:
        """Returns the texts' word ids, [texts, longest], padded with the unknown word's id.

        They are the input of `models.embedding.apply` and `models.embedding.mean`.
        """
        ids, offsets = self.word_list.encode(as_texts(texts))
        lengths = np.diff(offsets)
        padded = np.full((len(lengths), lengths.max(initial=0)), len(self), np.int32)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = ids
        return padded

    def text_vectors(self, texts: Iterable[str] | str) -> np.ndarray:
        """Returns the mean of each text's known words, [texts, dim], or zeros if it has none."""

        def run(chunk: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
            ids, offsets = self.word_list.encode(chunk)
            known = np.flatnonzero(ids < len(self))
            starts = known.searchsorted(offsets)
            counts = csr_array(
                (np.ones(len(known), "f4"), ids[known], starts), (len(chunk), len(self))
            )
            sizes = np.diff(starts)
            return counts @ self.matrix / sizes.clip(1).astype("f4")[:, None], sizes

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
            ids = list(map(self.word_list.require, query))
            return self._nearest(self.matrix[ids], [[i] for i in ids], k)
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
        ids = list(map(self.word_list.require, (a, b, c)))
        return self._nearest(
            np.array([[-1, 1, 1]], np.float32) @ search.unit_rows(self.matrix[ids]), [ids], k
        )[0]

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

    def _nearest(self, queries: np.ndarray, left_out: list[list[int]], k: int) -> list[Neighbors]:
        require_count("k", k)
        if not queries.any(1).all():
            notify(
                "a query's vector is all zeros, so every cosine is 0 and the order means nothing"
            )
        found = search.nearest(self.matrix, self._scales, queries, left_out, k)
        return [[(self.word_list.words[row], cosine) for row, cosine in each] for each in found]

    def evaluate(self, path: PathLike, *, limit: int = 300_000) -> AnalogyScores | PairScores:
        """Returns the scores on a file of analogies, or of word pairs with ratings.

        Args:
            path: Its lines hold the four words of an analogy, or two words and a rating.
            limit: Only so many of the first words count as known.
        """
        require_count("limit", limit)
        analogies, pairs = evaluation_sets.read_word_test(path)
        vocabulary = self.word_list.words[:limit], self.matrix[:limit]
        scores = (
            evaluation.score_analogies(*vocabulary, analogies)
            if analogies
            else evaluation.score_pairs(*vocabulary, pairs)
        )
        if not scores.covered:
            first = analogies[0].words if analogies else pairs[0][:2]
            notify(f"{path}: every item has an unknown word; the first is read as {some_of(first)}")
        return scores

    def plot(
        self, words: Iterable[str] | None = None, path: PathLike | None = None, *, around: int = 0
    ) -> Any:
        """Draws a labelled map of some words, and returns it as a matplotlib figure.

        Args:
            words: By default the first 100.
            path: A .png or .svg file to write it to.
            around: How many neighbours of each given word to draw too.
        """
        from jaxnlp.plots.word_map import render, word_map

        require_count("around", around, minimum=0)
        if words is None:
            words = self.word_list.words[:100]
        else:
            words = as_texts(words, "words")
            near = self.neighbors(words, around) if around else []
            words = [*words, *(word for each in near for word, _ in each)]
        words = list(dict.fromkeys(words))
        figure = word_map(words, search.unit_rows(self[words]))
        if path is not None:
            image = render(figure, Path(path).suffix)
            with write_bytes(path) as file:
                file.write(image)
        return figure

    def save(self, folder: PathLike) -> None:
        """Saves a model folder for `embed.load`, whole or not at all."""
        storage.save(folder, self.word_list, np.asarray(self.params.vectors, "f4"), self.trained)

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


def _imported(words: list[str], table: np.ndarray) -> Vectors:
    """Returns vectors from elsewhere, which ignore letter case if no word has a capital."""
    joined = "".join(word for word in words if not word.startswith("<"))  # such as <UNK>
    return Vectors(
        WordList(words, WordSplitter(lowercase=joined == joined.lower())), Embedding(table)
    )


def load(
    path: PathLike, *, limit: int | None = None, encoding: str = "utf-8", lenient: bool = False
) -> Vectors:
    """Opens saved vectors, or reads another program's, and returns them.

    Args:
        path: A saved folder, which is mapped into memory, or a word2vec, GloVe or fastText .vec
            file, compressed or not. A file's format is detected.
        limit: Read only so many words of a file.
        encoding: Of a file's words.
        lenient: Keep a word that is not in that encoding, with U+FFFD for its bad bytes, and skip
            entries whose word is blank.

    >>> _ = Path("pets.vec").write_text("2 3\\ncat 1 0 0\\ndog 1 1 0\\n")
    >>> load("pets.vec")
    <Vectors of 2 words, 3 dimensions>
    """
    if not Path(path).is_dir():
        return _imported(*read_vectors(path, limit, encoding, lenient))
    if limit is not None:
        raise JaxnlpError("limit applies to files; a saved folder is mapped, and costs little")
    word_list, table, trained = storage.load(path)
    return Vectors(word_list, Embedding(table), trained)
