"""Plain text documents, by name."""

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.streams import PathLike, files_under, input_file


def read_documents(path: PathLike, encoding: str | None = None) -> dict[str, str]:
    """A file, `-`, or every text file under a folder. Line ends are kept, so offsets are true."""
    with input_file(path, encoding) as source:
        files = files_under(source)
        documents = {file.name: file.read_text() for file in files if file.is_text()}
    others = [file.name for file in files if file.name not in documents]
    if not documents:
        raise FileError(f"not plain text: {some_of(others)}; save the text as .txt")
    if others:
        notify(f"skipped {len(others):,} files that are not plain text: {some_of(others)}")
    return documents
