import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from jaxnlp import classify
from jaxnlp.cli.demo import SAMPLE
from jaxnlp.files import read_labelled
from tests.samples import topic_texts

PARCEL, PASSWORD = "where is my parcel", "I forgot my password"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    classify.train(*read_labelled(SAMPLE)).save(folder)
    return folder


@pytest.mark.slow
def test_the_demo_runs_and_so_do_the_commands_it_suggests(jaxnlp):
    out = jaxnlp("demo").out
    assert "model-written" in out
    assert float(out.split("accuracy ")[1][:5]) > 0.8
    commands = [shlex.split(line)[1:] for line in out.splitlines() if line.startswith("  jaxnlp")]
    outputs = [jaxnlp(*command).out for command in commands]
    assert outputs[0].startswith("held-out accuracy")
    assert outputs[1] == "delivery\n"
    assert outputs[2].startswith("account")


@pytest.mark.slow
def test_help_does_not_import_jax():
    program = "import sys; from jaxnlp import cli; cli.run(['classify', 'train', '--help']); "
    program += "assert not {'jax', 'numpy'} & set(sys.modules)"
    assert b"--text-column" in subprocess.check_output([sys.executable, "-c", program])


@pytest.mark.slow
def test_options_reach_the_model_and_json_reaches_programs(jaxnlp):
    options = "--model mlp --hidden 32,8 --dropout 0.1 --words 1-3 --characters none --balanced"
    trained = jaxnlp(
        "classify", "train", "-", "--out", "m", "--json", *options.split(), stdin=SAMPLE.read_text()
    )
    assert json.loads(trained.out)["examples"] == 160
    loaded = classify.load("m")
    assert loaded.architecture == classify.MLP((32, 8), dropout=0.1)
    assert (loaded.features.config.words.largest, loaded.features.config.characters) == (3, None)
    scores = json.loads(jaxnlp("classify", "evaluate", "m", SAMPLE, "--json").out)
    assert (scores["examples"], len(scores["confusion"])) == (160, 4)
    assert scores["accuracy"] > 0.9


@pytest.mark.slow
def test_even_a_tiny_file_gets_a_held_out_score(jaxnlp):
    Path("d.csv").write_text("text,label\n" + "".join(f"good {i},p\nbad {i},n\n" for i in range(5)))
    assert (
        jaxnlp("classify", "train", "d.csv", "--out", "m").out
        == "held-out accuracy 1.000 on 10 examples\n"
    )
    assert (
        "by fold: 1.000, 1.000." in jaxnlp("classify", "cross-validate", "d.csv", "--folds", 2).out
    )
    jaxnlp("classify", "train", "d.csv", "--out", "m", "--validation", "d.csv", "--patience", 1)
    assert len(classify.load("m").training.history) == 2


def test_every_line_gets_a_prediction_in_order(jaxnlp, model):
    lines = f"{PARCEL}, please\n{PASSWORD}\u2028now\n\nrefund, or exchange\n{PARCEL}"
    Path("new.txt").write_text(lines, "utf-8")
    from_file = jaxnlp("classify", "predict", model, "--input", "new.txt")
    labels = from_file.out.splitlines()
    assert labels[:2] + labels[3:] == ["delivery", "account", "returns", "delivery"]
    assert "no known n-gram" in from_file.err
    assert "line 3" in from_file.err
    assert jaxnlp("classify", "predict", model, stdin=lines).out == from_file.out


def test_a_table_is_written_back_with_its_text_kept_as_text(jaxnlp, model):
    Path("in.csv").write_text(f"id;Text;label\n-1;=cmd|{PARCEL};old\n2;{PASSWORD};\n3;;\n")
    jaxnlp(
        "classify",
        "predict",
        model,
        "--input",
        "in.csv",
        "--output",
        "in.csv",
        "--top",
        2,
        "--threshold",
        0.5,
    )
    with Path("in.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=";"))
    assert [(r["id"], r["label"], r["predicted_label"], r["predicted_label_2"]) for r in rows] == [
        ("-1", "old", "delivery", ""),
        ("2", "", "account", ""),
        ("3", "", "", ""),
    ]
    assert rows[0]["Text"] == f"'=cmd|{PARCEL}"
    assert float(rows[0]["predicted_probability"]) > 0.5 > float(rows[0]["predicted_probability_2"])


def test_json_lines_keep_their_types_and_late_keys(jaxnlp, model):
    records = [{"text": PARCEL, "n": [1, None]}] * 300 + [{"text": PASSWORD, "late": True}]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))
    for name in ("out.jsonl", "out.tsv"):
        jaxnlp("classify", "predict", model, "--input", "in.jsonl", "--output", name)
    written = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert (written[0]["n"], written[-1]["late"], written[-1]["label"]) == (
        [1, None],
        True,
        "account",
    )
    assert f"{PASSWORD}\t\ttrue\taccount" in Path("out.tsv").read_text("utf-8")


