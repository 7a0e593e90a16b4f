"""Reads a document of any supported kind, and the readable ones of many."""

import re
from collections import Counter
from collections.abc import Mapping

from jaxnlp.errors import FileError, notify
from jaxnlp.files.documents.document import Document
from jaxnlp.files.documents.markup import read_html, read_markdown
from jaxnlp.files.documents.pdf import read_pdf
from jaxnlp.files.documents.word import read_word
from jaxnlp.files.streams import LONGEST_RECORD, InputFile, format_suffix

LARGEST_FILE = 256 << 20  # bytes

_NAMED_OF_A_KIND = 10
_HTML_START = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype\s+html|html)")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the container of a newer file that has a password
# Text that is written for a program, and would only give false answers.
_NOT_PROSE = (".css", ".js", ".svg", ".rtf", ".ps", ".eps")


def read_document(file: InputFile) -> Document:
    """Returns the text of a PDF, Word, HTML, Markdown or plain text file, which may be compressed.

    Any other file, and one that is damaged, encrypted or too large, is a `FileError`.
    """
    if not file.path.is_file():
        raise FileError(f"{file.name} is not a regular file")
    if file.path.stat().st_size > LARGEST_FILE:
        raise FileError(f"{file.name} is larger than the limit of {LARGEST_FILE >> 20} MB")
    document = _read_by_kind(file)
    if len(document.text) > LONGEST_RECORD:
        raise FileError(f"{file.name} is longer than the limit of {LONGEST_RECORD:,} characters")
    return document


def _read_by_kind(file: InputFile) -> Document:
    start, suffix = file.head(1024), format_suffix(file.name)
    if start.startswith(b"%PDF") or suffix == ".pdf":
        return read_pdf(file)
    if start.startswith(_OLD_OFFICE):
        raise FileError(f"{file.name} is an Office file of the old kind, or has a password")
    if suffix in (".docx", ".docm"):
        return _with_text(read_word(file))
    if suffix in _NOT_PROSE or not file.is_text():
        raise FileError(f"{file.name} is not PDF, Word (.docx), HTML, Markdown or plain text")
    if b"\0" in start and not re.search("16|32", file.encoding):  # as only UTF-16 and UTF-32 do
        raise FileError(f"{file.name} is not a text file: it holds NUL characters")
    if suffix in (".html", ".htm", ".xhtml") or _HTML_START.match(start):
        return _with_text(read_html(file))
    if suffix in (".md", ".markdown"):
        return read_markdown(file)
    return Document(file.read_text(), file.name)


def _with_text(document: Document) -> Document:
    """Refuses a document that holds only pictures or scripts, as it would seem to be searched."""
    if not document.text:
        raise FileError(f"{document.name} has no text")
    return document


def report_skipped(skipped: Mapping[str, str]) -> None:
    """Names the skipped files with the reasons. Past ten with one ending, the rest are counted."""
    seen: Counter[str] = Counter()
    for name, reason in skipped.items():
        seen[suffix := format_suffix(name)] += 1
        if seen[suffix] <= _NAMED_OF_A_KIND:
            notify(f"skipped a file: {reason}")
    for suffix, count in seen.items():
        if count > _NAMED_OF_A_KIND:
            notify(f"skipped {count - _NAMED_OF_A_KIND:,} more files named *{suffix}")
