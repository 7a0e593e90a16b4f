"""word2vec, subwords, phrases, vector queries and vector files."""

import gzip
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import spanish_analogies
from harness import data_path
from measuring import Case, Side, side

from jaxnlp import embed
from jaxnlp.embed import evaluation
from jaxnlp.files.vectors.evaluation_sets import read_word_test

ENGLISH_TESTS = "questions-words.txt", "wordsim353.tsv", "simlex999.txt"
SPANISH_TESTS = "es_wordsim353.tsv", "es_simlex999.tsv"
METHODS = {"skipgram": "Skip-gram", "cbow": "CBOW"}
TINY = 120_000  # characters


def _text(name: str) -> str:
    return gzip.decompress(data_path(f"embed/{name}.txt.gz").read_bytes()).decode()


def _scores(tests: tuple[str, ...], path: str) -> list[float]:
    vectors = embed.load(path)
    return [_figure(vectors.evaluate(data_path(f"embed/eval/{test}"))) for test in tests]


def _figure(scores: embed.AnalogyScores | embed.PairScores) -> float:
    return scores.accuracy if isinstance(scores, embed.AnalogyScores) else scores.spearman


def _scores_with_unseen_words(tests: list[Path], asked: list[str], path: str) -> list[float]:
    stored = np.load(path)
    vector_of = dict(zip(asked, stored["asked"], strict=True))

    def lookup(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        return np.array([vector_of[word.lower()] for word in words]), np.ones(len(words), bool)

    vocabulary = stored["words"].tolist(), stored["matrix"]
    return [_figure(evaluation.evaluate(test, *vocabulary, lookup)) for test in tests]


def _words_of(test: Path) -> set[str]:
    analogies, pairs = read_word_test(test)
    items = [question.words for question in analogies] or [pair[:2] for pair in pairs]
    return {word.lower() for item in items for word in item}


def _pair(job: str, *arguments: Any) -> tuple[Side, list[Side]]:
    peer = side("gensim", f"embeddings.gensim_{job}", *arguments)
    return side("jaxnlp", f"embeddings.jaxnlp_{job}", *arguments), [peer]


def word2vec(folder: Path) -> Iterator[Case]:
    english, spanish = _text("en_wikipedia"), _text("es_novels")
    tenth = english[: english.index("\n", len(english) // 10)]
    corpora = [
        ("20,000 words", english[:TINY], (), False),
        ("Wikipedia, 0.8M words", tenth, ENGLISH_TESTS, False),
        ("Wikipedia, 8M words", english, ENGLISH_TESTS, True),
        ("Spanish novels*, 2.4M words", spanish, SPANISH_TESTS, True),
    ]
    for method, job in METHODS.items():
        for number, (name, text, tests, is_usual) in enumerate(corpora):
            (corpus := folder / f"corpus{number}.txt").write_text(text, "utf-8")
            out = folder / f"{method}{number}"
            ours = side("jaxnlp", "embeddings.jaxnlp_train", method, corpus, f"{out}.bin")
            command = ["embed", "train", corpus, "--method", method, "--out", out]
            # The defaults are the slower of the two, but they are what most people run.
            for suffix in (", tuned", "")[: 1 + is_usual]:
                arguments = method + suffix, corpus, f"{out} gensim{suffix}.bin"
                peer = side(f"gensim{suffix}", "embeddings.gensim_train", *arguments)
                score = partial(_scores, tests)
                yield Case(job, name, ours, [peer], command, score)


def subwords(folder: Path) -> Iterator[Case]:
    """Every side makes 3 epochs with fastText's other defaults."""
    (folder / "es_analogies.txt").write_text(spanish_analogies.text(), "utf-8")
    english = _text("en_wikipedia")
    corpora = {
        "tiny": ("20,000 words", english[:TINY], ENGLISH_TESTS[1:]),
        "es": ("Spanish novels, 2.4M words", _text("es_novels"), SPANISH_TESTS),
        "en": (
            "Wikipedia, 2M words",
            english[: english.index("\n", len(english) // 4)],
            ENGLISH_TESTS,
        ),
    }
    for key, (name, text, test_names) in corpora.items():
        tests = [data_path(f"embed/eval/{test}") for test in test_names]
        if key == "es":
            tests.insert(0, folder / "es_analogies.txt")
        (place := folder / key).mkdir()
        (corpus := place / "corpus.txt").write_text(text, "utf-8")
        asked = sorted(set().union(*map(_words_of, tests)))
        (place / "asked.txt").write_text("\n".join(asked), "utf-8")
        for method in METHODS:
            ours, *peers = (
                side(
                    each,
                    f"embeddings.{each.lower()}_subwords",
                    method,
                    corpus,
                    place / f"{each}-{method}.npz",
                )
                for each in ("jaxnlp", "gensim", "fastText")
            )
            score = partial(_scores_with_unseen_words, tests, asked)
            command = ["embed", "train", corpus, "--method", method, "--subwords", "--epochs", 3]
            command += ["--out", place / method]
            for peer in peers:
                yield Case(f"{METHODS[method]}, subwords", name, ours, [peer], command, score)


def phrases(folder: Path) -> Iterator[Case]:
    """The score is the corpus's length once its phrases are joined, in millions of words."""
    english = _text("en_wikipedia")
    for name, text in [
        ("20,000 words", english[:TINY]),
        ("Spanish novels, 2.4M words", _text("es_novels")),
        ("Wikipedia, 8M words", english),
    ]:
        (corpus := folder / f"{name}.txt").write_text(text, "utf-8")
        yield Case("Phrases", name, *_pair("phrases", corpus), score=lambda words: [words / 1e6])


def host(folder: Path) -> Iterator[Case]:
    """The host's share of word2vec, which bounds what an accelerator can gain."""
    (path := folder / "corpus.txt").write_text(_text("en_wikipedia"), "utf-8")
    for job, function in [("Encode a corpus", "encode"), ("Feed an epoch", "feed")]:
        ours = side("jaxnlp", f"embeddings.jaxnlp_{function}", path)
        yield Case(job, "Wikipedia, 8M words", ours, [])


def vectors(folder: Path) -> Iterator[Case]:
    """Random vectors of 100 dimensions. The analogies' words come first, so all are asked."""
    analogies = data_path("embed/eval/questions-words.txt")
    lines = analogies.read_text("utf-8").lower().splitlines()
    known = sorted({word for line in lines if line[0] != ":" for word in line.split()})
    cases = []
    for count in (1000, 20_000, 200_000):
        words = [*known, *(f"word{i}" for i in range(count - len(known)))]
        matrix = np.random.default_rng(0).standard_normal((count, 100), "f4")
        binary, text = folder / f"{count}.bin", folder / f"{count}.txt"
        for path in (binary, text):
            embed.Vectors.from_arrays(words, matrix).export(path)
        for job, (ours, peers), command in [
            ("Neighbours", _pair("neighbors", binary, "king"), ["neighbors", binary, "king"]),
            (
                "19,544 analogies",
                _pair("analogies", binary, analogies),
                ["evaluate", binary, analogies],
            ),
            ("Load .bin", _pair("load", binary), []),
            ("Load .txt", _pair("load", text), []),
            (
                "Export .bin",
                _pair("export", binary, folder / "out.bin"),
                ["export", binary, folder / "out.bin"],
            ),
            (
                "Export .txt",
                _pair("export", binary, folder / "out.txt"),
                ["export", binary, folder / "out.txt"],
            ),
        ]:
            cases.append(
                Case(job, f"{count:,} words", ours, peers, command and ["embed", *command])
            )
    jobs = list(dict.fromkeys(case.job for case in cases))
    yield from sorted(cases, key=lambda case: jobs.index(case.job))
