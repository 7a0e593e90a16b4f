import bz2
import csv
import gzip
import io
import json
import lzma
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest

from jaxnlp.errors import FileError, JaxnlpWarning
from jaxnlp.files import read_labelled, streams
from tests.files.tables import workbook
from tests.samples import random_texts

CLEAN = ["great, really", "awful", "so nice"], ["pos", "neg", "pos"]
RECORDS = [{"text": text, "label": label} for text, label in zip(*CLEAN, strict=True)]
CSV = 'text,label\n"great, really",pos\nawful,neg\nso nice,pos\n'
TSV = "great, really\tpos\nawful\tneg\nso nice\tpos\n"
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)


def case_id(value):
    # Workbooks and archives hold the time, and parallel workers must agree on the tests' names.
    return "bytes" if isinstance(value, bytes) else value[-20:]


SHEET = [["text", "label"], *zip(*CLEAN, strict=True)]
SAME_AS_CLEAN = {
    "plain.csv": CSV,
    "marked.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "pasted.csv": f"```csv\n{CSV}```\n",
    "old_mac.csv": CSV.replace("\n", "\r"),
    "utf16.txt": f"text\tlabel\n{TSV}".encode("utf-16"),
    "no_ending": CSV.rstrip(),
    "CAPITALS.CSV.GZ": gzip.compress(CSV.encode()),
    "data.jsonl.bz2": bz2.compress(JSONL.encode()),
    "data.tsv.xz": lzma.compress(f"text\tlabel\n{TSV}".encode()),
    "semicolons.csv": "Text ; LABEL\n"
    + TSV.replace("\t", " ; ").replace("y ;", "y;").replace("l ;", "l;").replace("e ;", "e;"),
    "declared.csv": "sep=;\r\ntext;label\r\n" + TSV.replace("\t", ";"),
    "titled.csv": '"Reviews" of 2026, all shops\n\n' + CSV,
    "title_is_a_name.csv": "Reviews,\n,\n" + CSV,
    "empty_rows.csv": CSV.replace("neg\n", "neg\n\n,\n  \n") + ",,,\n",
    "reordered.csv": 'id,label,text\n1,pos,"great, really"\n2,neg,awful\n3,pos,so nice\n',
    "pandas_index.csv": pd.DataFrame(RECORDS).to_csv(),
    "trailing.csv": CSV.replace("\n", ",\n"),
    "spaces.csv": 'label, text\n"pos" , "great, really" \n neg ,awful\npos,so nice\n',
    "twice_joined.csv": CSV.replace("neg\n", "neg\ntext,label\n"),
    "label_case.csv": CSV.replace("nice,pos", "nice,Pos "),
    "spanish.csv": "Nº;Reseña;Categoría\n1;great, really;pos\n2;awful;neg\n3;so nice;pos\n",
    "other_names.tsv": f"blurb\tmood\n{TSV}",
    "no_header.tsv": TSV,
    "quoted.tsv": 'text\tlabel\n"great, really"\t"pos"\n"awful"\t"neg"\n"so nice"\t"pos"\n',
    "records.jsonl": JSONL.replace("\n", "\r\n\r\n"),
    "lines.json": JSONL,
    "array.jsonl": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    **{f"{o}.json": pd.DataFrame(RECORDS).to_json(orient=o) for o in ("columns", "index", "split")},
    "lists.json": json.dumps({"text": CLEAN[0], "label": CLEAN[1]}),
    "fasttext.train": "__label__pos great, really\n\nawful __label__neg\n__label__pos\tso nice",
    "nested.json": json.dumps({"bot": {"name": "x", "examples": RECORDS, "synonyms": []}}),
    "pairs.json": json.dumps(list(zip(*CLEAN, strict=True))),
    "by_id.json": json.dumps({f"id{i}": record for i, record in enumerate(RECORDS)}),
    "schema.json": pd.DataFrame(RECORDS).to_json(orient="table"),
    "unnamed.csv": pd.DataFrame(zip(*CLEAN, strict=True)).to_csv(index=False),
    "worded.tsv": f"Ticket text\tIssue type\n{TSV}",
    "book.xlsx.gz": gzip.compress(workbook(S=SHEET)),
    "book.xlsx": workbook(
        About=[["Notes"], ["none"]], Data=[["Title"], [], *([None, *r] for r in SHEET)]
    ),
    "table.parquet": pd.DataFrame(RECORDS).to_parquet(),
    "filtered.parquet": pd.DataFrame(
        {"text": CLEAN[0], "mood": CLEAN[1]}, index=[7, 2, 9]
    ).to_parquet(),
}


@pytest.mark.filterwarnings("ignore::jaxnlp.errors.JaxnlpWarning")
@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, read):
    assert read(SAME_AS_CLEAN[name], name) == CLEAN


def test_words_that_mean_missing_elsewhere_are_kept_as_written(read):
    found = read("text,label\nnull,NA\nb,None\nc,01\nd,1\ne,very good\n")
    assert found == (["null", *"bcde"], ["NA", "None", "01", "1", "very good"])


