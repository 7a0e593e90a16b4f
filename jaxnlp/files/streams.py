"""Opening a file, a compressed file or standard input, as bytes or as text."""

import codecs
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO, StringIO, TextIOWrapper
from itertools import chain
from lzma import LZMAError
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TextIO, TypeAlias

from jaxnlp.errors import FileError

PathLike: TypeAlias = str | os.PathLike[str]

LONGEST_RECORD = 20_000_000  # characters; War and Peace has three million
DETECTION_BYTES = 16 << 20
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_BLOCK = 1 << 16  # characters
_NOT_TEXT = (b"PK\x03\x04", b"%PDF", b"PAR1", b"\xd0\xcf\x11", b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "icon\r"}


def format_suffix(path: PathLike) -> str:
    """In lower case, and not that of the compression: ".csv" for DATA.CSV.GZ."""
    name = Path(os.fspath(path).lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix


@dataclass(frozen=True)
class InputFile:
    """A file that can be read any number of times."""

    path: Path
    name: str  # for messages
    given_encoding: str | None = None

    @contextmanager
    def open_bytes(self) -> Iterator[BinaryIO]:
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
    def open_for_parser(self, kind: str) -> Iterator[BinaryIO]:
        """For a library's parser, which raises errors of many types for a damaged file."""
        try:
            with self.open_bytes() as stream:
                # It also jumps about in the file, which a compressed stream does badly.
                is_plain = hasattr(stream, "raw") and stream.seekable()
                yield stream if is_plain else BytesIO(stream.read())
        except FileError:
            raise
        except Exception as error:
            raise FileError(f"cannot read {self.name} as {kind}: {reason(error)}") from error

    def head(self, size: int) -> bytes:
        with self.open_bytes() as stream:
            return stream.read(size)

    def is_text(self) -> bool:
        """False for documents, pictures and archives, as far as their first bytes tell."""
        return not self.head(8).startswith(_NOT_TEXT)

    @cached_property
    def encoding(self) -> str:
        import chardet

        if self.given_encoding:
            return self.given_encoding
        found = chardet.detect(
            self.head(DETECTION_BYTES),
            max_bytes=DETECTION_BYTES,
            # Plain ASCII can look like these two.
            exclude_encodings=("hz", "utf-7"),
        )["encoding"]
        return "utf-8" if found in (None, "ascii") else str(found)

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Lines end at LF, CR or CRLF, and keep their ends. No byte is dropped or replaced."""
        with self.open_bytes() as stream:
            try:
                text = TextIOWrapper(stream, _without_mark(self.encoding), newline="")
            except LookupError:
                raise FileError(f"{self.encoding!r} is not a known encoding") from None
            try:
                yield text
            except UnicodeError as error:
                raise FileError(
                    f"{self.name}, line {self._undecodable_line()}: not {self.encoding} text; "
                    "if it is a text file, name its encoding with --encoding"
                ) from error

    def _undecodable_line(self) -> int:
        number = 1
        with self.open_bytes() as stream, suppress(UnicodeError):
            text = TextIOWrapper(stream, self.encoding, errors="replace")
            while "\ufffd" not in (line := text.readline(LONGEST_RECORD)) and line:
                number += line.endswith("\n")
        return number

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self._blocks_of_lines())

    def _blocks_of_lines(self) -> Iterator[list[str]]:
        """Only a block's last line can be too long, so no other costs a step in Python."""
        with self.open_text() as text:
            count = 0
            while block := text.read(_BLOCK):
                whole = StringIO(block + text.readline(LONGEST_RECORD + 1), newline="")
                count += len(lines := whole.readlines())
                if len(lines[-1]) > LONGEST_RECORD:
                    raise self.too_long(count)
                yield lines

    def read_text(self, longest: int = LONGEST_RECORD) -> str:
        parts, size = [], 0
        with self.open_text() as stream:
            while part := stream.read(1 << 20):
                parts.append(part)
                if (size := size + len(part)) > longest:
                    raise FileError(
                        f"{self.name} is longer than the limit of {longest:,} characters"
                    )
        return "".join(parts)

    def too_long(self, line: int) -> FileError:
        return FileError(
            f"{self.name}, line {line}: a record is longer than the limit of "
            f"{LONGEST_RECORD:,} characters"
        )


def _without_mark(encoding: str) -> str:
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


@contextmanager
def input_file(path: PathLike, encoding: str | None = None) -> Iterator[InputFile]:
    """`-` is standard input. It and other pipes are first copied to a temporary file."""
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
    """The file itself, or a folder's files at any depth, sorted and without hidden ones."""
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
    return [InputFile(path, str(path), source.given_encoding) for path in paths]
