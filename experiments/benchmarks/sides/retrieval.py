"""Ranking passages, beside bm25s with stems. A corpus is JSON Lines with `_id` and `text`."""

import gzip
import json
from itertools import cycle
from pathlib import Path
from typing import Any

from sides import Work

TOP = 10


def read_texts(path: str | Path) -> dict[str, str]:
    opener: Any = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8") as file:
        return {record["_id"]: record["text"] for record in map(json.loads, file)}


def top_documents(collection: Any, queries: list[str]) -> list[list[str]]:
    """For each query, the documents in the order of their best passages."""
    ranked = collection.rank_many(queries, 5 * TOP)
    return [list(dict.fromkeys(each.source for each in passages))[:TOP] for passages in ranked]


def jaxnlp_rank(corpus: str, queries: str) -> Work:
    from jaxnlp import qa

    documents, asked = read_texts(corpus), list(read_texts(queries).values())

    def run() -> Any:
        collection = qa.Collection(documents)
        list(collection.rank_many(asked, TOP))
        return collection

    return Work(run, output=lambda collection: top_documents(collection, asked))


def bm25s_terms(texts: list[str]) -> Any:
    import bm25s
    import Stemmer

    stemmer = Stemmer.Stemmer("english")
    return bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False)


def bm25s_index(texts: list[str]) -> Any:
    import bm25s

    index = bm25s.BM25()
    index.index(bm25s_terms(texts), show_progress=False)
    return index


def bm25s_rank(corpus: str, queries: str) -> Work:
    documents, asked = read_texts(corpus), list(read_texts(queries).values())
    names = list(documents)

    def run() -> Any:
        index = bm25s_index(list(documents.values()))
        return index.retrieve(bm25s_terms(asked), k=TOP, show_progress=False).documents

    return Work(run, output=lambda rows: [[names[i] for i in row] for row in rows])


def jaxnlp_folder(folder: str, out: str, queries: list[str]) -> Work:
    from jaxnlp import qa

    def run() -> Any:
        collection = qa.Collection(folder)
        collection.rank(queries[0], TOP)  # the words are indexed for the first query
        return collection

    return Work(
        run,
        save=lambda collection: collection.save(out),
        output=lambda collection: [top[0] for top in top_documents(collection, queries)],
    )


def _paragraphs(path: Path) -> list[str]:
    """A file's paragraphs or pages, by the shortest call of the library that jaxnlp uses."""
    if path.suffix == ".pdf":
        import pypdfium2

        return [page.get_textpage().get_text_bounded() for page in pypdfium2.PdfDocument(path)]
    if path.suffix == ".docx":
        from docx2python import docx2python

        with docx2python(path) as document:
            return document.text.split("\n\n")
    if path.suffix == ".html":
        import lxml.html

        page = lxml.html.fromstring(path.read_text("utf-8"))
        return [each.text_content() for each in page.iter("p")]
    return path.read_text("utf-8").split("\n\n")


def bm25s_folder(folder: str, out: str, queries: list[str]) -> Work:
    def run() -> Any:
        paths = sorted(Path(folder).iterdir())
        corpus = [{"file": p.name, "text": text} for p in paths for text in _paragraphs(p)]
        index = bm25s_index([each["text"] for each in corpus])
        index.corpus = corpus
        return index

    def best_files(index: Any) -> list[str]:
        found = index.retrieve(bm25s_terms(queries), k=1, show_progress=False).documents
        return [top["file"] for [top] in found]

    return Work(run, save=lambda index: index.save(out), output=best_files)


def jaxnlp_open(index: str) -> Work:
    """With every checksum compared, and every document's file looked at for changes."""
    from jaxnlp import qa

    return Work(lambda: qa.Collection.load(index))


def jaxnlp_query(index: str, queries: list[str]) -> Work:
    """One query in each call. Their vectors are made beforehand, if the index has an encoder."""
    from jaxnlp import qa

    collection, asked = qa.Collection.load(index), cycle(queries)
    if encoder := collection.encoder:
        vectors = dict(zip(queries, encoder.encode(queries), strict=True))
        vars(encoder)["encode_blocks"] = lambda blocks, prompt: [vectors[blocks[0][0]][None]]
    return Work(lambda: list(map(str, collection.rank(next(asked), TOP))))


def bm25s_open(index: str) -> Work:
    import bm25s

    return Work(lambda: bm25s.BM25.load(index, load_corpus=True, mmap=True))


def bm25s_query(index: str, queries: list[str]) -> Work:
    loaded, asked = bm25s_open(index).run(), cycle(queries)
    return Work(lambda: loaded.retrieve(bm25s_terms([next(asked)]), k=TOP, show_progress=False))
