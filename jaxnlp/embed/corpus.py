"""A corpus read once, and kept on disk as word numbers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from threading import Lock
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from jaxnlp.errors import JaxnlpError, notify, option
from jaxnlp.files.documents.corpus import PIECE, read_pieces
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.text.inputs import require_sequence
from jaxnlp.text.unicode import looks_segmented
from jaxnlp.text.word_numbers import LINE_END, WordNumbers
from jaxnlp.text.words import SplitLines, WordSplitter
from jaxnlp.threads import THREADS, in_threads

Corpus: TypeAlias = PathLike | Iterable[str] | Iterable[Sequence[str]]
Piece: TypeAlias = str | list[list[str]]  # running text, or whole sentences as lists of words

CHUNK = 1 << 18  # words
_CHARACTERS_IN_WORD = 6  # roughly


@dataclass(frozen=True)
class EncodedCorpus:
    """A corpus as a number for each word.

    Attributes:
        file: The numbers, as int32.
        words: Each number's word. The first stands for `LINE_END`.
        counts: How often each number occurs.
    """

    file: BinaryIO
    words: list[str]
    counts: np.ndarray
    _reading: Lock = field(default_factory=Lock, init=False, repr=False)

    def read(self, starts: np.ndarray, length: int) -> np.ndarray:
        """Returns stretches of the corpus joined, each closed and padded with `LINE_END`."""
        stretches = np.full((len(starts), length + 1), LINE_END, np.int32)
        with self._reading:
            for stretch, start in zip(stretches[:, :-1], starts.tolist(), strict=True):
                self.file.seek(4 * start)
                self.file.readinto(stretch)  # type: ignore[attr-defined]
        return stretches.ravel()

    def chunks(self, overlap: int = 0) -> Iterator[np.ndarray]:
        """Yields all the numbers in order, `CHUNK` at a time, with `overlap` of the next ones."""
        size = int(self.counts.sum())
        for start in range(0, size, CHUNK):
            yield self.read(np.array([start]), min(CHUNK + overlap, size - start))[:-1]


def encode(
    corpus: Corpus, splitter: WordSplitter, options: TableOptions, file: BinaryIO
) -> EncodedCorpus:
    """Splits a corpus into words, writes their numbers to a file, and returns the result.

    Memory grows with the number of different words, not with the corpus.
    """
    pieces: Iterator[Piece]
    if isinstance(corpus, str | os.PathLike):
        pieces = read_pieces(corpus, options)
    elif replace(options, encoding=None) != TableOptions():
        raise JaxnlpError("options for reading a table need a file as the corpus")
    else:
        pieces = _pieces_of(corpus)
    numbers, counts = WordNumbers(splitter), np.zeros(0, np.int64)

    def to_numbers(piece: Piece) -> np.ndarray:
        if isinstance(piece, str):
            return numbers.of_text(piece)
        words, places, offsets = SplitLines.of(piece)
        ids = numbers.of_words(list(map(splitter.normalize, words)))
        return np.insert(ids[places], offsets[1:], LINE_END)

    while some := list(islice(pieces, 4 * THREADS)):
        if len(numbers) == 1 and isinstance(some[0], str) and not splitter.tokenized:
            _notify_if_segmented(some[0])
        for ids in in_threads(to_numbers, some):
            if len(counts) < len(numbers):
                counts = np.pad(counts, (0, 2 * len(numbers) - len(counts)))
            np.add.at(counts, ids, 1)
            file.write(ids.data)
    return EncodedCorpus(file, numbers.words, counts[: len(numbers)])


def _notify_if_segmented(text: str) -> None:
    if looks_segmented(text[:10_000]):
        notify(
            "this text seems to be split into words already, but each of its characters is being "
            f"taken as a word; keep its words with {option('tokenized', True)}"
        )


def _pieces_of(sentences: Iterable[Any]) -> Iterator[Piece]:
    """Yields sentences in pieces of bounded size. One pass is enough, so an iterator will do."""
    require_sequence(sentences, "the corpus", dimensions=(1, 2))
    lines: list[Any] = []
    size, is_text = 0, None
    for number, sentence in enumerate(sentences):
        if isinstance(sentence, bytes) or not isinstance(sentence, Iterable):
            raise JaxnlpError(
                f"sentence {number} is {sentence!r:.40}, not a string or a list of words"
            )
        was_text, is_text = is_text, isinstance(sentence, str)
        if was_text not in (None, is_text):
            raise JaxnlpError(f"sentence {number}: give all as strings, or all as lists of words")
        lines.append(f"{sentence}\n" if is_text else _checked_words(sentence))
        size += len(lines[-1]) if is_text else _CHARACTERS_IN_WORD * len(lines[-1]) + 1
        if size >= PIECE:
            yield "".join(lines) if is_text else lines
            lines, size = [], 0
    if lines:
        yield "".join(lines) if is_text else lines


def _checked_words(sentence: Iterable[Any]) -> list[str]:
    words = list(sentence)
    for word in words:
        if not (isinstance(word, str) and word):
            raise JaxnlpError(f"each word of a sentence must be a string, and not empty: {word!r}")
    return words
