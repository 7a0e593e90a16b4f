"""Reads plain text documents."""

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.streams import PathLike, files_under, input_file


def read_documents(path: PathLike, encoding: str | None = None) -> dict[str, str]:
    """Reads a file, `-`, or every text file under a folder, and returns the texts by name.

    Line ends are kept, so that offsets into a text are true of its file.
    """
    with input_file(path, encoding) as source:
        files = files_under(source)
        documents = {file.name: file.read_text() for file in files if file.is_text()}
    others = [file.name for file in files if file.name not in documents]
    if not documents:
        raise FileError(f"not plain text: {some_of(others)}; save the text as .txt")
    if others:
        notify(f"skipped {len(others):,} files that are not plain text: {some_of(others)}")
    return documents
