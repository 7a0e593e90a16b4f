"""Reading word2vec's text and binary formats, fastText's .vec and GloVe's text.

All are a word, an ASCII space (in text, or a tab) and its numbers, entry after entry. All but
GloVe's start with a line that gives the numbers of words and dimensions. That line is checked,
never trusted.
"""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, TypeAlias

import numpy as np

from jaxnlp.errors import FileError, notify, option, some_of
from jaxnlp.files.streams import InputFile

MOST_WORDS, LARGEST_DIM, LONGEST_WORD = 100_000_000, 100_000, 100_000

_BLOCK = 1 << 22  # bytes; more than the longest entry
_HEADER = re.compile(rb"\s*(\d{1,30})[ \t]+(\d{1,30})[ \t]*\r?\n")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# What people have in place of a file of vectors, by its first bytes.
_OTHER_FORMATS = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16 text; save it as UTF-8",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "a Python pickle, which could run code and is never opened. If gensim saved it, convert it "
        "there: m = gensim.utils.SaveLoad.load(path); "
        "getattr(m, 'wv', m).save_word2vec_format('vectors.bin', binary=True)"
    ),
    (b"\x93NUMPY",): "a NumPy array without words; pass both to embed.Vectors.from_arrays",
    (b"PK\x03\x04",): "a zip archive; unpack it, and name the file of vectors inside",
}

# Some entries: their words, their vectors, and each one's line or number.
_Entries: TypeAlias = tuple[list[bytes], np.ndarray, list[int]]


def read_vectors(
    source: InputFile, limit: int | None, encoding: str, lenient: bool
) -> tuple[list[str], np.ndarray]:
    """Reads a file of vectors, and returns its words and their table, [words + 1, dim].

    The table's last row is zeros. The other arguments are those of `embed.load`.
    """
    with source.open_bytes() as stream:
        layout = _detect(source.head(_BLOCK), source.name)
        stream.read(layout.start)
        words: dict[str, None] = {}
        data, repeats, blanks, count = bytearray(), [], [], 0
        for raw_words, vectors, places in layout.entries(stream):
            if layout.words is not None and count + len(raw_words) > layout.words:
                place = places[layout.words - count]
                raise layout.error(place, f"one more than the {layout.words:,} words in the header")
            count += len(raw_words)
            kept = []
            decoded = decode_words(raw_words, encoding, lenient, places, layout.error)
            for i, word in enumerate(decoded):
                if len(words) == limit:
                    break
                if not word:
                    blanks.append(places[i])
                elif word in words:
                    repeats.append(word)
                else:
                    words[word] = None
                    kept.append(i)
            if blanks and not lenient:
                advice = f"load or export the vectors with {option('lenient', True)} to skip it"
                raise layout.error(blanks[0], f"the word is blank; {advice}")
            if not (is_finite := np.isfinite(vectors).all(1)).all():
                raise layout.error(places[is_finite.argmin()], "a value is not a finite number")
            data += (vectors if len(kept) == len(vectors) else vectors[kept]).tobytes()
            if len(words) == limit:
                break
    if not words or (len(words) != limit and count < (layout.words or 0)):
        promised = f", but line 1 says {layout.words:,}" if layout.words else ""
        raise FileError(f"{layout.name} holds {count:,} words{promised}")
    if repeats:
        notify(
            f"{layout.name}: kept the first of {len(repeats):,} repeated words: {some_of(repeats)}"
        )
    if blanks:
        notify(f"{layout.name}: skipped {len(blanks):,} entries whose word is blank")
    data += bytes(4 * layout.dim)
    return list(words), np.frombuffer(data, "<f4").reshape(-1, layout.dim)


@dataclass(frozen=True)
class _Layout:
    """How a file of vectors is laid out."""

    name: str
    dim: int
    words: int | None  # as the header says
    start: int  # the byte at which the entries begin
    first_line: int
    is_binary: bool

    def error(self, place: int, problem: str) -> FileError:
        return FileError(f"{self.name}, {'entry' if self.is_binary else 'line'} {place}: {problem}")

    def entries(self, stream: BinaryIO) -> Iterator[_Entries]:
        return _binary_entries(stream, self) if self.is_binary else _text_entries(stream, self)


