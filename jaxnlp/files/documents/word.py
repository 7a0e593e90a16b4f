"""Reads a Word file's paragraphs, tables and notes, with docx2python."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any
from zipfile import ZipFile, ZipInfo

from jaxnlp.errors import FileError
from jaxnlp.files.documents.document import Document, nest_headings
from jaxnlp.files.streams import InputFile

LARGEST_XML = 64 << 20  # bytes, unpacked

_NAMESPACE = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_HEADING_STYLE = re.compile(r"title|heading ([1-9])", re.IGNORECASE)
_PART_WITH_TEXT = re.compile(r"word/[^/]+\.xml")


def read_word(file: InputFile) -> Document:
    """Returns a .docx file's text. A row of a table is one paragraph."""
    from docx2python import docx2python

    with file.open_for_parser("a Word file") as stream:
        archive = ZipFile(stream)
        parts = [part for part in archive.infolist() if "/media/" not in part.filename]
        if sum(part.file_size for part in parts) > LARGEST_XML:
            raise FileError(f"{file.name} unpacks to more than the limit of {LARGEST_XML >> 20} MB")
        levels = _heading_levels(archive)
        with docx2python(_simplified(archive, parts), duplicate_merged_cells=False) as word:
            tables = [*word.body_pars, *word.footnotes_pars, *word.endnotes_pars]
            paragraphs = [(text, style) for text, style in _paragraphs(tables) if text.strip()]
    numbers, headings, offset = [], [], 0
    for number, (text, style) in enumerate(paragraphs, start=1):
        numbers.append((offset, number))
        if style in levels:
            headings.append((offset, levels[style], text))
        offset += len(text) + 2
    whole = "\n\n".join(text for text, _ in paragraphs)
    return Document(whole, file.name, "paragraph", numbers, nest_headings(headings))


def _simplified(archive: ZipFile, parts: list[ZipInfo]) -> BytesIO:
    """Returns a Word file of these parts, with its text as plain runs."""
    from jaxnlp.files.documents.word_markup import as_plain_runs

    contents = BytesIO()
    with ZipFile(contents, "w") as copy:
        for part in parts:
            data, name = archive.read(part), part.filename
            copy.writestr(name, as_plain_runs(data) if _PART_WITH_TEXT.fullmatch(name) else data)
    return contents


def _heading_levels(archive: ZipFile) -> dict[str, int]:
    """Returns the level of each heading style by its id, which unlike its name is translated."""
    from lxml import etree

    levels = {f"Heading{level}": level for level in range(1, 10)}
    if "word/styles.xml" in archive.namelist():
        for name in etree.fromstring(archive.read("word/styles.xml")).iter(f"{_NAMESPACE}name"):
            if found := _HEADING_STYLE.fullmatch(name.get(f"{_NAMESPACE}val", "")):
                levels[name.getparent().get(f"{_NAMESPACE}styleId")] = int(found[1] or 0)
    return levels


def _paragraphs(tables: list[Any]) -> Iterator[tuple[str, str]]:
    """Yields each paragraph's text and style. Running text comes as a table of one cell."""
    for row in (row for table in tables for row in table):
        if len(row) == 1:
            yield from ((_text(paragraph), paragraph.style) for paragraph in row[0])
        else:
            cells = (" ".join(map(_text, cell)).strip() for cell in row)
            yield " | ".join(filter(None, cells)), ""


def _text(paragraph: Any) -> str:
    return "".join(paragraph.run_strings).replace("\t", " ")
