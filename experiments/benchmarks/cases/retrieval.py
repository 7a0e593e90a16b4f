"""Indexing and ranking a collection, and opening and querying a large saved index."""

import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import data_path
from measuring import Case, side
from sides.retrieval import TOP, bm25s_index, read_texts
from xopen import xopen

from jaxnlp import encoders, qa

CRANFIELD = "search/cranfield/corpus.jsonl.gz", "search/cranfield/queries.jsonl"
PASSAGE_WORDS, PASSAGES_IN_FILE = 100, 50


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


def write_passages(folder: Path, count: int) -> list[str]:
    """Files of paragraphs from Wikipedia, which overlap a little if there is too little text."""
    with xopen(data_path("embed/en_wikipedia.txt.gz"), encoding="utf-8") as file:
        words = file.read(count * PASSAGE_WORDS * 7).split()
    starts = np.linspace(0, len(words) - PASSAGE_WORDS, count, dtype=int)
    passages = [" ".join(words[start : start + PASSAGE_WORDS]) for start in starts]
    folder.mkdir()
    for first in range(0, count, PASSAGES_IN_FILE):
        text = "\n\n".join(passages[first : first + PASSAGES_IN_FILE])
        (folder / f"{first}.txt").write_text(text, "utf-8")
    return passages


def with_random_vectors(encoder: encoders.SentenceEncoder) -> encoders.SentenceEncoder:
    """Spares the encoding of every passage. A vector's values do not change the time to rank it."""
    rng = np.random.default_rng(0)
    vars(encoder)["encode_blocks"] = lambda blocks, prompt: (
        rng.standard_normal((len(block), encoder.width), np.float32) for block in blocks
    )
    return encoder


def saved_index(folder: Path, count: int = 100_000) -> Iterator[Case]:
    passages = write_passages(documents := folder / "documents", count)
    words, vectors, theirs = folder / "words", folder / "vectors", folder / "bm25s"
    qa.index(documents, words, encoding="utf-8")
    qa.index(documents, vectors, encoding="utf-8", encoder=with_random_vectors(encoders.load()))
    bm25s_index(passages).save(theirs, corpus=passages)
    questions = qa.read_questions(data_path("qa/xquad.en.json"))
    queries = [each.question for each in random.Random(0).sample(questions, 100)]
    for job, function, more in [("Open an index", "open", []), ("Rank", "query", [queries])]:
        ours, peer = f"retrieval.jaxnlp_{function}", f"retrieval.bm25s_{function}"
        name, peers = f"{count:,} passages", [side("bm25s", peer, theirs, *more)]
        yield Case(job, name, side("jaxnlp", ours, words, *more), peers)
        yield Case(job, f"{name} with vectors", side("jaxnlp", ours, vectors, *more), [])
