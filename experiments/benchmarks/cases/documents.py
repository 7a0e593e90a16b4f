"""Indexing a folder of text, HTML, Word or PDF files, beside their own libraries and bm25s."""

import html
import re
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

from document_writers import paragraph, write_pdf, write_word
from harness import data_path
from measuring import Case, side
from xopen import xopen

PASSAGE_WORDS, PASSAGES_IN_FILE = 100, 50
QUERIES, QUERY_WORDS = 100, 10
ENDINGS = {"text": ".txt", "HTML": ".html", "Word": ".docx", "PDF": ".pdf"}


def wikipedia_passages(count: int) -> list[str]:
    """Returns runs of words, which overlap a little if there is too little text."""
    with xopen(data_path("embed/en_wikipedia.txt.gz"), encoding="utf-8") as file:
        words = file.read(count * PASSAGE_WORDS * 7).split()
    starts = (i * (len(words) - PASSAGE_WORDS) // (count - 1) for i in range(count))
    return [" ".join(words[start : start + PASSAGE_WORDS]) for start in starts]


def write_documents(folder: Path, passages: list[str], ending: str) -> None:
    """Writes files that are named by their numbers. A passage is a paragraph, or a PDF's page."""
    folder.mkdir()
    for number, first in enumerate(range(0, len(passages), PASSAGES_IN_FILE)):
        path, some = folder / f"{number}{ending}", passages[first : first + PASSAGES_IN_FILE]
        if ending == ".pdf":
            plain = (re.sub(r"[^ -~]|[()\\]", " ", each) for each in some)  # as the writer needs
            write_pdf(path, [textwrap.wrap(each, 90) for each in plain])
        elif ending == ".docx":
            write_word(path, *map(paragraph, some), declares_relations=True)
        elif ending == ".html":
            path.write_text("\n".join(f"<p>{html.escape(each)}</p>" for each in some), "utf-8")
        else:
            path.write_text("\n\n".join(some), "utf-8")


def _share_found(expected: list[int], found: list[str]) -> list[float]:
    return [fmean(int(Path(name).stem) == n for name, n in zip(found, expected, strict=True))]


def cases(folder: Path) -> Iterator[Case]:
    """The score is the share of quotations for which the best passage is in the right file."""
    for kind, ending in ENDINGS.items():
        for count in (100, 1000, 10_000):
            passages, documents = wikipedia_passages(count), folder / f"{kind} {count}"
            write_documents(documents, passages, ending)
            quoted = range(0, count, count // QUERIES)
            queries = [" ".join(passages[i].split()[:QUERY_WORDS]) for i in quoted]
            ours, theirs = (
                side(name, f"retrieval.{name}_folder", documents, f"{documents} {name}", queries)
                for name in ("jaxnlp", "bm25s")
            )
            yield Case(
                f"Index {kind} files",
                f"Wikipedia, {count:,} passages",
                ours,
                [theirs],
                ["qa", "index", documents, "--out", f"{documents} command"],
                partial(_share_found, [i // PASSAGES_IN_FILE for i in quoted]),
            )
