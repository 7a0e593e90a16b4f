"""Cuts a document into passages that follow its pages, sections and paragraphs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import PurePath
from typing import Any

import numpy as np

from jaxnlp.files.documents.document import LONGEST_HEADING, Document

PASSAGE, OVERLAP = 1200, 200  # characters; a passage of English about fills a window

_PARAGRAPH_END = re.compile(r"\n\s*\n")
_UP_TO_SENTENCE_END = re.compile(r".*(?:[.!?][\"')\]]*\s+|[。！？])", re.DOTALL)
_UP_TO_WORD_END = re.compile(r".*\s", re.DOTALL)
_ONE_LINE = re.compile(rf"[^\r\n]{{0,{LONGEST_HEADING}}}(\s+[-=]+)?\s*")  # perhaps underlined


@dataclass(frozen=True, slots=True)
class Passage:
    """The part of a document from `start` to `end`. `str(passage)` gives its words."""

    document: Document
    start: int
    end: int

    @classmethod
    def whole(cls, document: Document | str) -> "Passage":
        """Returns the passage that is all of a document or a text."""
        document = Document(document) if isinstance(document, str) else document
        return cls(document, 0, len(document.text))

    @property
    def text(self) -> str:
        """The text of the whole document, which `start` and `end` count in."""
        return self.document.text

    @property
    def source(self) -> str | None:
        """The document's name."""
        return self.document.name

    @property
    def page(self) -> int | None:
        """In a PDF file, its page, from 1."""
        return self.document.page_at(self.start)

    @property
    def line(self) -> int | None:
        """The line on which it begins, from 1; in Word, the paragraph; None in a PDF file."""
        return self.document.line_at(self.start)

    @property
    def heading(self) -> str | None:
        """The headings that it stands under, such as "Care > Washing"."""
        return self.document.heading_at(self.end - 1)  # it may open with several

    @property
    def place(self) -> str:
        """Where it is, in words: `manual.pdf, page 3, under "Care"`."""
        return self.document.describe(self.start, self.heading)

    def to_dict(self) -> dict[str, Any]:
        """Returns its words and its place, as plain values for JSON."""
        fields = "start", "end", "source", "page", "line", "heading"
        return {"text": str(self)} | {name: getattr(self, name) for name in fields}

    def __str__(self) -> str:
        return self.document.text[self.start : self.end]


class Passages(Sequence[Passage]):
    """The passages of many documents, as a list that makes each one when it is asked for.

    Attributes:
        documents: The documents.
        spans: Each passage's document, start and end, [passages, 3].
    """

    def __init__(self, documents: Sequence[Document], spans: np.ndarray) -> None:
        self.documents, self.spans = documents, spans

    @classmethod
    def of(cls, documents: Sequence[Document]) -> "Passages":
        """Returns the passages that the documents are cut into."""
        spans = [(i, *span) for i, document in enumerate(documents) for span in cut(document)]
        return cls(documents, np.array(spans, np.int64).reshape(-1, 3))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: Any) -> Any:
        """Returns one passage, or a list of them for a slice or an array of numbers."""
        spans = self.spans[index]
        if spans.ndim == 1:
            return self[[index]][0]
        return [Passage(self.documents[i], start, end) for i, start, end in spans.tolist()]

    def titled_texts(self) -> list[str]:
        """Returns what is searched of each passage: its document's name, its heading and itself."""
        texts = []
        for number, spans in groupby(self.spans.tolist(), key=itemgetter(0)):
            document = self.documents[number]
            name = document.name or ""
            # A bare number is only a place in a list, or an id.
            title = "" if name.isdecimal() else PurePath(name).stem.replace("_", " ")
            for _, start, end in spans:
                parts = title, document.heading_at(end - 1), document.text[start:end]
                texts.append("\n".join(filter(None, parts)))
        return texts


def cut(document: Document) -> Iterator[tuple[int, int]]:
    """Yields each passage's start and end. Where a paragraph must be cut, the parts overlap."""
    text = document.text
    for start, stop in pairwise(_section_edges(document)):
        while start < stop:
            end = following = min(start + PASSAGE, stop)
            if paragraph := _PARAGRAPH_END.search(text, start + PASSAGE // 4, end):
                end, following = paragraph.span()
            elif end < stop:
                end = _last_break(text, start + PASSAGE // 2, end)
                following = _last_break(text, end - 2 * OVERLAP, end - OVERLAP // 2)
            if words := text[start:end].lstrip():
                yield end - len(words), end - len(words) + len(words.rstrip())
            start = following


def _section_edges(document: Document) -> list[int]:
    """Returns the places that no passage crosses: new pages, and headings that follow text."""
    edges, text = {0, len(document.text)}, document.text
    if document.unit == "page":
        edges.update(offset for offset, _ in document.numbers)
    previous = None
    for offset, _ in document.headings:
        if previous is None or not _ONE_LINE.fullmatch(text, previous, offset):
            edges.add(min(offset, len(text)))
        previous = offset
    return sorted(edges)


def _last_break(text: str, start: int, end: int) -> int:
    """Returns the last end of a sentence in a range, or else of a word, or else `end`."""
    found = _UP_TO_SENTENCE_END.match(text, start, end) or _UP_TO_WORD_END.match(text, start, end)
    return found.end() if found else end
