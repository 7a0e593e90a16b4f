import json
import re
from pathlib import Path

import pytest

from experiments.benchmarks.document_writers import write_pdf
from jaxnlp import qa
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--bfloat16", "--dtype bfloat16"])
def test_training_in_bfloat16_on_a_cpu_is_said_not_to_help(jaxnlp, flags):
    tiny.write_checkpoint(Path("start"))
    tiny.write_questions(Path("train.jsonl"), tiny.made_up_questions(2))
    said = jaxnlp(*f"qa train train.jsonl --model start --out m {flags}".split()).err
    assert ("bfloat16 will not help" in said) == bool(flags)


@pytest.mark.parametrize("out", ["train.jsonl/m", "notes"])
def test_what_cannot_be_saved_is_found_before_training(jaxnlp, monkeypatch, out):
    tiny.write_checkpoint(Path("start"))
    tiny.write_questions(Path("train.jsonl"), tiny.made_up_questions(2))
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("mine")
    monkeypatch.setattr(qa, "train", None)
    command = "qa", "train", "train.jsonl", "--model", "start", "--out", out
    assert out in jaxnlp(*command, status=1).err


@pytest.mark.slow
def test_index_search_and_ask_a_table(jaxnlp):
    tiny.write_checkpoint(Path("start"))
    Path("notes").mkdir()
    write_pdf(Path("notes/a.pdf"), [["The list of the winners."], ["ana won the prize"]])
    Path("notes/b.npy").write_bytes(b"\x93NUMPY\x01\x00")
    made = jaxnlp("qa", "index", "notes", "--out", "index", "--json")
    assert list(json.loads(made.out)["skipped"]) == ["notes/b.npy"]
    found = jaxnlp("qa", "search", "prizes", "--context", "index")
    assert re.fullmatch(r"notes/a.pdf, page 2 \(score .*\)\n  ana won the prize\n", found.out)
    assert not found.err

    Path("notes/c.txt").write_text("bo lost")
    Path("q.csv").write_text("id,asked\n7,who won?\n")
    ask = "qa ask --questions q.csv --context index --model start --always-answer --passages 1"
    assert "--question-column" in jaxnlp(*ask.split(), status=1).err
    answered = jaxnlp(*ask.split(), "--question-column", "asked", "--json")
    assert [json.loads(answered.out)[name] for name in ("id", "page")] == ["7", 2]
    assert re.search("stale.*c.txt", answered.err)
    jaxnlp("qa", "index", "notes", "--out", "index")
    assert not jaxnlp("qa", "search", "lost", "--context", "index").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ask --text a", "either a question"),
        ("ask who --text a --output a.csv", "need --questions"),
        ("ask --questions q.csv --text a -k 2", "leave out --top"),
        ("search who --context index --encoder auto", "give --encoder when it is made"),
        ("search who --context index --context a.txt", "on its own"),
        ("index index --out other", "is an index"),
    ],
)
def test_options_that_would_be_ignored_are_refused(jaxnlp, arguments, message):
    Path("a.txt").write_text("ana won")
    qa.index("a.txt", "index")
    assert message in jaxnlp("qa", *arguments.split(), status=1).err
