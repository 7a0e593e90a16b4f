"""Documents as passages, ranked for a question by their words and perhaps by their meaning."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from jaxnlp.errors import FileError, JaxnlpError, notify, require_count, some_of
from jaxnlp.files.documents.document import Document
from jaxnlp.files.documents.folders import Sources, read_documents
from jaxnlp.files.stored.model_folder import model_files
from jaxnlp.files.streams import PathLike
from jaxnlp.qa.passages import Passage, Passages
from jaxnlp.qa.retrieval import storage
from jaxnlp.qa.retrieval.vectors import VectorIndex, give_same_vectors, reading_whole_passages
from jaxnlp.qa.retrieval.words import WordIndex
from jaxnlp.text.inputs import as_list, as_texts
from jaxnlp.text.language import language_of
from jaxnlp.text.stems import language_code

if TYPE_CHECKING:  # searching by words needs no JAX, which is slow to import
    from jaxnlp.encoders.sentences import SentenceEncoder

Documents: TypeAlias = str | os.PathLike[str] | Mapping[str, str] | Iterable[str] | Iterable[Path]
Progress: TypeAlias = Callable[[str, int, int], object]

READ_WHOLE_BELOW = 12_000  # characters, about as many as the passages that would be chosen
ONE_READ_WHOLE_BELOW = 100_000  # for a single document: some thirty pages
WORDS_WEIGHT = 0.5  # against 1 for the vectors

_LANGUAGE_SAMPLE = 50  # passages


class Collection:
    """Documents to search and to put questions to. Build it once to ask many.

    Args:
        documents: A file or a folder of PDF, Word, HTML, Markdown and text files, a list of such
            `Path`s, a dict of names and texts, or a list of texts.
        encoding: Of the text files; detected by default.
        encoder: To find passages by meaning as well as by words: "auto" for the default of their
            language, or a sentence encoder, by name or loaded. Without one nothing is downloaded.
        language: An ISO 639 code, which chooses the stemmer and the reader; detected by default.
        reuse: An earlier collection. Its unchanged files are not read or encoded again.
        progress: Is called with the name of a step, the number of items done, and of all.

    Attributes:
        passages: All the passages, in order.
        sources: The files that were read, and in `sources.skipped` those that could not be.
        inputs: The files and folders that it was read from, which no output may overlap.
        is_language_given: False if `language` is detected.

    >>> notes = Collection({"shop": "The shop opens at nine.", "owls": "Owls hunt at night."})
    >>> notes.rank("When does an owl go hunting?", 1)[0].source
    'owls'
    """

    passages: Passages
    sources: Sources

    def __init__(
        self,
        documents: Documents,
        encoding: str | None = None,
        *,
        encoder: "PathLike | SentenceEncoder | None" = None,
        language: str | None = None,
        reuse: "Collection | None" = None,
        progress: Progress = lambda step, done, total: None,
    ) -> None:
        self.is_language_given = language is not None
        if language is not None:
            self.language = language_code(language)
        if paths := paths_in(documents := as_listed(documents)):
            if indexes := list(filter(storage.is_index, paths)):
                raise JaxnlpError(f"{indexes[0]} is an index, where documents are expected")
            earlier, known = (reuse.sources, reuse.documents) if reuse else (None, ())
            reading = partial(progress, "Reading")
            found, self.sources = read_documents(paths, encoding, earlier, known, reading)
        else:
            found, self.sources = _as_documents(documents), Sources()
        self.passages = Passages.of(found)
        self.inputs: list[PathLike] = list(self.sources.roots.values())
        self._vectors = None
        if encoder is not None and self.passages:
            self._vectors = self._encode(encoder, reuse, partial(progress, "Encoding"))

    def __repr__(self) -> str:
        return f"<Collection of {len(self.documents):,} documents, {len(self.passages):,} passages>"

    @property
    def documents(self) -> Sequence[Document]:
        """The documents, in order."""
        return self.passages.documents

    @property
    def encoder(self) -> "SentenceEncoder | None":
        """The sentence encoder, if passages are found by meaning too."""
        return self._vectors.encoder if self._vectors else None

    @cached_property
    def language(self) -> str:
        """The ISO 639 code of the language that most of the text is in."""
        return language_of(self._sample())

    @property
    def is_small(self) -> bool:
        """Whether there is so little text that a reader reads all of it."""
        _, starts, ends = self.passages.spans.T
        limit = ONE_READ_WHOLE_BELOW if len(self.documents) == 1 else READ_WHOLE_BELOW
        return int((ends - starts).sum()) < limit

    def rank(self, question: str, count: int) -> list[Passage]:
        """Returns the `count` passages that suit the question best, the best first."""
        return next(self.rank_many([question], count))

    def rank_many(self, questions: Iterable[str], count: int) -> Iterator[list[Passage]]:
        """Yields what `rank` returns for each question. They are encoded together."""
        asked = as_texts(questions, "questions")
        for question, scores in zip(asked, self._scores(asked), strict=True):
            best = _best_first(scores, count)
            if len(best) and not self._vectors and not scores[best[0]]:
                notify(
                    f"{question!r:.60} shares no telling word with any passage; the choice is blind"
                )
            yield self.passages[best]

    def matches(self, query: str, count: int) -> list[tuple[Passage, float]]:
        """Returns the passages of `rank` with their scores.

        Without an encoder, those that share no word with the query are left out.
        """
        (scores,) = self._scores(as_texts([query], "query"))
        best = _best_first(scores, count)
        if not self._vectors:
            best = best[scores[best] > 0]
        return list(zip(self.passages[best], scores[best].tolist(), strict=True))

    def save(self, folder: PathLike) -> None:
        """Saves the collection as an index, texts and encoder included, whole or not at all."""
        if not self.passages:
            raise JaxnlpError("the documents hold no text, so there is nothing to index")
        parts = self.passages, self.sources, self.language, self.is_language_given
        storage.save(folder, storage.Contents(*parts, self._words, self._vectors))

    @classmethod
    def load(cls, folder: PathLike, *, check: bool = True) -> "Collection":
        """Opens a saved index. With `check`, a `JaxnlpWarning` names the files that changed."""
        collection, stored = cls.__new__(cls), storage.load(folder)
        collection.passages, collection.sources = stored.passages, stored.sources
        collection.language, collection._vectors = stored.language, stored.vectors
        collection.is_language_given = stored.is_language_given
        collection.inputs = [*stored.sources.roots.values(), *model_files(folder)]
        if stored.words:
            collection._words = stored.words
        if check and (changed := collection.sources.changed()):
            notify(
                f"the index {folder} is stale, and answers from the old text until `qa index` is "
                f"run again; changed, added or gone: {some_of(changed)}"
            )
        return collection

    @cached_property
    def _words(self) -> WordIndex:
        texts, document_of = self.passages.titled_texts(), self.passages.spans[:, 0]
        return WordIndex.build(texts, document_of, self.language)

    def _sample(self) -> list[str]:
        return list(map(str, self.passages[:: len(self.passages) // _LANGUAGE_SAMPLE + 1]))

    def _encode(
        self,
        encoder: "PathLike | SentenceEncoder",
        reuse: "Collection | None",
        progress: Callable[[int, int], object],
    ) -> VectorIndex:
        from jaxnlp.encoders.sentences import SentenceEncoder, as_encoder

        if not isinstance(encoder, SentenceEncoder):
            encoder = reading_whole_passages(as_encoder(encoder, self._sample()))
        known = {}
        if reuse and reuse._vectors and give_same_vectors(encoder, reuse._vectors.encoder):
            known = dict(zip(reuse.passages.titled_texts(), reuse._vectors.vectors, strict=True))
        return VectorIndex.build(self.passages.titled_texts(), encoder, known, progress)

    def _scores(self, questions: list[str]) -> Iterable[np.ndarray]:
        """Returns each question's scores of the passages, [passages]."""
        if not self.passages:
            return [np.zeros(0)] * len(questions)
        by_words = map(self._words.scores, questions)
        if not self._vectors:
            return by_words
        return map(_combine, by_words, self._vectors.scores(questions))


