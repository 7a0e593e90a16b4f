"""Sentence vectors, training on pairs, and classifiers with a frozen or a fine-tuned encoder."""

import json
import os
import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import data_path, squad_articles
from measuring import Case, Side, side
from sides.encoders import COMPARED, MODEL
from xopen import xopen

from cases.classification import write_csv
from jaxnlp import encoders
from jaxnlp.files import read_labelled

Examples = tuple[list[str], list[str]]

SETS = {
    "trec": "TREC",
    "tweets_emotion": "Emotion",
    "banking77": "Banking77",
    "tweets_es": "Spanish tweets",
}
TUNED = {"encoder": "auto", "fine_tune": True}


def peer(name: str, function: str, *arguments: Any) -> Side:
    if not (python := os.environ.get("JAXNLP_PEERS_PYTHON")):
        sys.exit("set JAXNLP_PEERS_PYTHON to a Python that has setfit and onnxruntime")
    return side(name, f"encoders.{function}", *arguments, python=str(Path(python).absolute()))


def _write(path: Path, value: Any) -> Path:
    path.write_text(json.dumps(value))
    return path


def _examples(name: str, part: str) -> Examples:
    texts, labels = read_labelled(data_path(f"classify/{name}/{part}.csv"))
    return list(texts), list(labels)


def sample(examples: Examples, per_label: int, seed: int) -> Examples:
    texts, labels = (np.array(each, object) for each in examples)
    order = np.random.default_rng(seed).permutation(len(labels))
    chosen = np.concatenate(
        [order[labels[order] == each][:per_label] for each in np.unique(labels)]
    )
    return texts[chosen].tolist(), labels[chosen].tolist()


def _lowest_cosine(expected: np.ndarray, found: list[list[float]]) -> list[float]:
    return [float((expected * found).sum(1).min())]


def _mean_accuracy(labels: list[str], guesses: list[list[str]]) -> list[float]:
    return [float((np.array(guesses) == labels).mean())]


def vectors(folder: Path) -> Iterator[Case]:
    """Each side's score is its lowest cosine with jaxnlp's float32 vectors."""
    exact, short = encoders.load(MODEL, dtype="float32"), _examples("banking77", "test")[0][:3000:3]
    with xopen(data_path("search/cranfield/corpus.jsonl.gz"), encoding="utf-8") as file:
        long = [json.loads(line)["text"] for line in file][::14]
    for name, texts in [
        ("One text", short[:1]),
        ("1,000 short texts", short),
        ("10,000 short texts", _examples("banking77", "train")[0][:10_000]),
        ("100 long texts", long),
    ]:
        table = write_csv(folder / f"{name}.csv", [(text, "") for text in texts])
        path = _write(folder / f"{name}.json", texts)
        rivals = [[peer("sentence-transformers", "sentence_transformers_vectors", path)]]
        if len(texts) > 1:
            sizes = (1, 4) if texts is long else (32, 64)
            rivals.append([peer("ONNX Runtime", "onnx_vectors", path, size) for size in sizes])
        score = partial(_lowest_cosine, exact.encode(texts[:COMPARED]))
        for peers in rivals:
            yield Case(
                "Sentence vectors",
                name,
                side("jaxnlp", "encoders.jaxnlp_vectors", path),
                peers,
                ["embed", "texts", table, "--out", folder / "vectors.npy"],
                score,
                cold_runs=3 if len(texts) == 1 else 1,
            )


def duplicates(folder: Path) -> Iterator[Case]:
    """The score is the share of the texts that nearly repeat an earlier one."""
    encoders.load(MODEL)
    for count in (50, 500, 5000):
        texts = _examples("trec", "train")[0][:count]
        table = write_csv(folder / f"{count}.csv", [(text, "") for text in texts])
        yield Case(
            "Find duplicates",
            f"{count:,} short texts",
            side("jaxnlp", "encoders.jaxnlp_duplicates", table),
            [peer("sentence-transformers", "sentence_transformers_duplicates", table)],
            ["embed", "duplicates", table, "--encoder", MODEL],
            lambda found, count=count: [found / count],
        )