def _detect(head: bytes, name: str) -> _Layout:
    """Returns the layout of a file that begins with these bytes."""
    for starts, description in _OTHER_FORMATS.items():
        if head.startswith(starts):
            raise FileError(f"{name} is {description}")
    if not head:
        raise FileError(f"{name} is empty")
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    header = _HEADER.match(head, start)
    body = head[header.end() if header else start :]
    # A line that begins with a space may have a blank word, so it cannot show the dimension.
    line = re.search(rb"(?m)^\S.*", body) or re.search(rb"\S.*", body)
    fields = line[0].split() if line else []
    if not header and b"\r" in body.strip() and b"\n" not in body:
        raise FileError(f"{name} ends its lines with CR alone; save it with LF or CRLF")
    if not header:
        if len(fields) < 2 or not all(map(_is_number, fields[1:])):
            raise FileError(
                f"{name}, line 1: not a file of word vectors, in which each line is a word and "
                "its numbers, parted by spaces or tabs"
            )
        return _Layout(name, len(fields) - 1, None, start, 1, False)
    words, dim = map(int, header.groups())
    if not (0 < dim <= LARGEST_DIM and words <= MOST_WORDS):
        raise FileError(
            f"{name}, line 1: {words:,} words of {dim:,} dimensions; the limits are "
            f"{MOST_WORDS:,} and 1 to {LARGEST_DIM:,}"
        )
    is_text = len(fields) == dim + 1 and all(map(_is_number, fields[1:]))
    sample = body[: max(4096, 8 * dim)]
    is_binary = not is_text and bool(_CONTROL.search(sample) or not _is_utf8(sample))
    return _Layout(name, dim, words, header.end(), header[0].count(b"\n") + 1, is_binary)


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _is_utf8(sample: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return False
    return True


def decode_words(
    words: list[bytes],
    encoding: str,
    lenient: bool,
    places: Sequence[int],
    error_at: Callable[[int, str], FileError],
) -> list[str]:
    """Returns the words as text, or raises `error_at(place, problem)` for one that is not."""
    try:
        return [word.decode(encoding, "replace" if lenient else "strict") for word in words]
    except LookupError:
        raise FileError(f"{encoding!r} is not a known encoding") from None
    except UnicodeDecodeError as error:
        raise error_at(
            places[words.index(error.object)],
            f"the word {error.object!r:.60} is not whole {encoding} text; load or export "
            f"the vectors with their {option('encoding')}, or with {option('lenient', True)} to "
            "keep such words",
        ) from error


def _text_entries(stream: BinaryIO, layout: _Layout) -> Iterator[_Entries]:
    """Yields a text file's entries, a block at a time."""
    next_line = layout.first_line
    while block := stream.read(_BLOCK):
        block += stream.readline(_BLOCK)
        lines = block.removesuffix(b"\n").replace(b"\t", b" ").split(b"\n")
        if len(lines[-1]) >= _BLOCK:
            raise layout.error(next_line + len(lines) - 1, f"longer than {_BLOCK:,} bytes")
        places = [next_line + i for i, line in enumerate(lines) if line.strip(b"\r ")]
        parts = [lines[place - next_line].lstrip(b" ").partition(b" ") for place in places]
        first_line, next_line = next_line, next_line + len(lines)
        if not parts:
            continue
        words, rests = [part[0] for part in parts], [part[2].strip() or b"?" for part in parts]
        try:
            vectors = np.loadtxt(rests, "<f4", comments=None, ndmin=2, encoding="latin-1")
            is_regular = vectors.shape == (len(words), layout.dim)
        except ValueError:
            is_regular = False
        if not is_regular:
            rows = [_odd_line(lines[place - first_line], place, layout) for place in places]
            words, vectors = [word for word, _ in rows], np.array([row for _, row in rows], "<f4")
        yield words, vectors, places


def _odd_line(line: bytes, place: int, layout: _Layout) -> tuple[bytes, list[float]]:
    """Returns a line's word, which may be blank or hold spaces, and values; or names its fault."""
    first, *rest = filter(None, line.rstrip(b"\r ").split(b" "))
    if line.startswith(b" ") and len(rest) == layout.dim - 1 and _is_number(first):
        first, rest = b"", [first, *rest]
    more, values = rest[: max(0, len(rest) - layout.dim)], rest[-layout.dim :]
    if len(values) < layout.dim or (more and _is_number(more[-1])):
        raise layout.error(place, f"{first!r:.60} has {len(rest)} values, not {layout.dim}")
    for value in values:
        if not _is_number(value):
            raise layout.error(place, f"{value!r:.60} is not a number")
    return b" ".join([first, *more]), list(map(float, values))


def _binary_entries(stream: BinaryIO, layout: _Layout) -> Iterator[_Entries]:
    """Yields a binary file's entries, a block at a time.

    A newline may follow each vector. Any byte may occur inside one, so it is taken by its size.
    """
    size, block, count = 4 * layout.dim, b"", 0
    while more := stream.read(_BLOCK):
        block, at, words, vectors = block + more, 0, [], []
        while 0 <= (space := block.find(b" ", at, at + LONGEST_WORD)) < len(block) - size:
            words.append(block[at:space].lstrip(b"\n"))
            if not words[-1] and block[space + 1 : space + 3 + size : size + 1] == b" \n":
                space += 1  # the word is itself a space
            at = space + 1 + size
            vectors.append(block[space + 1 : at])
        block = block[at:]
        matrix = np.frombuffer(b"".join(vectors), "<f4").reshape(-1, layout.dim)
        if b"\n" in b"".join(words):
            place = count + 1 + next(i for i, word in enumerate(words) if b"\n" in word)
            problem = "the word before it holds a space, or the header's dimension is wrong"
            raise layout.error(place, f"this entry is out of step: {problem}")
        yield words, matrix, list(range(count + 1, count + len(words) + 1))
        count += len(words)
        if len(block) > LONGEST_WORD + size:
            break
    if block.strip(b"\r\n"):
        raise layout.error(count + 1, "the file is cut short, or its header's dimension is wrong")
