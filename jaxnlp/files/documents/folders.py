"""Reads the documents in files and folders, and tells later which of the files have changed."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from jaxnlp.errors import FileError, some_of
from jaxnlp.files.documents.document import Document
from jaxnlp.files.documents.reading import LARGEST_FILE, read_document, report_skipped
from jaxnlp.files.streams import InputFile, PathLike, files_under, input_file


class Stamp(NamedTuple):
    """What a file was like when it was read. Only if its `status` differs is it hashed again."""

    status: str
    digest: str


@dataclass(frozen=True)
class Sources:
    """The files that some documents came from.

    Attributes:
        roots: The files and folders that were named, each with its absolute path.
        encoding: The one that was given for them, if any.
        stamps: Of every file under them, by name.
        skipped: The reason for each file that could not be read, by name.
    """

    roots: dict[str, str] = field(default_factory=dict)
    encoding: str | None = None
    stamps: dict[str, Stamp] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def changed(self) -> list[str]:
        """Returns the names of the files that have been edited, added or removed since."""
        now = {}
        for root, place in self.roots.items():
            for name, path in _files_now(root, Path(place)):
                now[name] = _stamp(path, self.stamps.get(name))
        return self.differences(now)

    def differences(self, stamps: dict[str, Stamp]) -> list[str]:
        """Returns the names of the files whose contents are not the same in other stamps."""
        ours, theirs = ({(n, s.digest) for n, s in each.items()} for each in (self.stamps, stamps))
        return sorted({name for name, _ in ours ^ theirs})


def _files_now(root: str, place: Path) -> Iterator[tuple[str, Path]]:
    """Yields the files under a place, named as they were when it was called `root`."""
    try:
        files = files_under(InputFile(place, root)) if place.exists() else []
    except FileError:  # it is empty or closed to us
        return
    for file in files:
        yield str(root / file.path.relative_to(place)) if file.folder else root, file.path


def _stamp(path: Path, earlier: Stamp | None = None) -> Stamp:
    try:
        found = path.stat()
        status = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
        if earlier and earlier.status == status:
            return earlier
        if not path.is_file() or found.st_size > LARGEST_FILE:
            return Stamp(status, "")
        with path.open("rb") as file:
            return Stamp(status, hashlib.file_digest(file, "sha256").hexdigest()[:32])
    except OSError:  # reading it will say why
        return Stamp("", "")


def read_documents(
    paths: Iterable[PathLike],
    encoding: str | None = None,
    earlier: Sources | None = None,
    earlier_documents: Sequence[Document] = (),
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> tuple[list[Document], Sources]:
    """Reads files, `-`, or every file under folders. Those that cannot be read are reported.

    Args:
        paths: What to read.
        encoding: Of the text files; detected by default.
        earlier: What an earlier call returned. The files that are unchanged are not read again.
        earlier_documents: The documents of that call.
        progress: Is called with the number of files done, and of all, in each folder.
    """
    if earlier is None or earlier.encoding != encoding:
        earlier, earlier_documents = Sources(), ()
    known = {document.name: document for document in earlier_documents}
    documents, sources = [], Sources(encoding=encoding)
    for path in paths:
        with input_file(path, encoding) as source:
            is_lasting = source.path == Path(path)  # a pipe is read from a copy
            if is_lasting:
                sources.roots[source.name] = str(source.path.absolute())
            files = [file for file in files_under(source) if file.name not in sources.stamps]
            for done, file in enumerate(files):
                progress(done, len(files))
                before = earlier.stamps.get(file.name)
                stamp = _stamp(file.path, before)
                if is_lasting:
                    sources.stamps[file.name] = stamp
                is_known = file.name in known and before and before.digest == stamp.digest
                try:
                    documents.append(known[file.name] if is_known else read_document(file))
                except FileError as error:
                    sources.skipped[file.name] = str(error)
    if not documents and len(sources.skipped) == 1:
        raise FileError(*sources.skipped.values())
    report_skipped(sources.skipped)
    if not documents:
        raise FileError(f"none of the files can be read: {some_of(sources.skipped)}")
    return documents, sources