def _training_files(folder: Path, name: str, per_label: int | None) -> tuple[list[Path], Path, Any]:
    """Returns the files of three samples or of all the data, the test file, and its scorer."""
    train, test = _examples(name, "train"), _examples(name, "test")
    samples = [sample(train, per_label, seed) for seed in range(3)] if per_label else [train]
    paths = [
        _write(folder / f"{name} {per_label} {i}.json", each) for i, each in enumerate(samples)
    ]
    return paths, _write(folder / f"{name} test.json", test), partial(_mean_accuracy, test[1])


def _command(examples: Path, *flags: str) -> list[object]:
    """Returns the arguments that train on the same examples, as a table."""
    rows = list(zip(*json.loads(examples.read_text()), strict=True))
    table, out = write_csv(examples.with_suffix(".csv"), rows), examples.with_suffix("")
    return ["classify", "train", table, "--encoder", "auto", *flags, "--out", out]


def frozen(folder: Path) -> Iterator[Case]:
    for name, per_label in [("trec", 8), *((name, None) for name in SETS)]:
        *files, score = _training_files(folder, name, per_label)
        title = f"{SETS[name]}, {per_label} a label" if per_label else SETS[name]
        model = encoders.MULTILINGUAL_MODEL if name == "tweets_es" else MODEL
        encoders.load(model)  # downloads it for every side
        ours = side("jaxnlp", "encoders.jaxnlp_train", *files, {"encoder": "auto"}, False)
        theirs = peer("sentence-transformers, logistic", "logistic_train", *files, model)
        command = _command(files[0][0]) if name in ("trec", "banking77") else ()
        yield Case("Fit, frozen encoder", title, ours, [theirs], command, score)


def few_examples(folder: Path) -> Iterator[Case]:
    """SetFit's defaults take every pair of texts, which for Banking77 would be hours."""
    encoders.load(MODEL)
    for name in ("trec", "tweets_emotion", "banking77"):
        *files, score = _training_files(folder, name, per_label=8)
        peers = [] if name == "banking77" else [peer("SetFit", "setfit_train", *files)]
        ours = side("jaxnlp", "encoders.jaxnlp_train", *files, TUNED, bool(peers))
        title, command = f"{SETS[name]}, 8 a label", _command(files[0][0], "--fine-tune")
        yield Case("Fit, tuned encoder", title, ours, peers, command, score)


def fine_tuned(folder: Path) -> Iterator[Case]:
    encoders.load(MODEL)
    *files, score = _training_files(folder, "banking77", None)
    ours = side("jaxnlp", "encoders.jaxnlp_train", *files, TUNED, False)
    yield Case("Fit, tuned encoder", "Banking77", ours, [], score=score)


def _questions_and_sentences(articles: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """Returns in a random order each sentence that holds an answer, after one of its questions."""
    question_of = {}
    for paragraph in (each for article in articles for each in article["paragraphs"]):
        for question in paragraph["qas"]:
            text, start = paragraph["context"], question["answers"][0]["answer_start"]
            sentence = text[:start].rpartition(". ")[2] + text[start:].partition(". ")[0]
            question_of[sentence] = question["question"]
    found = [(question, sentence) for sentence, question in question_of.items()]
    return random.Random(0).sample(found, len(found))


def pairs(folder: Path) -> Iterator[Case]:
    """The score is the share of unseen questions that are nearest to their own sentence."""
    encoders.load(MODEL)
    articles = squad_articles("squad1_train_part.json.gz")
    test = _write(folder / "test.json", _questions_and_sentences(articles[:5])[:500])
    train = _questions_and_sentences(articles[5:])
    for count in (32, 100, 1000):
        path = _write(folder / f"{count}.json", train[:count])
        yield Case(
            "Train on pairs",
            f"SQuAD*, {count:,} pairs",
            side("jaxnlp", "encoders.jaxnlp_pairs", path, test),
            [peer("sentence-transformers", "sentence_transformers_pairs", path, test)],
            score=lambda share: [share],
        )
