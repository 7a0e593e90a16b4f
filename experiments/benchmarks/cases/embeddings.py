"""word2vec, vector queries and vector files."""

import gzip
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import data_path
from measuring import Case, Side, side

from jaxnlp import embed

ENGLISH_TESTS = "questions-words.txt", "wordsim353.tsv", "simlex999.txt"
SPANISH_TESTS = "es_wordsim353.tsv", "es_simlex999.tsv"
METHODS = {"skipgram": "Skip-gram", "cbow": "CBOW"}


def _text(name: str) -> str:
    return gzip.decompress(data_path(f"embed/{name}.txt.gz").read_bytes()).decode()


def _scores(tests: tuple[str, ...], path: str) -> list[float]:
    vectors = embed.load(path)
    found = (vectors.evaluate(data_path(f"embed/eval/{test}")) for test in tests)
    return [s.accuracy if isinstance(s, embed.AnalogyScores) else s.spearman for s in found]


def _pair(job: str, *arguments: Any) -> tuple[Side, list[Side]]:
    peer = side("gensim", f"embeddings.gensim_{job}", *arguments)
    return side("jaxnlp", f"embeddings.jaxnlp_{job}", *arguments), [peer]


def word2vec(folder: Path) -> Iterator[Case]:
    english, spanish = _text("en_wikipedia"), _text("es_novels")
    tenth = english[: english.index("\n", len(english) // 10)]
    corpora = [
        ("20,000 words", tenth[:120_000], (), False),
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
                is_charted = is_usual and bool(suffix)
                score = partial(_scores, tests)
                yield Case(job, name, ours, [peer], command, score, is_charted=is_charted)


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
        case = partial(Case, input=f"{count:,} words", is_charted=count == 20_000)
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
            cases.append(case(job, ours=ours, peers=peers, command=command and ["embed", *command]))
    jobs = list(dict.fromkeys(case.job for case in cases))
    yield from sorted(cases, key=lambda case: jobs.index(case.job))
