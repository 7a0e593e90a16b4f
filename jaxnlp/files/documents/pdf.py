"""Reads a PDF file's text by the page, with PDFium. Its bookmarks are its headings."""

import re
from collections.abc import Iterator
from itertools import accumulate
from threading import Lock
from typing import Any

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.documents.document import LONGEST_HEADING, Document, nest_headings
from jaxnlp.files.streams import LONGEST_RECORD, InputFile

MOST_PAGES = 10_000

# PDFium puts one of the last two marks where a hyphen parted a word at the end of a line.
_LINE_END = re.compile("(\r\n|[\x02\ufffe])")
_FULL_LINE = 0.75  # of the length of the lines around it
_PDFIUM = Lock()  # it may be called by only one thread at a time


def read_pdf(file: InputFile) -> Document:
    """Returns a PDF file's text. A file with a password, or without text, is a `FileError`."""
    import pypdfium2

    with (
        _PDFIUM,
        file.open_for_parser("a PDF file") as stream,
        pypdfium2.PdfDocument(stream.read()) as pdf,
    ):
        pdf.init_forms()
        if len(pdf) > MOST_PAGES:
            raise FileError(f"{file.name} has more than the limit of {MOST_PAGES:,} pages")
        pages = list(_page_texts(pdf, file.name))
        starts = [0, *accumulate(map(len, pages))]
        headings = nest_headings(_bookmarks(pdf, pages, starts))
    numbers = [(start, number) for number, start in enumerate(starts[:-1], start=1)]
    return Document("".join(pages), file.name, "page", numbers, headings)


def _page_texts(pdf: Any, name: str) -> Iterator[str]:
    """Yields each page's text, and reports the pages that are only pictures."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    size, scanned = 0, []
    for number, page in enumerate(pdf, start=1):
        if pdf.formenv:  # what was typed into a form is no part of the page until it is flattened
            page.flatten()
            page.close()
            page = pdf[number - 1]
        text = page.get_textpage().get_text_bounded().strip()
        if not text and any(page.get_objects([FPDF_PAGEOBJ_IMAGE])):
            scanned.append(number)
        page.close()
        if (size := size + len(text)) > LONGEST_RECORD:
            raise FileError(f"{name} is longer than the limit of {LONGEST_RECORD:,} characters")
        yield join_lines(text)
    if not size:
        raise FileError(f"{name} has no text; if it is a scan, run text recognition (OCR) on it")
    if scanned:
        notify(f"{name} has pages that are only pictures, and are not searched: {some_of(scanned)}")


def join_lines(page: str) -> str:
    r"""Returns a page as paragraphs. A PDF records only lines, so a short one is taken as the last.

    >>> join_lines("Hours\r\nThe shop opens at\r\nnine on every week\x02day.")
    'Hours\n\nThe shop opens at nine on every weekday.\n\n'
    """
    parts = _LINE_END.split(page)
    lines, ends = parts[::2], parts[1::2]
    joined = []
    for i, end in enumerate(ends):
        longest_nearby = max(map(len, lines[max(i - 1, 0) : i + 2]))
        if end != "\r\n":
            joined += [lines[i]]
        elif len(lines[i]) < _FULL_LINE * longest_nearby:
            joined += [lines[i].rstrip(), "\n\n"]
        else:
            joined += [lines[i].rstrip(), " "]
    return "".join([*joined, lines[-1], "\n\n"])


def _bookmarks(pdf: Any, pages: list[str], starts: list[int]) -> Iterator[tuple[int, int, str]]:
    """Yields each bookmark's offset, level and title. The title is sought on its page."""
    reached = [0] * len(pages)  # on each page, by the bookmarks so far
    for bookmark in pdf.get_toc():
        destination = bookmark.get_dest()
        page = destination.get_index() if destination else None
        if page is not None and page < len(pages):
            title = bookmark.get_title()[:LONGEST_HEADING]
            words = r"\s*".join(map(re.escape, title.split()))
            # At the start of a paragraph or after a number: running text may hold the words too.
            pattern = re.compile(rf"(^|\d[\d.]{{0,12}} ){words}", re.MULTILINE | re.IGNORECASE)
            if found := pattern.search(pages[page], reached[page]):
                reached[page] = found.start()
            yield starts[page] + reached[page], bookmark.level, title
