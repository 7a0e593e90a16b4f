"""A corpus of Wikipedia's longest articles, from the output of WikiExtractor."""

import html
import re
from collections.abc import Iterator
from hashlib import md5
from typing import NamedTuple

from .corpora import tokenise
from .upstream import Downloads

CORPUS_TOKENS = 8_000_000
FEWEST_PARAGRAPH_WORDS = 10
DOCUMENT = re.compile(r'<doc id="(\d+)" url="[^"]*" title="([^\n]*)">\n(.*?)</doc>', re.DOTALL)
NOT_PROSE = re.compile(r"https?://\S+|<[^>]*>|(?:formula|codice)_\d+")


class Article(NamedTuple):
    page_id: str
    title: str
    text: str

    @property
    def size(self) -> int:
        return len((self.title + self.text).encode())


def corpus(files: Downloads) -> str:
    """One tokenised paragraph to a line."""
    return "".join(article.text for article in _chosen_articles(files))


def article_list(files: Downloads) -> str:
    """Which article each line of the corpus comes from, as its licence asks."""
    rows = [
        (article.page_id, html.unescape(article.title), str(article.text.count("\n")))
        for article in _chosen_articles(files)
    ]
    return "".join("\t".join(row) + "\n" for row in [("page_id", "title", "lines"), *rows])


def _chosen_articles(files: Downloads) -> list[Article]:
    chosen = []
    seen: set[str] = set()
    tokens = 0
    for article in sorted(_articles(files), key=lambda article: -article.size):
        if tokens >= CORPUS_TOKENS:
            break
        lines = [line for line in dict.fromkeys(_paragraphs(article.text)) if line not in seen]
        seen.update(lines)
        tokens += sum(len(line.split()) for line in lines)
        chosen.append(article._replace(text="".join(lines)))
    # Ordering by a hash shuffles the articles in the same way on every version of Python.
    return sorted(chosen, key=lambda article: md5(article.page_id.encode()).digest())


def _articles(files: Downloads) -> Iterator[Article]:
    for file in files:
        for page_id, title, text in DOCUMENT.findall(file.read_bytes().decode()):
            if not title.startswith("List of"):
                yield Article(page_id, title, text)


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in text.split("\n"):
        tokens = tokenise(NOT_PROSE.sub(" ", html.unescape(paragraph)))
        if min(len(paragraph.split(" ")), len(tokens)) >= FEWEST_PARAGRAPH_WORDS:
            yield " ".join(tokens) + "\n"
