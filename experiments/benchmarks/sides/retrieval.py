"""Ranking passages, beside bm25s with stems. Files are JSON Lines with `_id` and `text`."""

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
