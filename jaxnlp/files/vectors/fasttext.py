"""Reading fastText's .bin models, whose tables are mapped into memory and never copied.

In order, the file holds a header, the dictionary, the input table and the output table. The input
table has a row for each word, and then one for each bucket of n-grams. Numbers are little-endian.
"""

import mmap
import shutil
import struct
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from jaxnlp.errors import FileError, notify
from jaxnlp.files.streams import InputFile
from jaxnlp.files.vectors.reading import LARGEST_DIM, LONGEST_WORD, decode_words

MAGIC = struct.pack("<i", 793712314)
VERSIONS = 11, 12

# After the magic number: the version; the dimension; the kind of model, the number of buckets and
# the n-grams' sizes; and the dictionary's numbers of entries, words, labels and pruned buckets.
_HEADER = struct.Struct("<4x i i24x iiii12x iii8xq")
_AFTER_ENTRY = 1 + 8 + 1  # bytes: a zero that ends the word, its count, and its kind
_TABLE_HEADER = struct.Struct("<?qq")  # whether it is quantised, its rows and its columns
_SUPERVISED = 3


class FastTextModel(NamedTuple):
    """The parts of a model that its word vectors are made of.

    Attributes:
        words: The words, the commonest first.
        own_rows: Each word's own row, [words, dim].
        bucket_rows: The rows of the n-grams, [buckets, dim].
        shortest: The fewest characters of an n-gram.
        longest: The most; 0 if the model has none.
    """

    words: list[str]
    own_rows: np.ndarray
    bucket_rows: np.ndarray
    shortest: int
    longest: int


def is_fasttext_model(source: InputFile) -> bool:
    """Returns whether a file begins as fastText's models do."""
    return source.head(len(MAGIC)) == MAGIC


def read_fasttext_model(
    source: InputFile, limit: int | None, encoding: str, lenient: bool
) -> FastTextModel:
    """Returns a model's words and tables. The other arguments are those of `embed.load`."""
    data, name = _map(source), source.name

    def error_at(entry: int, problem: str) -> FileError:
        return FileError(f"{name}, entry {entry}: {problem}")

    header = _unpack(_HEADER, data, 0, name)
    version, dim, kind, buckets, shortest, longest, entries, count, labels, pruned = header
    if version not in VERSIONS:
        raise FileError(f"{name} has version {version} of fastText's format; 11 and 12 are read")
    if not (0 < dim <= LARGEST_DIM and count > 0 and min(buckets, labels) >= 0):
        raise FileError(f"{name} is damaged: it has {count:,} words of {dim:,} dimensions")

    raw_words, at = [], _HEADER.size
    for number in range(1, entries + 1):
        end = data.find(b"\0", at, at + LONGEST_WORD)
        if end < 0:
            raise error_at(number, "the file is cut short or damaged")
        raw_words.append(data[at:end])
        at = end + _AFTER_ENTRY
    at += 8 * max(pruned, 0)

    # The output table's own flag counts only if this one is set.
    if _unpack(_TABLE_HEADER, data, at, name)[0]:
        raise FileError(
            f"{name} is a quantised fastText model (.ftz), which is not read; use the .bin model "
            "that it was made from"
        )
    table, at = _table(data, at, name)
    if table.shape != (count + buckets, dim) or entries != count + labels:
        raise FileError(
            f"{name} is damaged: a table of shape {table.shape} does not fit its {count:,} words, "
            f"{buckets:,} buckets and {dim:,} dimensions"
        )
    _table(data, at, name)  # unused, but a file that lacks its end is not to be trusted
    if not buckets or (version == 11 and kind == _SUPERVISED):
        longest = 0
    if longest and encoding.lower() not in ("utf-8", "utf8"):
        raise FileError(f"the n-grams of {name} can be read only as UTF-8; load its .vec file")
    words = decode_words(
        raw_words[:count][:limit], encoding, lenient, range(1, count + 1), error_at
    )
    return FastTextModel(words, table[: len(words)], table[count:], shortest, longest)


def _map(source: InputFile) -> mmap.mmap:
    """Maps a file, or an unpacked copy of it, which lasts as long as the mapping does."""
    with source.path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    notify(f"unpacking {source.name} to a temporary file; unpack it yourself to open it at once")
    with source.open_bytes() as stream, TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy, 1 << 22)
        copy.flush()
        return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)


def _require_bytes(data: mmap.mmap, size: int, name: str) -> None:
    if size > len(data):
        raise FileError(
            f"{name} is cut short: it has {len(data):,} bytes, and needs at least {size:,}; "
            "download or save it again"
        )


def _unpack(layout: struct.Struct, data: mmap.mmap, at: int, name: str) -> tuple[int, ...]:
    _require_bytes(data, at + layout.size, name)
    return layout.unpack_from(data, at)


def _table(data: mmap.mmap, at: int, name: str) -> tuple[np.ndarray, int]:
    """Returns the table that begins at a byte, and the byte after it."""
    _, rows, columns = _unpack(_TABLE_HEADER, data, at, name)
    if rows < 0 or not 0 < columns <= LARGEST_DIM:
        raise FileError(f"{name} is damaged: a table has {rows:,} rows and {columns:,} columns")
    start = at + _TABLE_HEADER.size
    _require_bytes(data, stop := start + 4 * rows * columns, name)
    return np.frombuffer(data, "<f4", rows * columns, start).reshape(rows, columns), stop
