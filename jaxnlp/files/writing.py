"""Writing a file so that it appears whole or not at all, and never over an input."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, TextIO
from uuid import uuid4

from jaxnlp.errors import FileError
from jaxnlp.files.streams import COMPRESSED_SUFFIXES, PathLike, files_under, input_file, reason


def require_separate(
    outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()
) -> None:
    """Raises a FileError if an output is, holds or lies inside an input or another output.

    Files are compared by identity, so no spelling of a path, symbolic link or hard link hides
    an overlap. Pipes and devices, which store nothing, never overlap.

    Args:
        outputs: The files and folders to be written. `-` is standard output; None is ignored.
        inputs: Those to be read. `-` is standard input; None, and a name that is no file, such
            as a model's on the hub, are ignored.

    >>> _ = Path("data.csv").write_text("text,label")
    >>> require_separate(["labelled.csv"], ["data.csv"])
    >>> require_separate(["./data.csv"], ["data.csv"])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    jaxnlp.errors.FileError: the output ./data.csv is the input data.csv; ...
    """
    taken = [
        (f"the input {name}", _lineage(path, sys.stdin))
        for name, path in _with_linked_files(inputs)
    ]
    for path in filter(None, outputs):
        name = "standard output" if os.fspath(path) == "-" else f"the output {path}"
        lineage = _lineage(path, sys.stdout)
        for other, other_lineage in taken:
            if relation := _overlap(lineage, other_lineage):
                raise FileError(f"{name} {relation} {other}; write to another place")
        taken.append((f"another output, {path}", lineage))


def _with_linked_files(inputs: Iterable[PathLike | None]) -> Iterator[tuple[str, PathLike]]:
    """Yields each input's name and path, and those of a folder's files that also lie elsewhere."""
    for path in filter(None, inputs):
        if os.fspath(path) == "-":
            yield "redirected to standard input", path
        elif Path(path).exists():
            yield os.fspath(path), path
        if Path(path).is_dir():
            with input_file(path) as folder:
                files = [file.path for file in files_under(folder)]
            folders = {file.parent for file in files}
            folders |= {up for each in folders for up in each.parents if up.is_relative_to(path)}
            linked = {each for each in folders if each.is_symlink()}
            linked |= {file for file in files if file.is_symlink() or file.stat().st_nlink > 1}
            yield from ((str(each), each) for each in sorted(linked))


def _lineage(path: PathLike, standard_stream: TextIO) -> list[Hashable]:
    """Returns the identity of a file or folder, then those of the folders around it."""
    if os.fspath(path) == "-":
        try:
            status = os.fstat(standard_stream.fileno())
        except (OSError, ValueError, AttributeError):  # closed, or not backed by a file
            return []
        return [(status.st_dev, status.st_ino)] if stat.S_ISREG(status.st_mode) else []
    if _is_stream(path):
        return []
    place = Path(os.path.realpath(path))
    return [_identity(each) for each in (place, *place.parents)]


def _identity(path: Path) -> Hashable:
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(path)  # it is yet to be made
    return status.st_dev, status.st_ino


def _overlap(first: list[Hashable], second: list[Hashable]) -> str | None:
    """Returns how one lineage relates to another, in words, or None if they are separate."""
    if not first or not second:
        return None
    if first[0] == second[0]:
        return "is"
    if first[0] in second:
        return "holds"
    return "lies inside" if second[0] in first else None


def _is_stream(path: PathLike) -> bool:
    """Returns whether the path is a pipe or a device, which is written to and never replaced."""
    return Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())


def require_writable_folder(folder: PathLike) -> None:
    """Raises a FileError unless files can be made in a folder, which need not exist yet."""
    path = Path(os.path.realpath(folder))
    with writing_errors(folder):
        existing = next(place for place in (path, *path.parents) if place.exists())
        if not existing.is_dir():
            raise FileError(f"cannot write {folder}: {existing} is a file")
        TemporaryFile(dir=existing).close()  # permissions alone miss a read-only volume


def temporary_sibling(path: Path) -> Path:
    """Returns a hidden name in the same folder, so that renaming it into place is atomic."""
    return path.with_name(f".{path.name[:50]}.{uuid4().hex[:8]}.tmp")


def flush_to_disk(path: Path) -> None:
    """Waits until a file's contents are on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def writing_errors(path: PathLike) -> Iterator[None]:
    """Turns the system's errors in this context into a FileError that names the path."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {path}: {reason(error)}") from error


@contextmanager
def write_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """Yields a stream to a file, compressed as its name's ending says.

    An earlier file stays until this one is complete, and a write-protected one is refused.
    """
    from xopen import xopen

    target = Path(os.path.realpath(path))
    with writing_errors(path):
        if _is_stream(path):
            with Path(path).open("wb") as stream:
                yield stream
            return
        if target.exists():
            target.open("ab").close()  # renaming over it would ignore its permissions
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
            _replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)


def _replace(partial: Path, target: Path) -> None:
    try:
        partial.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(partial, target)  # a file mounted into a container cannot be renamed over


@contextmanager
def write_text(path: PathLike, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Yields a text stream, as `write_bytes` does; `-` is standard output.

    Line ends are written as they are given, on every system.
    """
    if os.fspath(path) == "-":
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(newline="")  # Windows would turn a CSV's CRLF into CRCRLF
        yield sys.stdout
        return
    with write_bytes(path) as stream:
        text = TextIOWrapper(stream, encoding, errors="backslashreplace", newline="")
        yield text
        text.detach()
