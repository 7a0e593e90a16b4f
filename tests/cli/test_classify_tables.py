"""The classify commands read tables as they were meant, and destroy none."""

import csv
import json
import re
import shlex
from pathlib import Path

import openpyxl
import pytest

from jaxnlp import classify
from jaxnlp.classify import evaluate_table, predict_rows, train_table
from jaxnlp.errors import FileError
from jaxnlp.files import LabelOptions
from tests.files.tables import workbook

# The comments point the wrong way, so reading them in place of the summaries shows.
TICKETS = "Summary,Comment,Category\n" + "".join(
    f"leak {i},dark {i},water\ndark {i},leak {i},power\n" for i in range(10)
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    (folder / "d.csv").write_text(TICKETS)
    train_table(folder / "d.csv", LabelOptions(text_column="Summary"), out=folder / "model")
    return folder / "model"


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_model_remembers_its_columns(jaxnlp, model):
    Path("d.csv").write_text(TICKETS)
    assert json.loads(jaxnlp("classify", "evaluate", model, "d.csv", "--json").out)["accuracy"] == 1
    assert jaxnlp("classify", "predict", model, stdin=TICKETS).out == "water\npower\n" * 10
    assert evaluate_table(classify.load(model), "d.csv").accuracy == 1
    assert evaluate_table(model, "d.csv", LabelOptions(text_column="Comment")).accuracy == 0


def test_predictions_are_never_scored_against_themselves(jaxnlp, model):
    Path("d.csv").write_text("Summary,Category\nleak,power\ndark,water\n")
    Path("new.csv").write_text("Summary\nleak\ndark\n")
    for name in ("d.csv", "new.csv"):
        jaxnlp("classify", "predict", model, "--input", name, "--output", name)
    assert evaluate_table(model, "d.csv").accuracy == 0
    assert "predictions" in jaxnlp("classify", "evaluate", model, "new.csv", status=1).err


@pytest.mark.slow
def test_training_begins_with_a_summary_and_the_flags_advised_work(jaxnlp):
    rows = "".join(f"fuite {i},été,1,0\npanne {i},été,0,1\nrien {i},été,0,0\n" for i in range(10))
    Path("a.csv").write_text(f"subject,body,water,no power\n{rows},,,\n", "utf-16")
    Path("b.csv").write_text(f"subject,body,water,no power\n{rows}", "utf-8")
    command = ["classify", "train", "a.csv", "b.csv", "--out", "m"]
    command += ["--text-column", "subject", "--text-column", "body"]
    advice = re.search("is a label, (.*)", jaxnlp(*command, status=1).err)[1]
    said = jaxnlp(*command, *shlex.split(advice)).err.lower()
    assert "read 30 rows from a.csv (utf-16): texts from 'subject', 'body', labels from" in said
    assert "skipped rows: 1 blank\nread 30 rows from b.csv: " in said
    assert "'water' (20), 'no power' (20); a text may have several, and 20 have none" in said
    assert evaluate_table("m", "b.csv").accuracy == 1
    [unsure] = predict_rows("m", ("fuite",), threshold=1)
    assert (unsure.labels, unsure.fields["best_guess"]) == ([], "water")


@pytest.mark.parametrize("source", ["in.csv", "in.xlsx"])
def test_the_output_has_a_row_for_every_row(source, jaxnlp, model):
    rows = [["id", "Summary"], [], [1, "leak"], [None, None], ["id", "Summary"], [2, "+dark"]]
    Path("in.xlsx").write_bytes(workbook(S=rows))
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([*rows, []])
    expected = [None, "water", None, None, "power"]
    for name in ("out.xlsx", "out.csv"):
        jaxnlp("classify", "predict", model, "--input", source, "--output", name)
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["C"]] == ["label", *expected]
    assert (sheet["B6"].value, sheet["B6"].data_type, sheet["D6"].data_type) == ("+dark", "s", "n")
    assert [row["label"] or None for row in rows_of("out.csv")] == expected
    assert jaxnlp("classify", "predict", model, "--input", source).out == "\nwater\n\n\npower\n"


def test_a_row_under_the_threshold_keeps_its_best_guess(jaxnlp, model):
    jaxnlp("classify", "predict", model, "leak", "--threshold", 1, "--output", "out.csv")
    [row] = rows_of("out.csv")
    assert (row["label"], row["best_guess"]) == ("", "water")
    expected = classify.load(model).predict_proba("leak").max()
    assert float(row["best_guess_probability"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("w.xlsx", workbook(S=[["Summary"], ["leak"]], Notes=[["keep"]]), []),
        ("w.xlsx", workbook(S=[["Summary"], ["leak"]]), ["--output-format", "csv"]),
        ("titled.csv", f"Exported in May\n{TICKETS}".encode(), []),
        ("wrapped.jsonl", b'{"version": 3, "data": [{"Summary": "leak"}]}', []),
        ("d.csv", TICKETS.encode(), ["--output-format", "xlsx"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_input_is_not_replaced_by_less_than_it_held(name, content, flags, jaxnlp, model):
    Path(name).write_bytes(content)
    Path(f"link-{name}").symlink_to(name)
    for output in (name, f"link-{name}"):
        jaxnlp("classify", "predict", model, "--input", name, "--output", output, *flags, status=1)
    assert Path(name).read_bytes() == content


def test_no_output_lands_on_the_data_or_the_model(jaxnlp, model):
    Path("d.csv").write_text(TICKETS)
    Path("r.html").symlink_to("d.csv")
    manifest = (model / "model.json").read_bytes()
    for command in (
        ["train", "d.csv", "--out", "m", "--history", "d.csv"],
        ["evaluate", model, "d.csv", "--report", "r.html"],
        ["predict", model, "leak", "--output", model / "model.json", "--output-format", "jsonl"],
    ):
        assert "is the input" in jaxnlp("classify", *command, status=1).err
    with pytest.raises(FileError):
        train_table("d.csv", out="d.csv")
    assert (Path("d.csv").read_text(), (model / "model.json").read_bytes()) == (TICKETS, manifest)