def test_a_lone_json_line_is_a_record_whatever_lists_it_holds(read):
    record = {"text": "Ana won", "label": "news", "spans": [{"text": "Ana", "label": "name"}]}
    assert read(json.dumps(record), "d.jsonl") == (["Ana won"], ["news"])
    assert read(json.dumps({"version": "1", "data": RECORDS}), "d.jsonl") == CLEAN
    assert read(json.dumps({"description": "Reviews", "data": RECORDS}), "d.json") == CLEAN


def test_a_workbooks_escapes_are_utf16_units(read):
    content = workbook(S=[SHEET[0], ["a_x000D_b _xD83C__xDF89_", "pos"]])
    assert read(content).texts == ["a\rb 🎉"]


@pytest.mark.filterwarnings("error")
def test_a_workbook_with_drop_down_lists_reads_without_a_warning(read):
    ending = b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"/></extLst></worksheet>'
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(S=SHEET))) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</worksheet>", ending))
    assert read(stream.getvalue()) == CLEAN


def test_a_long_sheet_keeps_every_row_and_its_number(read):
    rows = [[f"text {number}", "pos"] for number in range(700)]
    assert read(workbook(S=[SHEET[0], *rows])).texts == [text for text, _ in rows]
    with pytest.raises(FileError, match="row 703: no label"):
        read(workbook(S=[SHEET[0], *rows, [], ["last"]]))


def test_numbers_in_typed_formats_become_labels_as_typed(read):
    assert read(workbook(S=[SHEET[0], [2024, 1.0], ["b", True]])) == (["2024", "b"], ["1", "true"])
    assert read('{"text": "a", "label": 0}\n{"text": "b", "label": "01"}', "d.jsonl")[1] == [
        "0",
        "01",
    ]


@pytest.mark.filterwarnings("ignore::jaxnlp.errors.JaxnlpWarning")
@pytest.mark.parametrize("header", ["", "text\tlabel\n"])
def test_stray_quotation_marks_in_a_tsv_swallow_no_row(header, read):
    found = read(header + '"best ever\tpos\nawful\tneg\nso" nice\tpos\n', "data.tsv")
    assert found == (['"best ever', "awful", 'so" nice'], ["pos", "neg", "pos"])


def test_a_tsv_with_two_readings_says_so(read):
    content = 'text\tlabel\n"best ever\tpos\nawful\tneg\nnice"\tpos\n'
    with pytest.raises(FileError, match="two ways"):
        read(content, "data.tsv")
    assert len(read(content, "data.tsv", quotes=False).texts) == 3
    assert len(read(content, "data.tsv", quotes=True).texts) == 1


def test_long_fields_and_line_breaks_load_whole(read):
    long = "x" * 200_000
    assert read(f'\ufefftext,label\r\n"a\r\nb",p\r\n{long},n\r\n') == (["a\r\nb", long], ["p", "n"])
    text = "one\u2028two\x85three"
    assert read(f'{{"text": "{text}", "label": "p"}}\n', "data.jsonl").texts == [text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("El niño pidió una reseña más pequeña – “mañana”", "cp1252"),
        ("Это очень хорошая книга, спасибо", "cp1251"),
        ("この本はとても面白いと思います", "cp932"),
        ("red \x1b[31m and \0 é", "utf-8"),
        ("~{ab~} C+AGE-", "ascii"),
    ],
)
@pytest.mark.filterwarnings("ignore::jaxnlp.errors.JaxnlpWarning")
def test_no_byte_is_dropped_or_replaced(text, encoding, read):
    assert read(f'text,label\nfine,a\n"{text}",b\n'.encode(encoding)).texts[1] == text


