"""Indexing and ranking a collection, and opening and querying saved indexes."""

import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import data_path
from measuring import Case, side
from sides.retrieval import TOP, bm25s_index, read_texts

from cases.documents import wikipedia_passages, write_documents
from jaxnlp import encoders, qa

CRANFIELD = "search/cranfield/corpus.jsonl.gz", "search/cranfield/queries.jsonl"


def ndcg(rankings: list[list[str]]) -> list[float]:
    """The mean nDCG@10 of a ranking for each of Cranfield's queries; relevance is yes or no."""
    relevant = defaultdict(set)
    for line in data_path("search/cranfield/qrels.tsv").read_text().splitlines()[1:]:
        query, document, _ = line.split()
        relevant[query].add(document)
    discounts, scores = 1 / np.log2(np.arange(2, TOP + 2)), []
    for query, ranking in zip(read_texts(data_path(CRANFIELD[1])), rankings, strict=True):
        gain = sum(discounts[i] for i, name in enumerate(ranking) if name in relevant[query])
        scores.append(gain / discounts[: len(relevant[query])].sum())
    return [float(np.mean(scores))]


def cranfield(folder: Path) -> Iterator[Case]:
    paths = list(map(data_path, CRANFIELD))
    yield Case(
        "Index and rank",
        "Cranfield, 225 queries",
        side("jaxnlp", "retrieval.jaxnlp_rank", *paths),
        [side("bm25s", "retrieval.bm25s_rank", *paths)],
        score=ndcg,
    )


def with_random_vectors(encoder: encoders.SentenceEncoder) -> encoders.SentenceEncoder:
    """Spares the encoding of every passage. A vector's values do not change the time to rank it."""
    rng = np.random.default_rng(0)
    vars(encoder)["encode_blocks"] = lambda blocks, prompt: (
        rng.standard_normal((len(block), encoder.width), np.float32) for block in blocks
    )
    return encoder


def saved_index(folder: Path) -> Iterator[Case]:
    for count in (1000, 10_000, 100_000):
        (place := folder / str(count)).mkdir()
        yield from _saved_index(place, count)


def _saved_index(folder: Path, count: int) -> Iterator[Case]:
    passages = wikipedia_passages(count)
    write_documents(documents := folder / "documents", passages, ".txt")
    words, vectors, theirs = folder / "words", folder / "vectors", folder / "bm25s"
    qa.index(documents, words, encoding="utf-8")
    qa.index(documents, vectors, encoding="utf-8", encoder=with_random_vectors(encoders.load()))
    bm25s_index(passages).save(theirs, corpus=passages, show_progress=False)
    questions = qa.read_questions(data_path("qa/xquad.en.json"))
    queries = [each.question for each in random.Random(0).sample(questions, 100)]
    for job, function, more in [("Open an index", "open", []), ("Rank", "query", [queries])]:
        for index, name, peers in [
            (words, "passages", [side("bm25s", f"retrieval.bm25s_{function}", theirs, *more)]),
            (vectors, "passages with vectors", []),
        ]:
            ours = side("jaxnlp", f"retrieval.jaxnlp_{function}", index, *more)
            command = ["qa", "search", queries[0], "--context", index] if more else []
            yield Case(job, f"{count:,} {name}", ours, peers, command)
