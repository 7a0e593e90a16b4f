"""Opening a file, a compressed file or standard input, as bytes or as text."""

import codecs
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from io import StringIO, TextIOWrapper
from itertools import chain
from lzma import LZMAError
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, BinaryIO, TextIO, TypeAlias

from jaxnlp.errors import FileError, notify, option

PathLike: TypeAlias = str | os.PathLike[str]

LONGEST_RECORD = 20_000_000  # characters; War and Peace has three million
DETECTION_BYTES = 16 << 20
LARGEST_UNPACKED = 256 << 20  # bytes, of a workbook or Parquet file that was compressed again
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_BLOCK = 1 << 16  # characters
_NOT_TEXT = (b"PK\x03\x04", b"%PDF", b"PAR1", b"\xd0\xcf\x11", b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_UNDECODED = re.compile("[\udc80-\udcff]")
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "icon\r"}


def format_suffix(path: PathLike) -> str:
    """Returns the ending that tells a file's format, in lower case: ".csv" for DATA.CSV.GZ."""
    name = Path(os.fspath(path).lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix


@dataclass(frozen=True)
class InputFile:
    """A file that can be read any number of times.

    Attributes:
        path: Where it is.
        name: For messages.
        given_encoding: The user's choice, if any.
        folder: The folder that it is read as a part of, so that one note serves all its files.
    """

    path: Path
    name: str
    given_encoding: str | None = None
    folder: str | None = None

    @contextmanager
    def open_bytes(self) -> Iterator[BinaryIO]:
        """Opens the file for reading its bytes, unpacked if it is compressed."""
        from xopen import xopen

        try:
            with self.path.open("rb") as raw, xopen(raw, "rb", threads=0) as stream:
                yield stream
        except Exception as error:
            # Each decompressor has an error class of its own; zlib's is named "error".
            is_damage = type(error).__name__ in ("error", "IsalError", "ZstdError")
            if is_damage or isinstance(error, OSError | EOFError | LZMAError):
                raise FileError(f"cannot read {self.name}: {reason(error)}") from error
            raise

    @contextmanager
    def open_for_parser(self, kind: str) -> Iterator[IO[bytes]]:
        """Opens the file for a library's parser, and turns any error of that into a `FileError`."""
        try:
            with self.open_bytes() as stream:
                if hasattr(stream, "raw") and stream.seekable():
                    yield stream
                    return
                # A parser jumps about in the file, which a compressed stream does badly.
                with TemporaryFile() as copy:
                    while block := stream.read(1 << 20):
                        copy.write(block)
                        if copy.tell() > LARGEST_UNPACKED:
                            raise FileError(
                                f"{self.name} unpacks to more than {LARGEST_UNPACKED >> 20} MB; "
                                "unpack it first"
                            )
                    copy.seek(0)
                    yield copy
        except FileError:
            raise
        except Exception as error:
            raise FileError(f"cannot read {self.name} as {kind}: {reason(error)}") from error

    def head(self, size: int) -> bytes:
        """Returns the first bytes."""
        with self.open_bytes() as stream:
            return stream.read(size)

    def is_text(self) -> bool:
        """Returns False for documents, pictures and archives, as far as their first bytes tell."""
        return not self.head(8).startswith(_NOT_TEXT)

    @cached_property
    def encoding(self) -> str:
        """The encoding that was given, or else chardet's guess, which is reported unless UTF-8."""
        import chardet

        if self.given_encoding:
            return self.given_encoding
        head = self.head(DETECTION_BYTES)
        found = chardet.detect(
            head,
            max_bytes=DETECTION_BYTES,
            # Plain ASCII can look like these two.
            exclude_encodings=("hz", "utf-7"),
        )["encoding"]
        if not found or found.lower() in ("ascii", "utf-8", "utf-8-sig") or _is_mostly_utf8(head):
            return "utf-8"
        what = f"some files in {self.folder}" if self.folder else self.name
        notify(f"reading {what} as {found}; if that is wrong, pass {option('encoding')}")
        return found

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Opens the file as text. Lines keep their ends, and no byte is dropped or replaced."""
        with self.open_bytes() as stream:
            try:
                text = TextIOWrapper(stream, _without_mark(self.encoding), newline="")
            except LookupError:
                raise FileError(f"{self.encoding!r} is not a known encoding") from None
            try:
                yield text
            except UnicodeError as error:
                raise self._undecodable() from error

    def _undecodable(self) -> FileError:
        """Returns the error for a file with bytes that its encoding lacks, naming their line."""
        if not self.given_encoding and self.encoding == "utf-8" and b"\0" in self.head(1 << 12):
            return FileError(f"{self.name} is not a text file; save what it holds as text or CSV")
        number = 1
        with self.open_bytes() as stream, suppress(UnicodeError):
            text = TextIOWrapper(stream, self.encoding, errors="surrogateescape")
            while (line := text.readline(LONGEST_RECORD)) and not _UNDECODED.search(line):
                number += line.endswith("\n")
        return FileError(
            f"{self.name}, line {number}: not {self.encoding} text. Correct that line or, if the "
            f"whole file has another encoding, name it with {option('encoding')}"
        )

    def lines(self) -> Iterator[str]:
        """Yields the lines, each with its LF, CR or CRLF, and refuses one past the limit."""
        return chain.from_iterable(self._blocks_of_lines())

    def _blocks_of_lines(self) -> Iterator[list[str]]:
        """Yields lines by the block, of which only the last line can be too long."""
        with self.open_text() as text:
            count = 0
            while block := text.read(_BLOCK):
                whole = StringIO(block + text.readline(LONGEST_RECORD + 1), newline="")
                count += len(lines := whole.readlines())
                if len(lines[-1]) > LONGEST_RECORD:
                    raise FileError(
                        f"{self.name}, line {count}: a record is longer than the limit of "
                        f"{LONGEST_RECORD:,} characters"
                    )
                yield lines

    def read_text(self, longest: int = LONGEST_RECORD) -> str:
        """Returns the whole text, and refuses one of more than `longest` characters."""
        parts, size = [], 0
        with self.open_text() as stream:
            while part := stream.read(1 << 20):
                parts.append(part)
                if (size := size + len(part)) > longest:
                    raise FileError(
                        f"{self.name} is longer than the limit of {longest:,} characters"
                    )
        return "".join(parts)


def _is_mostly_utf8(data: bytes) -> bool:
    """Returns whether UTF-8 characters outnumber stray bytes, as they do in no other encoding."""
    text = data.decode("utf-8", "ignore")
    characters, stray = (
        len(text) - len(text.encode("ascii", "ignore")),
        len(data) - len(text.encode()),
    )
    return characters >= max(stray, 1)


def _without_mark(encoding: str) -> str:
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def reason(error: Exception) -> str:
    """Returns why an operation failed, in the words of its error."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


@contextmanager
def input_file(path: PathLike | InputFile, encoding: str | None = None) -> Iterator[InputFile]:
    """Opens a path, or `-` for standard input. A pipe is first copied to a temporary file."""
    if isinstance(path, InputFile):
        yield path
        return
    name = os.fspath(path)
    if name != "-" and not Path(name).exists():
        raise FileError(f"{name} does not exist")
    if name != "-" and (Path(name).is_file() or Path(name).is_dir()):
        yield InputFile(Path(name), name, encoding)
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with ExitStack() as stack:
            pipe = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            shutil.copyfileobj(pipe, stack.enter_context(copy.open("wb")))
        yield InputFile(copy, "standard input" if name == "-" else name, encoding)


def files_under(source: InputFile) -> list[InputFile]:
    """Returns the file itself, or a folder's files at any depth, sorted, without hidden ones."""
    if not source.path.is_dir():
        return [source]

    def walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith((".", "~$")) or path.name.lower() in _SYSTEM_FILES:
                continue
            if not path.is_dir():
                yield path
            elif path.resolve() not in above:  # a link may lead back up
                yield from walk(path, above | {path.resolve()})

    try:
        paths = list(walk(source.path, frozenset([source.path.resolve()])))
    except OSError as error:
        raise FileError(f"cannot read {error.filename}: {reason(error)}") from error
    if not paths:
        raise FileError(f"the folder {source.name} holds no files")
    return [InputFile(path, str(path), source.given_encoding, source.name) for path in paths]
