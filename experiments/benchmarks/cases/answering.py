"""Answering questions, searching a folder, and fine-tuning."""

import json
import os
import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import data_path, squad_articles
from measuring import Case, Side, run_side, side

from jaxnlp import qa
from jaxnlp.encoders.running import fastest_dtype

SMALL_MODEL = "deepset/tinyroberta-squad2"
FLOAT32 = "--dtype", "float32"  # as the peers compute


def peer(name: str, function: str, *arguments: Any) -> Side:
    if not (python := os.environ.get("JAXNLP_PEERS_PYTHON")):
        sys.exit("set JAXNLP_PEERS_PYTHON to a Python that has transformers 4.57 and onnxruntime")
    return side(name, f"answering.{function}", *arguments, python=str(Path(python).absolute()))


def write_sample(folder: Path, name: str, count: int) -> Path:
    questions = random.Random(0).sample(qa.read_questions(data_path(f"qa/{name}")), count)
    records = [
        {
            "question": each.question,
            "context": each.context,
            "answers": {"text": each.answers, "answer_start": each.starts},
        }
        for each in questions
    ]
    (path := folder / f"{count} of {name.split('.')[0]}.jsonl").write_text(
        "\n".join(map(json.dumps, records))
    )
    return path


def write_articles(folder: Path) -> Path:
    """XQuAD's 48 articles, named by number so that no title helps the ranking."""
    (folder := folder / "articles").mkdir()
    for number, article in enumerate(squad_articles("xquad.en.json")):
        text = "\n\n".join(paragraph["context"] for paragraph in article["paragraphs"])
        (folder / f"{number:02}.txt").write_text(text, "utf-8")
    return folder


def f1(path: Path, answers: list[str] | None) -> list[float] | None:
    return [qa.score(qa.read_questions(path), answers).f1 / 100] if answers else None


def answers(folder: Path) -> Iterator[Case]:
    qa.load()  # downloads the model for every side
    one, usual, tenfold = (write_sample(folder, "squad2_dev_half.json.gz", n) for n in (1, 50, 500))
    run_side(peer("", "onnx_export", usual, exported := folder / "model.onnx"))
    for name, path in [("One question", one), ("50 questions", usual), ("500 questions", tenfold)]:
        engines = [peer("ONNX Runtime", "onnx_answer", path, exported)]
        engines += [peer("PyTorch", "torch_answer", path)] * (path is one)
        # Only the pipeline goes on from logits to answers.
        pipeline = peer("transformers pipeline", "pipeline_answer", path)
        command = ["qa", "evaluate", path, *FLOAT32]
        for each in [pipeline, *engines]:
            yield Case(
                "Answer",
                name,
                side("jaxnlp", "answering.jaxnlp_answer", path),
                [each],
                command if each is pipeline and path is not tenfold else (),
                partial(f1, path) if path is not one else lambda _: None,
                cold_runs=3 if path is one and each is pipeline else 1,
            )
        if path is not one and fastest_dtype() == "bfloat16":
            ours = side("jaxnlp", "answering.jaxnlp_answer", path, "bfloat16")
            narrow = peer("transformers pipeline: bfloat16", "pipeline_answer", path, "bfloat16")
            yield Case("Answer, bfloat16", name, ours, [pipeline, narrow], score=partial(f1, path))
            yield Case("Answer, bfloat16", name, ours, engines, score=partial(f1, path))


def search(folder: Path) -> Iterator[Case]:
    path, articles = write_sample(folder, "xquad.en.json", 1), write_articles(folder)
    yield Case(
        "Ask a folder",
        "48 articles",
        side("jaxnlp", "answering.jaxnlp_search", path, articles),
        [peer("transformers pipeline", "pipeline_search", path, articles)],
        ["qa", "ask", qa.read_questions(path)[0].question, "--context", articles, *FLOAT32],
    )


def fine_tuning(folder: Path) -> Iterator[Case]:
    """With a model of six layers: the default one would take PyTorch many minutes."""
    qa.load(SMALL_MODEL)
    for count in (2, 8, 80):
        path = write_sample(folder, "squad1_train_part.json.gz", count)
        yield Case(
            "Fine-tune",
            f"{count} questions",
            side("jaxnlp", "answering.jaxnlp_fine_tune", SMALL_MODEL, path, folder / "ours"),
            [peer("PyTorch", "torch_fine_tune", SMALL_MODEL, path, folder / "theirs")],
            ["qa", "train", path, "--model", SMALL_MODEL, "--epochs", 1, "--out", folder / "ours"],
        )