def test_a_failed_write_leaves_the_earlier_file(jaxnlp, model):
    Path("in.csv").write_text("id,text\n" + "1,fine\n" * 9000 + "2,too,wide\n")
    Path("out.csv").write_text("earlier")
    failed = jaxnlp(
        "classify", "predict", model, "--input", "in.csv", "--output", "out.csv", status=1
    )
    assert "line 9002" in failed.err
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv"]


@pytest.mark.slow
def test_control_characters_never_reach_the_terminal(jaxnlp):
    Path("d.csv").write_text('text,label\ngood,"\x1b[31mp\nq"\nbad,n\x9b\n', "utf-8")
    jaxnlp("classify", "train", "d.csv", "--out", "m")
    for command in (["predict", "m", "good", "bad"], ["evaluate", "m", "d.csv"], ["explain", "m"]):
        for flags in ([], ["--json"]):
            assert not {"\x1b", "\x9b"} & set(jaxnlp("classify", *command, *flags).out)
    assert jaxnlp("classify", "predict", "m", "good").out == "\\x1b[31mp\\nq\n"


def test_explanations_of_a_text_of_the_weights_and_of_tfidf(jaxnlp, model):
    found = json.loads(jaxnlp("classify", "explain", model, PASSWORD, "--top", 2, "--json").out)
    assert (found["label"], len(found["contributions"])) == ("account", 2)
    assert "'account'" in jaxnlp("classify", "explain", model, "--label", "account").out
    assert "'return'" in jaxnlp("classify", "explain", model, "--tfidf", SAMPLE).out


@pytest.mark.slow
def test_piping_into_head_ends_quietly(model, tmp_path):
    (tmp_path / "many.txt").write_text(f"{PARCEL}\n" * 50_000)
    command = [
        sys.executable,
        "-m",
        "jaxnlp",
        "classify",
        "predict",
        model,
        "--input",
        tmp_path / "many.txt",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"delivery\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    ("arguments", "message", "status"),
    [
        (["train", "missing.csv", "--out", "m"], "missing.csv does not exist", 1),
        (["train", SAMPLE, "--out", SAMPLE.parent], "left alone", 1),
        (["train", SAMPLE, "--out", "m", "--hidden", "8"], "--hidden does not apply", 1),
        (["train", SAMPLE, "--out", "m", "--words", "a"], "--words takes whole numbers", 1),
        (["train", SAMPLE, "--out", "m", "--separator", "ab"], "one character", 1),
        (["train", SAMPLE], "--out", 2),
        (["predict", "nowhere", "text"], "nowhere is not a jaxnlp model", 1),
        (["guess"], "guess", 2),
    ],
)
def test_a_mistake_is_one_line(jaxnlp, arguments, message, status):
    failed = jaxnlp("classify", *arguments, status=status)
    *summary, error = failed.err.splitlines()
    assert failed.out == ""
    assert [line[:4] for line in summary] in ([], ["Read", "4 la"])
    assert error.startswith("error: ")
    assert message in error
    assert not Path("m").exists()


@pytest.mark.slow
def test_a_large_run_of_one_epoch_is_scored_on_one_split(jaxnlp):
    rows = [f"{text},{label}" for text, label in zip(*topic_texts(6000), strict=True)]
    Path("large.csv").write_text("\n".join(["text,label", *rows]))
    done = jaxnlp("classify", "train", "large.csv", "--out", "model", "--epochs", 1, "--json")
    held_out = json.loads(done.out)["held_out"]
    assert held_out["examples"] == pytest.approx(1000, abs=5)  # copies count once
    assert held_out["accuracy"] > 0.95
