"""A table is read as the user meant it, or the error's advice leads there."""

import ast
import gzip
import io
import json
import pickle
import random
import re
import zipfile

import pandas as pd
import pytest

from jaxnlp.errors import FileError, JaxnlpWarning
from jaxnlp.files import LabelOptions, read_labelled, streams
from jaxnlp.files.tables.unlabelled import blocks_of_texts, open_texts
from tests.files.tables import workbook

pytestmark = pytest.mark.filterwarnings("ignore::jaxnlp.errors.JaxnlpWarning")

TEXTS = ["the roof leaks", "a lamp is out", "the sink is full", "no power at all"]
LABELS = ["water", "power", "water", "power"]
PAIRS = list(zip(TEXTS, LABELS, strict=True))
ROWS = "".join(f"{text},{label}\n" for text, label in PAIRS)
LISTS = [["water"], ["power"], ["water", "power"], []]


def with_labels(*cells, header="text,label"):
    return header + "\n" + "".join(f"{t},{c}\n" for t, c in zip(TEXTS, cells, strict=True))


def advice_of(error):
    """The keyword arguments that an error names with a value."""
    named = re.findall(r"`(\w+)=([^`]+)`", str(error.value))
    return [{name: ast.literal_eval(value)} for name, value in named if value != "..."]


def texts_of(path, like=None):
    with open_texts(path, like=like) as (table, columns):
        return [text for _, texts in blocks_of_texts(table, columns) for text in texts]


