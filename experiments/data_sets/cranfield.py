"""The Cranfield retrieval collection, in the layout of the BEIR benchmarks."""

import re

from .corpora import unchanged
from .tables import json_lines
from .upstream import Downloads


def _elements(files: Downloads, tag: str) -> list[str]:
    """The text of each element with this tag. The files have no single root, so are not XML."""
    found = re.findall(f"<{tag}>(.*?)</{tag}>", unchanged(files), re.DOTALL)
    return [" ".join(text.split()) for text in found]


def corpus(files: Downloads) -> str:
    columns = zip(*(_elements(files, tag) for tag in ("docno", "title", "text")), strict=True)
    return json_lines({"_id": id_, "title": title, "text": text} for id_, title, text in columns)


def queries(files: Downloads) -> str:
    """The judgments number the queries by position, not by their `<num>`."""
    numbered = enumerate(_elements(files, "title"), 1)
    return json_lines({"_id": str(number), "text": text} for number, text in numbered)


def judgments(files: Downloads) -> str:
    """The relevant pairs of a query and an abstract, all with the same score."""
    rows = map(str.split, unchanged(files).splitlines())
    relevant = [f"{query}\t{doc}\t1\n" for query, _, doc, score in rows if int(score) > 0]
    return "query-id\tcorpus-id\tscore\n" + "".join(relevant)