def test_a_named_encoding_overrides_detection_and_is_checked(read):
    content = "text,label\nfine,a\ncafé,b\n".encode("cp1252")
    assert read(content, encoding="cp437").texts[1] == "cafΘ"
    with pytest.raises(FileError, match="line 3: not utf-8 text"):
        read(content, encoding="utf-8")
    with pytest.raises(FileError, match="not a known encoding"):
        read(content, encoding="klingon")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", CSV + "slow, cold,neg\n", "d.csv, line 5: 3 fields where the table has 2"),
        ("d.csv", CSV.replace("\n", ",\n") + "slow, cold,neg\n", "line 5: 3 fields"),
        ("d.csv", 'text,label\n"a\nb",pos\nb,neg\nc,pos\nslow, \n', "line 6: no label in 'label'"),
        ("d.jsonl", JSONL + '{"text": "a", "label": null}', "d.jsonl, line 4: no label"),
        ("d.jsonl", JSONL + '{"label": "neg"}', "line 4: no text in 'text'"),
        ("d.jsonl", JSONL + '{"text": \n', "line 4: not valid JSON"),
        ("d.jsonl", JSONL + "[" * 100_000, "line 4: the JSON is nested too deeply"),
        ("d.xlsx", workbook(S=[*SHEET, ["a", "#N/A"]]), "sheet 'S', row 5: no label"),
    ],
    ids=case_id,
)
def test_a_bad_row_is_named_or_skipped_and_counted(name, content, message, read):
    with pytest.raises(FileError, match=message):
        read(content, name)
    with pytest.warns(JaxnlpWarning, match="skipped 1 bad rows"):
        assert read(content, name, skip_bad_rows=True).labels == CLEAN[1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "", "is empty"),
        ("d.csv", "text,label\n", "no rows of data"),
        ("d.csv", CSV + '"open, never closed,pos\n', "line 5: a quoted field is not closed"),
        ("d.csv", "a,b,c\nx y,p,4\n", "columns are 'a', 'b', 'c'. Choose one with `text_column="),
        ("d.csv", "text,stars,shop\nx,1,z\n", "Choose one with `label_column="),
        ("d.csv", "text,label,label\nx,y,z\n", "Choose one with `label_column="),
        ("d.csv.gz", gzip.compress(CSV.encode())[:-9], "cannot read"),
        ("d.csv.gz", gzip.compress(CSV.encode())[:12] + bytes(50), "cannot read"),
        ("d.json", '[{"text": "a",\n"label": "b"},\n]', "line [23]: not valid JSON"),
        ("d.xlsx", workbook(A=SHEET)[:500], "cannot read .* as an Excel workbook"),
        ("d.xlsx", workbook(A=SHEET, B=SHEET), "choose one with `sheet="),
        ("d.parquet", b"PAR1 and no more", "cannot read .* as Parquet"),
    ],
    ids=case_id,
)
def test_a_file_that_cannot_be_read_gets_its_reason(name, content, message, read):
    with pytest.raises(FileError, match=message):
        read(content, name)


def test_columns_can_be_chosen_by_name_or_number(read):
    content = "Export\nshop,what they said,stars\nx,fine,5\ny,poor,1\n"
    expected = ["fine", "poor"], ["5", "1"]
    assert read(content, text_column="What they said", label_column="stars") == expected
    assert read(content, text_column="2", label_column="3") == expected
    with pytest.raises(FileError, match="no column 'nope'"):
        read(content, text_column="nope")


def test_labels_that_differ_in_case_are_merged_aloud_or_kept(read):
    content = "text,label\na,pos\nb,Pos\nc,pos\n"
    with pytest.warns(JaxnlpWarning, match="'Pos' as 'pos' in 1 rows"):
        assert read(content).labels == ["pos"] * 3
    assert read(content, keep_label_case=True).labels == ["pos", "Pos", "pos"]


def test_several_labels_to_a_text(read):
    expected = [["a", "b"], ["a"]]
    assert read("__label__a __label__b x\n__label__a y\n", "d.txt").labels == expected
    assert read('[{"text":"x","tags":["a","b"]},{"text":"y","tags":"a"}]', "d.json")[1] == expected
    assert read("text,labels\nx,a | b\ny,a\nz,\n", label_separator="|").labels == [*expected, []]


def test_a_folder_for_each_label_ignores_hidden_files(tmp_path):
    names = "pos/b.txt pos/a.txt pos/.DS_Store neg/deep/c.txt .ipynb_checkpoints/d.txt README"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    with pytest.warns(JaxnlpWarning, match="README"):
        found = read_labelled(tmp_path)
    assert found == (["neg/deep/c.txt", "pos/a.txt", "pos/b.txt"], ["neg", "pos", "pos"])


def test_a_record_past_the_limit_is_refused(read):
    content = gzip.compress(b"text,label\n" + b"x" * (streams.LONGEST_RECORD + 1) + b",a\n", 1)
    with pytest.raises(FileError, match="line 2: a record is longer than the limit"):
        read(content, "d.csv.gz")


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_csv_module_writes_comes_back(seed, read):
    rng = np.random.default_rng(seed)
    texts = [f"x{text}" for text in random_texts(rng, 12, "ab ,;|\t\"'\né")]
    labels, stream = [str(label) for label in rng.choice(["p", "n q"], 12)], io.StringIO()
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed % 2]
    writer = csv.writer(stream, delimiter=",;\t"[seed % 3], quoting=quoting)
    writer.writerows([("text", "label"), *zip(texts, labels, strict=True)])
    assert read(stream.getvalue()) == (texts, labels)


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_a_mangled_file_gives_examples_or_a_clear_error(name, read):
    content = SAME_AS_CLEAN[name]
    rng = np.random.default_rng(len(name))
    for _ in range(25):
        mangled = bytearray(content.encode() if isinstance(content, str) else content)
        for place in rng.integers(len(mangled), size=3):
            mangled[place : place + rng.integers(3)] = (
                rng.choice([*b'",;\t\n\r{}[]:\0\xff 1'], 1).astype("u1").tobytes()
            )
        try:
            with warnings.catch_warnings(action="ignore"):
                texts, labels = read(bytes(mangled), name)
        except FileError:
            continue
        assert len(texts) == len(labels) > 0
