"""Encodes a table's texts, and finds its near-duplicates, a block of rows at a time."""

import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from jaxnlp.encoders.sentences import AUTO, DEFAULT_MODEL, SentenceEncoder, as_encoder
from jaxnlp.errors import FileError, JaxnlpError
from jaxnlp.files.stored.model_folder import model_files
from jaxnlp.files.streams import PathLike, format_suffix
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.unlabelled import blocks_of_texts, open_texts
from jaxnlp.files.writing import require_separate, write_bytes

_COMPARED_AT_ONCE = 1024  # earlier texts, against a block of new ones


def encode_table(
    data: PathLike,
    out: PathLike,
    *,
    encoder: PathLike | SentenceEncoder = DEFAULT_MODEL,
    prompt: str | None = None,
    options: TableOptions | None = None,
    **loading: Any,
) -> tuple[int, int]:
    """Writes a vector for each row of a table to a NumPy file, and returns the array's shape.

    Args:
        data: A table, a file with a text on each line, a folder of files, or `-`.
        out: The .npy file. It appears whole or not at all.
        encoder: A name or folder as for `load`, a loaded encoder, or "auto" to go by language.
        prompt: As for `encode`.
        options: How to find the texts.
        loading: Options for `load`, such as `revision`.
    """
    if format_suffix(out) != ".npy":
        raise FileError(f"the vectors are written in NumPy's format, so {out} must end in .npy")
    name = encoder.checkpoint.name if isinstance(encoder, SentenceEncoder) else encoder
    require_separate([out], [data, *model_files(name)])
    with write_bytes(out) as stream, open_texts(data, options) as (table, column):
        total, sample = _count_and_sample(texts for _, texts in blocks_of_texts(table, column))
        loaded, done = as_encoder(encoder, sample, **loading), 0
        header = {
            "descr": np.dtype("f4").str,
            "fortran_order": False,
            "shape": (total, loaded.width),
        }
        np.lib.format.write_array_header_1_0(stream, header)
        blocks = (texts for _, texts in blocks_of_texts(table, column))
        for vectors in loaded.encode_blocks(blocks, prompt=prompt, total=total):
            stream.write(vectors.tobytes())
            done += len(vectors)
        if done != total:
            raise FileError(f"{table.name} changed while it was being read")
    return total, loaded.width


def _count_and_sample(blocks: Iterable[list[str]]) -> tuple[int, list[str]]:
    """Returns the number of texts, and a little of each block to tell their language by."""
    total, sample = 0, []
    for texts in blocks:
        total += len(texts)
        sample += [text[:1000] for text in texts[:: len(texts) // 50 + 1]]
    return total, sample


@dataclass(frozen=True)
class Duplicate:
    """A text that is much like an earlier one.

    Attributes:
        row: Its line, row or record in the table, or its file in a folder.
        text: The text.
        earlier_row: Where the most similar earlier text is.
        earlier_text: That text.
        cosine: Of their vectors, to four places.
    """

    row: int | str
    text: str
    earlier_row: int | str
    earlier_text: str
    cosine: float


def find_duplicates(
    data: PathLike | list[str],
    *,
    threshold: float = 0.9,
    encoder: PathLike | SentenceEncoder = AUTO,
    options: TableOptions | None = None,
    **loading: Any,
) -> Iterator[Duplicate]:
    """Yields each text whose cosine with an earlier one reaches the threshold, in order.

    Dropping those rows keeps the first of every group. Blank texts are left out. Earlier texts and
    vectors wait in temporary files. Every pair is compared, so that time grows as the rows squared.

    Args:
        data: As for `encode_table`, or a list of texts, whose rows then count from 1.
        threshold: The lowest cosine that counts, above 0 and at most 1.
        encoder: A name or folder as for `load`, a loaded encoder, or "auto" to go by language.
        options: How to find the texts.
        loading: Options for `load`, such as `revision`.
    """
    if not 0 < threshold <= 1:
        raise JaxnlpError(f"threshold must be above 0 and at most 1; got {threshold}")
    source = tuple(data) if isinstance(data, list) else data
    with (
        open_texts(source, options) as (table, column),
        TemporaryFile() as vector_file,
        TemporaryFile() as text_file,
    ):

        def blocks() -> Iterator[list[tuple[int | str, str]]]:
            for rows, texts in blocks_of_texts(table, column):
                yield [(row.number, t) for row, t in zip(rows, texts, strict=True) if t.strip()]

        total, sample = _count_and_sample([text for _, text in block] for block in blocks())
        loaded, seen = as_encoder(encoder, sample, **loading), _Spool(text_file)
        texts = ([text for _, text in seen.add(block)] for block in blocks())
        for vectors in loaded.encode_blocks(texts, total=total):
            first = len(seen) - len(vectors)
            nearest, cosines = _nearest_earlier(vectors, first, vector_file)
            for i in np.flatnonzero(cosines >= threshold).tolist():
                yield Duplicate(*seen[first + i], *seen[nearest[i]], cosine=float(cosines[i]))


class _Spool:
    """A list of rows' numbers and texts that is kept in a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts = file, array("q")

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> tuple[int | str, str]:
        self._file.seek(self._starts[index])
        row, text = json.loads(self._file.readline())
        return row, text

    def add(self, items: list[tuple[int | str, str]]) -> list[tuple[int | str, str]]:
        """Appends the items, and returns them."""
        end = self._file.seek(0, 2)
        for item in items:
            self._starts.append(end)
            end += self._file.write(f"{json.dumps(item)}\n".encode())
        return items


def _nearest_earlier(
    vectors: np.ndarray, first: int, file: IO[bytes]
) -> tuple[np.ndarray, np.ndarray]:
    """Adds vectors to a file that holds `first` already. Returns each one's nearest earlier vector.

    The results are its number, and the cosine; the very first vector gets a cosine of -1.
    """
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    file.seek(0, 2)
    file.write(units.tobytes())
    file.seek(0)
    count, width = units.shape
    nearest, best = np.zeros(count, int), np.full(count, -1, np.float32)
    for start in range(0, first + count, _COMPARED_AT_ONCE):
        others = np.frombuffer(file.read(4 * width * _COMPARED_AT_ONCE), "f4").reshape(-1, width)
        cosines = units @ others.T
        if start + len(others) > first:
            cosines[start + np.arange(len(others)) >= first + np.arange(count)[:, None]] = -1
        places = cosines.argmax(1)
        found = cosines[np.arange(count), places]
        nearest, best = np.where(found > best, start + places, nearest), np.maximum(found, best)
    return nearest, best.astype(float).round(4)