JUDGED = [{"text": text, "label": label, "answer": "accept"} for text, label in PAIRS]
JUDGED.insert(1, {"text": "a fuse blew", "label": "water", "answer": "reject"})
FOLLOWED = {
    "joined.csv": (with_labels("water", "power", "water|power", ""), LISTS),
    "hashes.csv": (with_labels("water", "power", "water#power", ""), LISTS),
    "commas.csv": (with_labels("water", "power", '"water, power"', ""), LISTS),
    "spaces.csv": (with_labels("water", "power", "water power", ""), LISTS),
    "never_alone.csv": (
        with_labels("a;b", "b;c", "a;c", "c;a"),
        [*map(list, ["ab", "bc", "ac", "ca"])],
    ),
    "flags.csv": (with_labels("1,0", "0,1", "1,1", "0,0", header="note,water,power"), LISTS),
    "first.txt": ("".join(f"{label} {text}\n" for text, label in PAIRS), LABELS),
    "splits.json": (json.dumps({"test": [["x", "y"]], "train": PAIRS}), LABELS),
    "judged.jsonl": ("\n".join(map(json.dumps, JUDGED)), LABELS),
    "sorted_in.csv": (ROWS.replace("power\n", "power\ntweet,polarity\n", 1), LABELS),
    "titles.csv": (f"Author,Ann\nEditor,Ann\ntext,label\n{ROWS}", LABELS),
    "survey.csv": (f"What went wrong today?,Who should come?\n{ROWS}", LABELS),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_following_an_errors_first_advice_gives_the_examples(name, read):
    content, labels = FOLLOWED[name]
    with pytest.raises(FileError) as error:
        read(content, name)
    assert read(content, name, **advice_of(error)[0]) == (TEXTS, labels)


def test_a_first_row_is_never_lost_for_having_a_rare_label(read, cases):
    outcomes = set()
    for seed in cases(20):
        rng = random.Random(seed)
        labels = rng.choices(["text", "question", *(f"kind_{i}" for i in range(150))], k=250)
        texts = [
            " ".join(rng.choices(["help", "me", "now"], k=1 + i % 6)) + str(i) for i in range(250)
        ]
        content = "".join(f"{label},{text}\n" for text, label in zip(texts, labels, strict=True))
        options = {"text_column": "2", "label_column": "1"}
        try:
            found = read(content, **options)
            outcomes.add("read")
        except FileError as error:
            outcomes.add("`header=False`" in str(error))
            found = read(content, header=False, **options)
        assert found == (texts, labels)
    assert outcomes == {"read", True}


def test_a_usual_name_that_comes_again_far_below_is_a_label(read):
    rows = ["text,tell mum", *(f"kind {i % 9},ask for {i}" for i in range(400)), "text,tell dad"]
    assert read("\n".join(rows)).labels.count("text") == 2


def test_rows_that_start_with_numbers_have_no_header(tmp_path):
    (tmp_path / "d.csv").write_text("".join(f"{17 + i},{text}\n" for i, text in enumerate(TEXTS)))
    assert texts_of(tmp_path / "d.csv") == TEXTS


def test_a_column_of_dates_is_not_taken_for_the_texts(tmp_path):
    (tmp_path / "d.csv").write_text("id,label,day\n1,a,2024-01-05\n")
    with pytest.raises(FileError, match="which column holds the texts"):
        texts_of(tmp_path / "d.csv")


@pytest.mark.parametrize("header", ["text,label", "tweet,polarity", "blurb,mood"])
@pytest.mark.parametrize("above", [3, 12, 300])
def test_a_header_sorted_into_the_rows_is_named_by_its_line(header, above, read):
    rows = [f"report number {i},{LABELS[i % 2]}" for i in range(300)]
    rows.insert(above, header)
    with pytest.raises(FileError, match=f"line {above + 1}: .*header"):
        read("\n".join(rows))


@pytest.mark.parametrize(
    "cells",
    [
        ["['water']", "['power']", "\"['water', 'power']\"", "[]"],
        ['"[""water""]"', "power", '"[""water"",""power""]"', ""],
        ["['water']", "['power']", "['water' 'power']", "[]"],
        ["[water]", "[power]", '"[water, power]"', "[]"],
        ["{water}", "{power}", '"{water,power}"', "{}"],
        ["\"('water',)\"", "[u'power']", "\"('water', 'power')\"", "()"],
    ],
)
def test_a_cell_may_hold_a_list_of_labels(cells, read):
    assert read(with_labels(*cells)).labels == LISTS


def test_lists_of_numbers_and_of_awkward_labels(read):
    content = with_labels("[3 14]", '"[2, 3]"', "\"['a, b', 'it\\'s']\"", '"[5 stars, x]"')
    assert read(content).labels == [["3", "14"], ["2", "3"], ["a, b", "it's"], ["5 stars", "x"]]


@pytest.mark.parametrize(
    "labels",
    [
        ["C#", "C", "C++", "F#"],
        ["food, drink", "food", "travel", "home, garden"],
        ["A", "B", "N/A", "A"],
        ["[deleted]", "(none)", "good", "very good"],
        ["FOOD#PRICE", "FOOD#TASTE", "WINE#PRICE", "WINE#TASTE"],
    ],
)
def test_a_label_with_punctuation_stays_whole(labels, read):
    assert read(with_labels(*(f'"{label}"' for label in labels))).labels == labels


def test_an_empty_separator_keeps_cells_whole(read):
    labels = ["a", "b", "a|b", "['a']"]
    assert read(with_labels(*labels), label_separator="").labels == labels


def test_labels_that_only_look_alike_are_kept_apart_aloud(read):
    with pytest.warns(JaxnlpWarning, match=r"'water\.', 'ｐｏｗｅｒ' apart from 'water', 'power'"):
        read(with_labels("water", "power", "water.", "ｐｏｗｅｒ"))


def test_a_comma_between_fasttext_labels_is_no_part_of_them(read):
    content = "__label__a, __label__b x, y\n__label__a,__label__C# z\nnone\n"
    assert read(content, "d.txt") == (["x, y", "z", "none"], [["a", "b"], ["a", "C#"], []])


def test_several_label_columns_hold_flags_or_labels(read):
    columns = {"label_column": ["water", "power"]}
    header = "text,water,power"
    assert read(with_labels("x,", "no,Yes", "TRUE,1.0", ",", header=header), **columns)[1] == LISTS
    named = with_labels("water,", ",power", "water,power", ",", header=header)
    assert read(named, **columns).labels == LISTS
    with pytest.raises(FileError, match=r"line 4: .* must hold 0 or 1"):
        read(with_labels("1,0", "0,1", "1,-1", "0,0", header=header), **columns)


def test_dotted_paths_lead_into_objects_and_lists(read):
    records = [{"data": {"text": t}, "votes": [{"for": label}], "a.b": "x"} for t, label in PAIRS]
    content = json.dumps(records)
    with pytest.raises(FileError, match=r"'data\.text', 'votes\.0\.for', 'a\.b'"):
        read(content, "d.json")
    found = read(content, "d.json", text_column=["data.text", "a.b"], label_column="votes.0.for")
    assert found == ([f"{text}\nx" for text in TEXTS], LABELS)


def test_several_files_are_read_alike_and_each_example_knows_its_row(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Export\nsubject,body,label\nHi,,pos\n\n,,\nOh,no,\nRe,fine,pos\n"
    )
    (tmp_path / "b.xlsx").write_bytes(workbook(S=[["Label", "Body", "Subject"], ["POS", "b", "s"]]))
    options = LabelOptions(text_column=["subject", "body"], skip_bad_rows=True)
    found = read_labelled([tmp_path / "a.csv", tmp_path / "b.xlsx"], options)
    assert found == (["Hi", "Re\nfine", "s\nb"], ["pos"] * 3)
    assert [found.place(i)[1:] for i in range(3)] == [("line", 3), ("line", 7), ("row", 2)]
    assert "b.xlsx" in found.place(2).file
    assert found.sources[0].skipped == {"above the header": 1, "blank": 2, "without a label": 1}
    assert pickle.loads(pickle.dumps(found)).place(1) == found.place(1)


@pytest.mark.parametrize(
    "header",
    ["text,label,probability", "text,predicted_label,n", "text,label,Category", "text,topic,tag"],
)
def test_predictions_and_twin_candidates_are_not_taken_for_the_labels(header, read):
    content = with_labels(*(f"{label},0.9" for label in LABELS), header=header)
    with pytest.raises(FileError, match="which column holds the labels"):
        read(content)
    assert read(content, label_column="2").labels == LABELS


def test_a_last_column_whose_values_never_repeat_is_not_the_labels(read):
    rows = "".join(f"{i % 4},Title {i},Story {i}\n" for i in range(30))
    with pytest.raises(FileError, match="which column holds the labels"):
        read(f"Class Index,Title,Description\n{rows}")


def test_a_reading_settles_what_a_later_file_leaves_open(read, tmp_path):
    content = "Summary,Comment,Kind,Shop\nshort,long,a|b,x\n"
    like = read(content, text_column="Summary", label_column="Kind", label_separator="|").reading
    like = json.loads(json.dumps(like))
    assert read(content.lower(), like=like) == (["short"], [["a", "b"]])
    assert read(content, like=like, text_column="Comment").texts == ["long"]
    with pytest.raises(FileError, match="texts from 'Summary' as before"):
        read("Comment,Kind\nlong,a\n", like=like)
    with pytest.warns(JaxnlpWarning, match="texts from 'Summary' as before"):
        assert read("text,Kind\nother,\n", like=like) == (["other"], [[]])
    (tmp_path / "piped").write_text(content)
    assert texts_of(tmp_path / "piped", like) == ["short"]


def test_a_reading_without_names_applies_only_to_a_file_of_its_shape(read, tmp_path):
    like = read(
        "a,one,first text\nb,two,more\n", header=False, text_column=3, label_column=1
    ).reading
    assert read("c,six,last text\nd,ten,end\n", like=like) == (["last text", "end"], ["c", "d"])
    assert read(f"text,label\n{ROWS}", like=like) == (TEXTS, LABELS)
    like = read("0 a b\n1 c\n", "d.txt", separator=" ").reading
    assert read("1 e f\n", "d.txt", like=like) == (["e f"], ["1"])
    assert read(f"text,label\n{ROWS}", like=like) == (TEXTS, LABELS)
    assert texts_of(tmp_path / "d.txt", like) == ["1 e f"]


@pytest.mark.parametrize("damage", ["qué".encode()[:-1], "habrá".encode("cp1252")])
def test_one_damaged_line_does_not_change_the_encoding_of_the_rest(damage, read):
    rows = [f"mañana habrá {i} más,a\n".encode() for i in range(1000)]
    rows[10], rows[700] = "a \ufffd that is meant,b\n".encode(), damage + b",b\n"
    with pytest.raises(FileError, match="line 702: not utf-8"):
        read(b"text,label\n" + b"".join(rows))


def test_a_guessed_encoding_is_reported(read):
    with pytest.warns(JaxnlpWarning, match="(?i)as windows-1251"):
        found = read("text,label\nЭто очень хорошая книга,a\n".encode("cp1251"))
    assert "1251" in found.summary()


def test_backslashes_may_escape_quotation_marks(read):
    content = 'text,label\n"a 24\\" screen, C:\\new",a\n"said \\"no\\"",b\n'
    assert read(content).texts == ['a 24" screen, C:\\new', 'said "no"']


def test_a_quotation_mark_that_is_never_closed_is_refused_with_advice_that_works(read):
    content = f'text,label\n"open,water\n{ROWS}'
    with pytest.raises(FileError, match="line 2: a quoted field is not closed") as error:
        read(content)
    assert read(content, **advice_of(error)[0]).texts == ['"open', *TEXTS]
    with pytest.raises(FileError) as error:
        read(content + "\nslow, cold,power\n")
    assert not advice_of(error)


def test_merged_label_cells_give_each_row_their_value(read):
    rows = [["Faults"], ["text", "label"], *([text] for text in TEXTS)]
    rows[2], rows[5] = [TEXTS[0], "water"], [TEXTS[3], "power"]
    content = workbook(["A1:B1", "B3:B5"], S=rows)
    assert read(content) == (TEXTS, ["water", "water", "water", "power"])


@pytest.mark.parametrize("parts", [("train", "test"), ("fold1", "fold2"), ("only",)])
def test_the_parts_of_a_data_set_are_not_its_labels(parts, tmp_path):
    for part in parts:
        for label in ("good", "bad"):
            (tmp_path / part / label).mkdir(parents=True)
            (tmp_path / part / label / "0.txt").write_text(label)
    with pytest.raises(FileError) as error:
        read_labelled(tmp_path)
    assert read_labelled(re.search("such as (.*?);", str(error.value))[1]).labels == ["bad", "good"]
    assert set(read_labelled(tmp_path, LabelOptions(**advice_of(error)[0])).labels) == set(parts)


def test_a_folder_of_tables_is_not_read_as_texts(tmp_path):
    for label in ("a", "b"):
        (tmp_path / f"label={label}").mkdir()
        pd.DataFrame({"text": TEXTS}).to_parquet(tmp_path / f"label={label}/part-0.parquet")
    with pytest.raises(FileError, match="holds tables"):
        read_labelled(tmp_path)


def zipped(name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, content)
    return stream.getvalue()


TASKS = [{"data": {"text": "a"}, "annotations": [{"result": [{"value": {"choices": ["b"]}}]}]}]
FOREIGN = {
    "weka.txt": ("% note\n@RELATION r\n@data\na,'b c'\n", "ARFF"),
    "posts": ('<?xml version="1.0"?>\n<a>b, c</a>', "XML"),
    "nlu.yml": ("nlu:\n- intent: a\n", "YAML"),
    "w.model": (pickle.dumps({"a": 1.5}), "pickle"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(600), "old kind"),
    "d.csv.zip": (zipped("d.csv", ROWS), "zip archive of 'd.csv'"),
    "noise.bin": (bytes(range(256)) * 20, "not a text file"),
    "tasks.json": (json.dumps(TASKS), "export it as CSV"),
    "by_label.json": (
        json.dumps({"water": TEXTS[:3], "power": TEXTS[3:]}),
        "save it as JSON Lines",
    ),
    "vectors.csv": (with_labels("[1 0]", "[0 1]", "[1 1]", "[0 0]"), "vectors of 0 and 1"),
    "spans.csv": (with_labels(*['"[[0, 3, ""X""]]"'] * 4), "No row can be used"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_file_that_no_option_can_read_is_named_for_what_it_is(name, read):
    content, message = FOREIGN[name]
    with pytest.raises(FileError, match=message) as error:
        read(content, name)
    assert "`" not in str(error.value)


def test_a_compressed_workbook_is_unpacked_only_up_to_a_limit(read, monkeypatch):
    monkeypatch.setattr(streams, "LARGEST_UNPACKED", 1 << 20)
    with pytest.raises(FileError, match="unpacks to more than 1 MB"):
        read(gzip.compress(b"PK\x03\x04" + bytes(3 << 20), 1), "d.xlsx.gz")
