"""Features, fit, predict, explain, save and load."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from harness import data_path, squad_articles
from measuring import Case, Side, side

from jaxnlp.files import read_labelled

Examples = list[tuple[str, str]]

SKLEARN = "words, SGD", "words 1-2, SGD", "char 3, SGD"
SLOW_SKLEARN, FASTTEXT = "words + chars, logistic", "dim 32"


class DataSet(NamedTuple):
    name: str
    train: Path
    test: Path
    peers: tuple[str, ...]
    is_usual: bool = False  # neither tiny nor enlarged

    def model(self, kind: str) -> Path:
        return self.train.with_suffix(f".{kind}")


def write_csv(path: Path, examples: Examples) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *examples])
    return path


def _shuffled(examples: Examples) -> Examples:
    """fastText reads its file in order, and some of the sets are sorted by label."""
    return [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]


def read_examples(file: str) -> Examples:
    return list(zip(*read_labelled(data_path(f"classify/{file}")), strict=True))


def public_set(name: str, suffix: str) -> list[Examples]:
    return [_shuffled(read_examples(f"{name}/{part}.{suffix}")) for part in ("train", "test")]


def squad_topics() -> list[Examples]:
    """Which of 44 articles is a question about? No default was chosen on this."""
    examples = _shuffled(
        [
            (question["question"], article["title"])
            for article in squad_articles("squad1_train_part.json.gz")
            for paragraph in article["paragraphs"]
            for question in paragraph["qas"]
        ]
    )
    return [examples[3000:], examples[:3000]]


def recombined(examples: Examples, times: int) -> Examples:
    """Each text joins half of one text with half of another of its class, and a number."""
    by_label: dict[str, list[str]] = {}
    for text, label in examples:
        by_label.setdefault(label, []).append(text)
    draws = iter(np.random.default_rng(0).integers(10**5, size=(times * len(examples), 2)).tolist())
    made = []
    for (text, label), (pick, number) in zip(examples * times, draws, strict=True):
        other = by_label[label][pick % len(by_label[label])]
        made.append((f"{text[: len(text) // 2]} {other[len(other) // 2 :]} {number}", label))
    return made


def _data_sets(folder: Path) -> Iterator[DataSet]:
    trec, banking = public_set("trec", "csv"), public_set("banking77", "csv")
    quick, every = (*SKLEARN, FASTTEXT), (*SKLEARN, FASTTEXT, SLOW_SKLEARN)
    # Character n-grams of long texts take the peers minutes.
    for name, (train, test), peers, is_usual in [
        ("TREC, 200 texts", [part[:200] for part in trec], quick, False),
        ("TREC", trec, every, True),
        ("Banking77", banking, every, True),
        ("Banking77 ×10", [recombined(part, 10) for part in banking], SKLEARN[:1], False),
        ("20 Newsgroups", public_set("20newsgroups", "jsonl.gz"), (*SKLEARN[:2], FASTTEXT), True),
        ("SQuAD topics*", squad_topics(), every, True),
    ]:
        paths = (folder / f"{name.strip('*')} {part}.csv" for part in ("train", "test"))
        yield DataSet(name, *map(write_csv, paths, (train, test)), peers, is_usual)


def _peer(kind: str, job: str, *arguments: Any) -> Side:
    name, prefix = ("fastText", "fasttext") if kind == FASTTEXT else ("scikit-learn", "sklearn")
    return side(f"{name}: {kind}", f"classification.{prefix}_{job}", *arguments)


def _ours(job: str, *arguments: Any) -> Side:
    return side("jaxnlp", f"classification.jaxnlp_{job}", *arguments)


def _accuracy(test: Path, guesses_by_seed: list[list[str]]) -> list[float]:
    labels = np.array(read_labelled(test).labels)
    return [fmean(np.mean(labels == guesses) for guesses in guesses_by_seed)]


def _fit(data: DataSet, model: str, peers: tuple[str, ...]) -> Case:
    is_default, files = model == "logistic", (data.train, data.test)
    return Case(
        "Fit" if is_default else f"Fit, {model}",
        data.name,
        _ours("fit", model, *files, data.model(model)),
        [_peer(kind, "fit", kind, *files, data.model(kind)) for kind in peers],
        ["classify", "train", data.train, "--model", model, "--out", data.model("command")],
        partial(_accuracy, data.test),
        cold_runs=3 if is_default and data.is_usual else 1,
    )


def _predict(data: DataSet, name: str, texts: Path, peers: tuple[str, ...]) -> Case:
    return Case(
        "Predict",
        name,
        _ours("predict", data.model("logistic"), texts),
        [_peer(kind, "predict", data.model(kind), texts) for kind in peers if kind != SLOW_SKLEARN],
        ["classify", "predict", data.model("logistic"), "--input", texts],
        cold_runs=3 if texts == data.test else 1,
    )


def _explain(news: DataSet, folder: Path) -> Iterator[Case]:
    words = " ".join(read_labelled(news.test).texts[:100]).split()
    for count in (10, 300, 3000):
        (path := folder / f"{count} words.txt").write_text(text := " ".join(words[:count]), "utf-8")
        yield Case(
            "Explain",
            f"{count:,} words",
            _ours("explain", news.model("logistic"), path),
            [_peer(SKLEARN[0], "explain", news.model(SKLEARN[0]), path)],
            ["classify", "explain", news.model("logistic"), "--", text],
        )


def cases(folder: Path) -> Iterator[Case]:
    """The later jobs use the models that fitting saves."""
    tiny, trec, banking, tenfold, news, _ = sets = list(_data_sets(folder))
    for data in (tiny, banking, tenfold, news):
        sides = _ours("features", data.train), [_peer("words 1-2", "features", data.train)]
        yield Case("Features", data.name, *sides)
    yield from (_fit(data, "logistic", data.peers) for data in sets)
    yield from (_fit(data, "mlp", ("char 3, MLP",)) for data in (trec, banking))
    yield from (_fit(data, "bag", (FASTTEXT,)) for data in (trec, banking, news))

    first = list(islice(zip(*read_labelled(banking.test), strict=True), 1))
    one = write_csv(folder / "one.csv", first)
    yield from (_predict(banking, "One text", one, peers) for peers in (SKLEARN, (FASTTEXT,)))
    for data in sets[1:]:
        trained = banking if data is tenfold else data  # ten times the texts, for the same model
        yield _predict(trained, data.name, data.test, trained.peers)
    yield from _explain(news, folder)
    for job in ("save", "load"):
        # The quickest pipeline has few features, so one as accurate as jaxnlp is shown too.
        kinds = SKLEARN[0], SKLEARN[0], SLOW_SKLEARN, SKLEARN[0]
        for data, kind in zip((tiny, banking, banking, tenfold), kinds, strict=True):
            sides = _ours(job, data.model("logistic")), [_peer(kind, job, data.model(kind))]
            yield Case(f"{job.title()} a model", data.name, *sides)


def million(folder: Path) -> Iterator[Case]:
    train, test = public_set("banking77", "csv")
    train = recombined(train, 100)
    paths = write_csv(folder / "train.csv", train), write_csv(folder / "test.csv", test)
    yield _fit(DataSet("Banking77 ×100", *paths, ()), "logistic", ())
