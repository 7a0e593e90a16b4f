"""Plain text from treebanks, storybooks and novels in TEI."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from .upstream import Downloads

TEI = "{http://www.tei-c.org/ns/1.0}"
PARAGRAPH_TAGS = {f"{TEI}p", f"{TEI}l"}  # prose, a line of verse
LEFT_OUT_TAGS = {f"{TEI}note", f"{TEI}head"}
FEWEST_NOVEL_TOKENS = 3


def unchanged(files: Downloads) -> str:
    return "".join(file.read_bytes().decode() for file in files)


def treebank_sentences(files: Downloads) -> str:
    """The sentences of CoNLL-U files, one to a line."""
    return as_lines(re.findall(r"^# text = (.*)", unchanged(files), re.MULTILINE))


def stories(files: Downloads) -> str:
    """One story to a line. In a file, ## stands between the title, each page and the credits."""
    pages_by_story = (file.read_text(encoding="utf-8").split("\n##")[1:-1] for file in files)
    return as_lines(" ".join(pages) for pages in pages_by_story)


def novels(files: Downloads) -> str:
    """One paragraph to a line."""
    bodies = (ElementTree.fromstring(file.read_bytes()).iter(f"{TEI}body") for file in files)
    return as_lines(paragraph for body in bodies for paragraph in _paragraphs(next(body)))


def tokenised_novels(files: Downloads) -> str:
    paragraphs = map(tokenise, novels(files).splitlines())
    return as_lines(" ".join(tokens) for tokens in paragraphs if len(tokens) >= FEWEST_NOVEL_TOKENS)


def tokenise(text: str) -> list[str]:
    """Lower-cased runs of letters."""
    return re.findall(r"[^\W\d_]+", text.lower())


def as_lines(texts: Iterable[str]) -> str:
    """Each text that is not blank on one line, with single spaces."""
    return "".join(" ".join(words) + "\n" for words in map(str.split, texts) if words)


def _paragraphs(element: ElementTree.Element) -> Iterator[str]:
    if element.tag in PARAGRAPH_TAGS:
        yield _text_of(element)
    elif element.tag not in LEFT_OUT_TAGS:
        for child in element:
            yield from _paragraphs(child)


def _text_of(element: ElementTree.Element) -> str:
    if element.tag in LEFT_OUT_TAGS:
        return ""
    return (element.text or "") + "".join(_text_of(child) + (child.tail or "") for child in element)
