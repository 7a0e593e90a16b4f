"""Reads questions with answers: SQuAD 1.1 and 2.0 JSON, or a table with a question to a row."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from jaxnlp.errors import FileError, JaxnlpError, option, some_of
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.columns import find_column
from jaxnlp.files.tables.formats import open_table
from jaxnlp.files.tables.names import fold
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.table import Row, Table, cell_text, value_at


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

    def __post_init__(self) -> None:
        if not (isinstance(self.question, str) and isinstance(self.context, str)):
            raise JaxnlpError(f"question {self.id}, its context and its answers must be text")
        if not self.question.strip():
            raise JaxnlpError(f"question {self.id} is empty")


def read_questions(
    path: PathLike,
    *,
    question_column: str | None = None,
    context_column: str | None = None,
    answer_column: str | None = None,
    **options: Any,
) -> list[Question]:
    """Reads a SQuAD file or a table, and returns its questions.

    Args:
        path: The file, or `-` for standard input.
        question_column: Its name, number from 1 or dotted path; "question" by default.
        context_column: Likewise; "context" by default.
        answer_column: Likewise; "answers" or "answer" by default. A cell holds one answer, a list
            of them, Hugging Face's `{"text": [...], "answer_start": [...]}`, or nothing.
        options: `encoding`, `sheet` and the other fields of `TableOptions`.

    >>> with open("questions.csv", "w") as file:
    ...     print("question,review,answer", "Who won?,Ana won.,Ana", sep="\\n", file=file)
    >>> read_questions("questions.csv", context_column="review")
    [Question(question='Who won?', context='Ana won.', answers=('Ana',), starts=(), id='2')]
    """
    chosen = {"question": question_column, "context": context_column, "answer": answer_column}
    reading = TableOptions(text_column=context_column or "context", **options)
    questions: list[Question] = []
    with open_table(path, reading, labelled=True) as table:
        is_nested = not {"paragraphs", "qas"}.isdisjoint(map(fold, table.columns))
        columns = (
            {} if is_nested else {role: column_for(table, role, chosen[role]) for role in chosen}
        )
        for row in table.rows():
            try:
                if row.fault:
                    raise ValueError(row.fault)
                record = {re.sub("[ -]", "_", fold(name)): cell for name, cell in row.cells.items()}
                if is_nested:
                    questions += _nested_questions(record, row.number)
                else:
                    asked, context, answers = (_cell(row, name) for name in columns.values())
                    record |= {"question": asked, "answers": answers}
                    questions.append(_question(record, context, str(row.number)))
            except KeyError as error:
                raise FileError(f"{table.place(row)}: {error} is missing") from error
            except (TypeError, ValueError, AttributeError, OverflowError) as error:
                raise FileError(f"{table.place(row)}: {error}") from error
    if not questions:
        raise FileError(f"{table.name} holds no questions")
    return questions


def as_questions(data: PathLike | Iterable[Question]) -> list[Question]:
    """Returns the questions in a file or a list, which must hold at least one."""
    if isinstance(data, str | os.PathLike):
        return read_questions(data)
    questions = list(data) if isinstance(data, Iterable) else []
    if not questions or not all(isinstance(question, Question) for question in questions):
        raise JaxnlpError("the data must be a file's name, or a list of one qa.Question or more")
    return questions


def column_for(table: Table, role: str, chosen: str | None) -> str:
    """Returns the column of the questions, contexts or answers: as chosen, or as it is named."""
    if chosen is not None:
        return find_column(table, str(chosen))
    for wanted in (f"{role}s", role):
        found = [name for name in table.columns if fold(name) == wanted]
        if len(found) == 1:
            return found[0]
    raise FileError(
        f"{table.name}: cannot tell which column holds the {role}s; its columns are "
        f"{some_of(table.columns, 30)}. Choose one with {option(f'{role}_column')}"
    )


def _cell(row: Row, column: str) -> Any:
    """Returns a row's cell. A key that is missing is an error, never an empty cell."""
    value = value_at(row.cells, column)
    if value is None and column not in row.cells and column.partition(".")[0] not in row.cells:
        raise KeyError(column)
    return value


def _nested_questions(record: dict[str, Any], number: int | str) -> Iterator[Question]:
    """Yields the questions of one of SQuAD's articles or paragraphs."""
    for paragraph in record.get("paragraphs", [record]):
        for place, asked in enumerate(paragraph["qas"], start=1):
            yield _question(asked, paragraph["context"], f"{number}.{place}")


def _question(record: dict[str, Any], context: Any, place: str) -> Question:
    """Returns the question in a record. `place` names it if it has no id."""
    name, question = str(record.get("id", place)), record["question"]
    unanswered = Question(question, context, (), (), name)
    is_impossible = str(record.get("is_impossible")).lower()
    if is_impossible in ("true", "1"):
        return unanswered
    texts, starts = _answers(record["answers"], record.get("answer_start"), context)
    if not all(texts):
        raise TypeError(f"an answer to question {name} is empty, or is not text")
    if not texts and is_impossible in ("false", "0"):
        raise ValueError(f"question {name} is marked as answerable, but has no answer")
    try:
        # pandas writes 3 as "3.0" in a column that has gaps.
        offsets = tuple(int(float(start)) for start in starts) if texts else ()
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"answer_start must be a number; got {some_of(starts)}") from None
    return Question(question, context, tuple(texts), offsets, name)


def _answers(answers: Any, starts: Any, context: str) -> tuple[list[str], list[Any]]:
    """Returns the texts and starts in a cell of answers. `starts` is the cell beside it, if any."""
    answers = _parsed(answers, context)
    if isinstance(answers, dict):  # Hugging Face's form: a list for each field
        answers, starts = answers["text"], answers.get("answer_start")
    answers, starts = _as_list(answers), _as_list(_parsed(starts))
    if answers and all(isinstance(each, dict) for each in answers):  # SQuAD's form
        starts = [each["answer_start"] for each in answers if "answer_start" in each]
        answers = [each["text"] for each in answers]
    return [cell_text(each) or "" for each in answers], starts


def _parsed(cell: Any, context: str = "") -> Any:
    """Returns the list or object that a cell spells out, unless the cell quotes the context."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")) or cell.strip() in context:
        return cell
    try:
        return ast.literal_eval(cell)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        raise ValueError(
            f"{cell!r:.60} is neither a part of the context nor a list that can be read; write one "
            'answer, or a list such as ["one", "two"]'
        ) from None


def _as_list(cell: Any) -> list[Any]:
    if isinstance(cell, list):
        return cell
    return [cell] if isinstance(cell, dict | bytes) or (cell_text(cell) or "").strip() else []