def _combine(by_words: np.ndarray, by_meaning: np.ndarray) -> np.ndarray:
    """Adds the two kinds of score, each in standard deviations above its mean."""
    return _z_scores(by_meaning) + WORDS_WEIGHT * _z_scores(by_words)


def _z_scores(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() or 1)


def _best_first(scores: np.ndarray, count: int) -> np.ndarray:
    """Returns the places of the highest scores; of equal ones, the earlier first."""
    require_count("count", count)
    lowest = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    (places,) = (scores >= lowest).nonzero()
    return places[(-scores[places]).argsort(kind="stable")[:count]]


def as_listed(documents: Documents) -> Mapping[str, str] | list[str] | list[Path]:
    """Returns documents as a dict or a list. A bare string is the name of a file or folder."""
    # Unlike `Path.exists`, this takes a string that is too long for a name.
    if isinstance(documents, str) and documents != "-" and not os.path.exists(documents):  # noqa: PTH110
        raise FileError(f"{documents!r:.80} does not exist; to search a text, put it in a list")
    if isinstance(documents, str | os.PathLike):
        return [Path(documents)]
    return documents if isinstance(documents, Mapping) else as_list(documents, "documents")


def paths_in(documents: Documents) -> list[Path]:
    """Returns the files and folders that `documents` names; none if it holds texts."""
    listed = as_listed(documents)
    are_paths = isinstance(listed, list) and all(isinstance(each, os.PathLike) for each in listed)
    return list(map(Path, listed)) if are_paths else []


def _as_documents(texts: Mapping[str, str] | Sequence[Any]) -> list[Document]:
    named = texts if isinstance(texts, Mapping) else dict(enumerate(texts))
    if not named:
        raise JaxnlpError("there are no documents")
    return list(map(Document, as_texts(list(named.values()), "documents"), map(str, named)))
