import json
from pathlib import Path

from tests.qa import tiny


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
