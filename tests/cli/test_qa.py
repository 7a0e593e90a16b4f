import json
from pathlib import Path

import pytest

from tests.qa import tiny


@pytest.mark.slow
def test_train_evaluate_and_ask(jaxnlp):
    tiny.write_checkpoint(Path("start"))
    tiny.write_questions(Path("train.jsonl"), tiny.made_up_questions(200))
    jaxnlp(
        "qa",
        "train",
        "train.jsonl",
        "--model",
        "start",
        "--out",
        "m",
        "--epochs",
        6,
        "--learning-rate",
        0.01,
    )
    scores = json.loads(
        jaxnlp("qa", "evaluate", "train.jsonl", "--model", "m", "--sample", 30, "--json").out
    )
    assert (scores["exact_match"] > 90, scores["f1"] > 90, scores["questions"]) == (True, True, 30)

    Path("notes").mkdir()
    Path("notes/a.txt").write_text("filler the prize went to nobody")
    Path("notes/b.txt").write_bytes(b"filler\r\nthe prize went to flo filler\x1b")
    out = jaxnlp("qa", "ask", "who won?", "--context", "notes", "--model", "m").out.splitlines()
    assert (out[0], out[2]) == ("flo", "  filler the prize went to [[flo]] filler\\x1b")
    assert out[1].endswith("notes/b.txt, line 2")
    found = json.loads(
        jaxnlp("qa", "ask", "who won?", "--context", "notes/b.txt", "--model", "m", "--json").out
    )
    assert (found["start"], found["end"]) == (26, 29)
    nothing = jaxnlp(
        "qa", "ask", "who won?", "--context", "-", "--model", "m", stdin="the prize went to nobody"
    )
    assert nothing.out.startswith("No answer")


def test_the_advice_on_a_missing_column_works(jaxnlp):
    tiny.write_checkpoint(Path("start"))
    Path("a.csv").write_text("question,review,answer\nwho won,ana won the prize,ana\n")
    command = "qa", "evaluate", "a.csv", "--model", "start"
    assert "--context-column" in jaxnlp(*command, status=1).err
    assert "on 1 questions" in jaxnlp(*command, "--context-column", "review").out


@pytest.mark.parametrize("victim", ["train.jsonl", "held.jsonl", "start/vocab.txt"])
def test_training_never_writes_over_what_it_reads(jaxnlp, victim):
    tiny.write_checkpoint(Path("start"))
    for name in ("train.jsonl", "held.jsonl"):
        tiny.write_questions(Path(name), tiny.made_up_questions(2))
    before = Path(victim).read_bytes()
    command = "qa train train.jsonl --validation held.jsonl --model start --out m --history"
    assert "the input" in jaxnlp(*command.split(), victim, status=1).err
    assert Path(victim).read_bytes() == before
