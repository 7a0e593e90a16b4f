"""Reads HTML with lxml, and Markdown with markdown-it. Places are lines of the file."""

import re
from collections.abc import Iterator
from typing import Any

from jaxnlp.errors import FileError
from jaxnlp.files.documents.document import RAISED, Document, nest_headings
from jaxnlp.files.streams import InputFile

_LINE_END = re.compile(r"\r\n?|\n")
_WORDS_OR_SPACE = re.compile(r"(?P<space>\s+)|\S+(?: \S+)*")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_NOT_SHOWN = ("title", "script", "style", "template", "svg", "nav")
_BLOCKS = (
    "address article aside blockquote caption dd details div dl dt figcaption figure footer form "
    "header hr li main ol option p pre section summary table tr ul"
)
# What parts an element from the text around it. The longest of those that meet is written.
_GAPS = {"td": " ", "th": " ", "br": " "} | dict.fromkeys([*_BLOCKS.split(), *_HEADINGS], "\n\n")


def read_markdown(file: InputFile) -> Document:
    """Returns a Markdown file's text as it is written, with its headings."""
    from markdown_it import MarkdownIt
    from mdit_py_plugins.front_matter import front_matter_plugin

    text = file.read_text()
    line_starts = [0, *(end.end() for end in _LINE_END.finditer(text))]
    tokens = MarkdownIt().use(front_matter_plugin).disable("inline").parse(text)
    headings = [
        (line_starts[token.map[0]], int(token.tag[1]), tokens[i + 1].content)
        for i, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]
    return Document(text, file.name, headings=nest_headings(headings))


def read_html(file: InputFile) -> Document:
    """Returns the text that a web page shows, without its menus. Nothing is fetched or run."""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring(_LINE_END.sub("\n", file.read_text() + "\n").encode(), parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise FileError(f"cannot read {file.name} as HTML: {fatal[0].message.strip()}")
    parts, headings, size, gap, line = [], [], 0, "", 1
    lines: list[tuple[int, int]] = []
    for event, element, text in _in_reading_order(root):
        gap = max(gap, _GAPS.get(element.tag, ""), key=len)
        if event == "start":
            line = max(line, element.sourceline or 1)
            if element.tag in _HEADINGS:
                title = "".join(element.itertext(etree.Element)).strip().removesuffix("¶")
                headings.append((size + len(gap) if size else 0, int(element.tag[1]), title))
        for piece in _WORDS_OR_SPACE.finditer(text):
            if piece["space"]:
                gap, line = gap or " ", line + piece[0].count("\n")
                continue
            parts.append(gap + piece[0] if size else piece[0])
            size, gap = size + len(parts[-1]), ""
            if not lines or lines[-1][1] != line:
                lines.append((size - len(piece[0]), line))
    return Document("".join(parts), file.name, "line", lines, nest_headings(headings))


def _in_reading_order(root: Any) -> Iterator[tuple[str, Any, str]]:
    """Yields each start and end of an element, with the text that is shown after it."""
    from lxml import etree

    if root is None:
        return
    walk = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
    for event, element in walk:
        if event != "start":
            yield event, element, element.tail or ""
        elif element.tag in _NOT_SHOWN or "hidden" in element.attrib:
            walk.skip_subtree()
        elif element.tag == "sup":
            yield event, element, (element.text or "").translate(RAISED)
        else:
            yield event, element, element.text or ""
