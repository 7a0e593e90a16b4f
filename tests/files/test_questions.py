import json

import pandas as pd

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
