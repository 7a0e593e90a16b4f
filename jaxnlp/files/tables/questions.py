"""Questions with answers: SQuAD 1.1 and 2.0 JSON, or a table with a question to a row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jaxnlp.errors import FileError
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.formats import open_table
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.table import cell_text


@dataclass(frozen=True)
class Question:
    """A question with the answers that count as right.

    Attributes:
        question: The question.
        context: The text that may answer it.
        answers: None of them if it has no answer there.
        starts: Where each is said to begin in the context; empty if that is not known.
        id: For messages.
    """

    question: str
    context: str
    answers: tuple[str, ...]
    starts: tuple[int, ...] = ()
    id: str = ""


def read_questions(path: PathLike) -> list[Question]:
    questions: list[Question] = []
    with open_table(path, TableOptions(text_column="context"), labelled=True) as table:
        for row in table.rows():
            try:
                if row.fault:
                    raise ValueError(row.fault)
                record = {name.strip().lower(): cell for name, cell in row.cells.items()}
                questions += _questions(record, row.number)
            except KeyError as error:
                raise FileError(f"{table.place(row)}: {error} is missing") from error
            except (TypeError, ValueError, AttributeError, OverflowError) as error:
                raise FileError(f"{table.place(row)}: not in SQuAD's form: {error}") from error
    if not questions:
        raise FileError(f"{table.name} holds no questions")
    return questions


def _questions(record: dict[str, Any], number: int | str) -> Iterator[Question]:
    if "paragraphs" in record:
        for paragraph in record["paragraphs"]:
            yield from _questions(paragraph, number)
    elif "qas" in record:
        for place, asked in enumerate(record["qas"], start=1):
            yield _question(asked, record["context"], f"{number}.{place}")
    else:
        yield _question(record, record["context"], str(number))


def _question(record: dict[str, Any], context: Any, place: str) -> Question:
    name, question = str(record.get("id", place)), record["question"]
    is_impossible = str(record.get("is_impossible")).lower()
    if is_impossible in ("true", "1"):
        answers: Any = []
    elif "answer" in record and "answers" not in record:  # a spreadsheet's one column
        text, start = cell_text(record["answer"]), cell_text(record.get("answer_start"))
        answers = {"text": [text], "answer_start": [start] if start else []} if text else []
    else:
        answers = record["answers"]
    if isinstance(answers, dict):  # Hugging Face's form: a list for each field
        texts, starts = answers["text"], answers.get("answer_start", [])
    else:
        texts = [each if isinstance(each, str) else each["text"] for each in answers]
        starts = [
            each["answer_start"]
            for each in answers
            if isinstance(each, dict) and "answer_start" in each
        ]
    if isinstance(answers, str) or isinstance(texts, str):
        raise TypeError(f"the answers of question {name} must be a list")
    if (
        not all(isinstance(text, str) for text in (question, context, *texts))
        or not question.strip()
    ):
        raise TypeError(f"question {name}, its context and its answers must be text")
    if not texts and is_impossible in ("false", "0"):
        raise ValueError(f"question {name} is marked as answerable, but has no answer")
    # pandas writes 3 as "3.0" in a column that has gaps.
    offsets = tuple(int(float(start)) for start in starts)
    return Question(question, context, tuple(texts), offsets, name)
