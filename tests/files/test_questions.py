import json

import pandas as pd
import pytest

from jaxnlp.errors import FileError
from jaxnlp.files.tables.questions import Question, read_questions


def test_starts_that_pandas_wrote_as_floats_are_read(tmp_path):
    columns = {"context": ["by Ana", "by nobody"], "question": ["Who?", "Whose?"]}
    table = pd.DataFrame(columns | {"answer": ["Ana", None], "answer_start": [3, None]})
    table.to_csv(tmp_path / "questions.csv", index=False)
    assert read_questions(tmp_path / "questions.csv") == [
        Question("Who?", "by Ana", ("Ana",), (3,), "2"),
        Question("Whose?", "by nobody", (), (), "3"),
    ]


def test_json_lines_may_hold_a_single_question(tmp_path):
    answers = [{"text": "Ana", "answer_start": 3}]
    path = tmp_path / "questions.jsonl"
    path.write_text(json.dumps({"context": "by Ana", "question": "Who?", "answers": answers}))
    assert read_questions(path) == [Question("Who?", "by Ana", ("Ana",), (3,), "1")]


@pytest.mark.parametrize(
    ("cell", "answers", "starts"),
    [
        (["Zoe"], ("Zoe",), ()),
        (["Zoe", 1984], ("Zoe", "1984"), ()),
        ({"text": ["Zoe"], "answer_start": [3]}, ("Zoe",), (3,)),
        ({"text": "Zoe", "answer_start": 3}, ("Zoe",), (3,)),
        ([{"text": "Zoe", "answer_start": 3}], ("Zoe",), (3,)),
        ([], (), ()),
        ("[1]", ("[1]",), ()),  # which the context quotes
    ],
)
@pytest.mark.parametrize("column", ["answer", "answers"])
def test_answers_of_any_shape_are_read_from_json_and_csv(cell, answers, starts, column, tmp_path):
    record = {"id": "a", "question": "Who?", "context": "by Zoe in 1984 [1]", column: cell}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    pd.DataFrame([record]).to_csv(tmp_path / "a.csv", index=False)
    for path in tmp_path.iterdir():
        assert read_questions(path) == [Question("Who?", record["context"], answers, starts, "a")]


@pytest.mark.parametrize("cell", [[["Zoe"]], [None], {"name": "Zoe"}, "{'text': array(['Zoe'])}"])
def test_an_answer_that_cannot_be_read_is_never_taken_for_no_answer(cell, tmp_path):
    record = {"question": "Who?", "context": "by Zoe", "answer": cell}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    with pytest.raises(FileError, match=r"a\.jsonl, \w+ 1"):
        read_questions(tmp_path / "a.jsonl")


def test_columns_with_other_names_are_listed_and_can_be_chosen(tmp_path):
    (path := tmp_path / "a.csv").write_text("query,Review,reply\nWho?,by Zoe,Zoe\n")
    options = {}
    for role, name in [("question", "query"), ("context", "review"), ("answer", "reply")]:
        with pytest.raises(FileError, match=f"'query', 'Review', 'reply'.*{role}_column="):
            read_questions(path, **options)
        options[f"{role}_column"] = name
    assert read_questions(path, **options) == [Question("Who?", "by Zoe", ("Zoe",), (), "2")]


def test_dotted_paths_and_headers_with_spaces_are_read(tmp_path):
    record = {"id": "a", "Question": "Who?", "data": {"text": "by Zoe"}, "Answer Start": 3}
    (path := tmp_path / "a.jsonl").write_text(json.dumps(record | {"answer": "Zoe"}))
    assert read_questions(path, context_column="data.text") == [
        Question("Who?", "by Zoe", ("Zoe",), (3,), "a")
    ]
    path.write_text(f"{path.read_text()}\n{json.dumps(record)}")
    with pytest.raises(FileError, match="line 2: 'answer' is missing"):
        read_questions(path, context_column="data.text")
