"""Thresholds, audits, reports and weights on the command line, with and without an encoder."""

import csv
import json
import re
import shutil
from pathlib import Path

import openpyxl
import pytest

from jaxnlp import classify
from jaxnlp.classify.labels import LabelSet
from jaxnlp.encoders import SentenceEncoder
from jaxnlp.errors import FileError
from jaxnlp.files import LabelOptions, read_labelled
from tests.encoders import tiny
from tests.files.tables import workbook
from tests.samples import joined_examples, topic_texts

pytestmark = pytest.mark.slow

WRONG = "=aaa0x1 aaa0x2 aaa0x3"  # of class 0, and a formula to a spreadsheet


def write_csv(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def rows_with_one_wrong_label():
    """A title, a text of three lines and a blank row all come before the wrong label."""
    examples = list(zip(*topic_texts(), strict=True))
    start = [["Tickets"], ["text", "label"], ["aaa0x1\naaa0x2\nw3", "class 0"], []]
    return [*start, *examples[:5], [WRONG, "class 1"], *examples[5:]]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    classify.train(*topic_texts()).save(folder)
    return folder


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny.write_encoder(tmp_path_factory.mktemp("encoder"))


def test_the_threshold_printed_makes_predict_cover_the_rows_promised(jaxnlp, model):
    texts, labels = topic_texts(seed=1)
    texts += [f"w{i} w{i + 1}" for i in range(40)]
    write_csv("d.csv", [("text", "label"), *zip(texts, labels + ["new"] * 40, strict=True)])
    command = "classify", "evaluate", model, "d.csv", "--precision"
    said = jaxnlp(*command, 0.95).out
    threshold, rows = re.search(r"Threshold (\S+) reaches .* \((\d+) of 340\)", said).groups()
    predicted = jaxnlp("classify", "predict", model, "--input", "d.csv", "--threshold", threshold)
    assert 290 < sum(map(bool, predicted.out.splitlines())) == int(rows) < 340
    found = json.loads(jaxnlp(*command, 0.95, "--json").out)
    assert (found["for_precision"]["threshold"], found["out_of_scope"]) == (float(threshold), 40)
    assert "No threshold reaches precision 0.999" in jaxnlp(*command, 0.999).out
    assert json.loads(jaxnlp(*command, 0.999, "--json").out)["for_precision"] is None
    assert "such as 0.95" in jaxnlp(*command, 95, status=1).err


def test_an_audit_gives_the_row_and_the_line_of_a_wrong_label(jaxnlp):
    write_csv("d.csv", rows := rows_with_one_wrong_label())
    jaxnlp("classify", "audit", "d.csv", "--output", "suspects.xlsx")
    header, first, *_ = openpyxl.load_workbook("suspects.xlsx").active
    found = {name.value: cell.value for name, cell in zip(header, first, strict=True)}
    assert rows[found["row"] - 1] == [found["text"], found["label"]] == [WRONG, "class 1"]
    assert Path("d.csv").read_text().splitlines()[found["line"] - 1] == f"{WRONG},class 1"
    assert (found["predicted"], first[2].data_type) == ("class 0", "s")
    shown = jaxnlp("classify", "audit", "d.csv", "--top", 1).out
    assert shown.startswith("row 10, line 12: labelled 'class 1', but 'class 0' is likelier")


def test_an_audit_of_several_files_names_the_file_and_writes_over_none(jaxnlp):
    rows = rows_with_one_wrong_label()
    write_csv("a.csv", [rows[1], *rows[20:]])
    Path("b.xlsx").write_bytes(workbook(S=[rows[1], *rows[4:9], [WRONG[1:], "class 1"]]))
    audit = classify.audit_table(["a.csv", "b.xlsx"], output="s.csv", top=1)
    [found] = csv.DictReader(Path("s.csv").read_text("utf-8-sig").splitlines())
    assert (found["source"], found["row"], found["line"]) == ("b.xlsx, sheet 'S'", "7", "")
    with pytest.raises(FileError, match="is the input"):
        audit.save("b.xlsx")
    refused = jaxnlp("classify", "audit", "a.csv", "--output", "a.csv", status=1).err
    assert refused.startswith("error: the output a.csv is the input")


def test_the_report_leads_with_the_weakest_label_and_the_rows_of_its_mistakes(jaxnlp, model):
    rows = rows_with_one_wrong_label()
    write_csv("d.csv", [*rows, ["ccc2x1 ccc2x2", "class 1"]])
    jaxnlp("classify", "evaluate", model, "d.csv", "--report", "r.html")
    page = Path("r.html").read_text()
    assert re.search("<h2>(.*)</h2>", page)[1] == "Weakest labels"
    weakest = page.split("<h3>")[1]
    assert weakest.startswith("class 1")
    assert sorted(re.findall("<td>(row .*?)</td>", weakest)) == [
        "row 10, line 12",
        "row 306, line 308",
    ]


def test_a_column_of_weights_decides_between_contradicting_rows(jaxnlp):
    rows = [("same", "a", 1), ("same", "a", 1), ("bad", "a", "heavy"), ("same", "b", 8)]
    write_csv("d.csv", [("text", "label", "n"), *rows])
    command = "classify", "train", "d.csv", "--out", "m", "--weight-column"
    assert "line 4: 'n' must hold a number" in jaxnlp(*command, "n", status=1).err
    assert "not weights" in jaxnlp(*command, "label", status=1).err
    jaxnlp(*command, "n", "--skip-bad-rows")
    assert classify.load("m").predict("same") == ["b"]
    options = LabelOptions(skip_bad_rows=True)
    with pytest.warns(match="skipped 1 bad"):
        assert read_labelled("d.csv", options, weight_column="3").weights == [1, 1, 8]


def test_validating_on_training_texts_is_pointed_out(jaxnlp):
    write_csv("d.csv", [("text", "label"), ("good", "p"), ("bad", "n")])
    write_csv("v.csv", [("text", "label"), ("good", "p"), ("so bad", "n")])
    said = jaxnlp("classify", "train", "d.csv", "--out", "m", "--validation", "v.csv").err
    assert "1 of the 2 validation texts are also training texts" in said


def test_a_labels_ngrams_are_found_however_the_file_spells_it(model, tmp_path):
    write_csv(tmp_path / "d.csv", [("text", "label"), ("aaa0x1", "CLASS 0"), ("w1", "CLASS 1")])
    found = classify.list_ngrams(model, tmp_path / "d.csv", label="class 0", top=20)
    assert "aaa0x1" in [each.ngram for each in found["class 0"]]


def test_a_table_is_labelled_by_the_models_own_way_of_deciding(model):
    class Contrary(LabelSet):
        def decide(self, logits):
            return logits.argmin(-1)

    loaded = classify.load(model)
    contrary = loaded.replace(label_set=Contrary(loaded.label_set.names))
    [row] = classify.predict_rows(contrary, ("aaa0x1",))
    assert row.labels == contrary.predict("aaa0x1") != loaded.predict("aaa0x1")


@pytest.mark.parametrize("flags", [[], ["--fine-tune"]], ids=["frozen", "tuned"])
def test_every_command_works_with_an_encoder_that_is_then_gone(flags, encoder, jaxnlp):
    shutil.copytree(encoder, "tiny")
    write_csv("d.csv", rows_with_one_wrong_label())
    write_csv("train.csv", [("text", "label"), *zip(*topic_texts(105, seed=1), strict=True)])
    jaxnlp("classify", "train", "train.csv", "--out", "m", "--encoder", "tiny", *flags)
    shutil.rmtree("tiny")
    command = "classify", "evaluate", "m", "d.csv", "--precision", 0.9, "--report", "r.html"
    assert "reaches precision 0.9 on new texts" in jaxnlp(*command).out
    assert "row 10, line 12" in Path("r.html").read_text()
    assert jaxnlp("classify", "predict", "m", "bbb1x1 bbb1x2").out == "class 1\n"
    found = json.loads(jaxnlp("classify", "explain", "m", "w1 bbb1x1", "--json").out)
    parts = {each["word"]: each["by_kind"] for each in found["words"]}
    assert sorted(parts["bbb1x1"]) == ["character", "encoder", "word"]
    for view in ("words", "contributions"):
        total = found["bias"] + sum(each["value"] for each in found[view])
        assert total == pytest.approx(found["score"], abs=1e-4)
    assert "bbb" in jaxnlp("classify", "explain", "m", "--label", "class 1").out


def test_an_audit_encodes_each_text_once(encoder, jaxnlp, monkeypatch):
    encoded, encode = [], SentenceEncoder.encode

    def counting(self, texts, **options):
        encoded.extend(texts)
        return encode(self, texts, **options)

    monkeypatch.setattr(SentenceEncoder, "encode", counting)
    write_csv("d.csv", rows_with_one_wrong_label())
    found = jaxnlp("classify", "audit", "d.csv", "--encoder", encoder, "--json", "--folds", 3)
    assert json.loads(found.out)[0]["text"] == WRONG
    assert sorted(encoded) == sorted(read_labelled("d.csv").texts)


def test_no_fold_is_scored_by_an_encoder_tuned_on_it(encoder, monkeypatch):
    texts, labels = topic_texts(30)
    tuned_on, scored = [], []

    def tune(given, texts, *_, **__):
        tuned_on.append(set(texts))
        return given.replace(params=given.params)

    def classify_texts(self, texts, classify_texts=classify.Classifier.classify):
        scored.append(tuned_on[-1].isdisjoint(texts))
        return classify_texts(self, texts)

    monkeypatch.setattr("jaxnlp.encoders.tune", tune)
    monkeypatch.setattr(classify.Classifier, "classify", classify_texts)
    classify.cross_validate(texts, labels, folds=2, encoder=encoder, fine_tune=True)
    assert scored == [True, True]


def test_tuning_needs_an_encoder_and_no_output_lands_in_one(encoder, jaxnlp):
    write_csv("d.csv", rows_with_one_wrong_label())
    train = "classify", "train", "d.csv", "--out"
    assert "such as --encoder auto" in jaxnlp(*train, "m", "--fine-tune", status=1).err
    before = sorted(encoder.rglob("*"))
    jaxnlp(*train, encoder, "--encoder", encoder, status=1)
    jaxnlp(
        "classify", "audit", "d.csv", "--encoder", encoder, "--output", encoder / "s.csv", status=1
    )
    assert sorted(encoder.rglob("*")) == before


def test_multi_label_decisions_work_with_an_encoder(encoder):
    texts, labels = joined_examples(*topic_texts(), count=300)
    model = classify.train(texts[:150], labels[:150], encoder=encoder)
    report = model.report([*texts[150:], "aaa0x1 aaa0x2"], [*labels[150:], ["class 1"]])
    assert report.scores.at_threshold(report.scores.threshold_for(0.8)).coverage > 0.8
    assert "<td>missed: class 1</td>" in report.html
