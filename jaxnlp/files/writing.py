"""Writing a file so that it appears whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO
from uuid import uuid4

from jaxnlp.errors import FileError
from jaxnlp.files.streams import COMPRESSED_SUFFIXES, PathLike, reason


def temporary_sibling(path: Path) -> Path:
    """A hidden name in the same folder, so that renaming it into place is atomic."""
    return path.with_name(f".{path.name[:100]}.{uuid4().hex[:8]}.tmp")


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def writing_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {path}: {reason(error)}") from error


@contextmanager
def write_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """Compresses as the name's ending says. An earlier file stays until this one is complete."""
    from xopen import xopen

    target = Path(path).resolve()
    with writing_errors(path):
        if Path(path).exists() and not Path(path).is_file():  # a pipe or device cannot be replaced
            with Path(path).open("wb") as stream:
                yield stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        partial, suffix = temporary_sibling(target), target.suffix.lower()
        compression = suffix[1:] if suffix in COMPRESSED_SUFFIXES else None
        try:
            partial.touch()
            if target.exists():
                shutil.copymode(target, partial)
            with xopen(partial, "wb", format=compression, threads=0) as output:
                yield output
            flush_to_disk(partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def write_text(path: PathLike, encoding: str = "utf-8") -> Iterator[TextIO]:
    """As `write_bytes`; `-` is standard output."""
    if os.fspath(path) == "-":
        yield sys.stdout
        return
    with write_bytes(path) as stream:
        text = TextIOWrapper(stream, encoding, errors="backslashreplace", newline="")
        yield text
        text.detach()
