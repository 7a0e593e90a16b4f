"""Puts one question, or a table of them, to documents, with the reader for their language."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from jaxnlp.errors import JaxnlpError, notify
from jaxnlp.files.stored.model_folder import model_files
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.formats import open_table
from jaxnlp.files.tables.names import fold
from jaxnlp.files.tables.options import Reading, TableOptions
from jaxnlp.files.tables.output import OutputFormat, write_table
from jaxnlp.files.tables.output import output_format as format_of
from jaxnlp.files.tables.questions import column_for
from jaxnlp.files.tables.table import Row, Table
from jaxnlp.files.tables.unlabelled import blocks_of_texts
from jaxnlp.files.writing import require_separate
from jaxnlp.qa.decoding import Answer
from jaxnlp.qa.loading import load
from jaxnlp.qa.reader import Findings, Reader
from jaxnlp.qa.retrieval.collection import Collection, Documents, Progress
from jaxnlp.qa.retrieval.indexes import as_collection
from jaxnlp.text.language import language_of

_HEADERS = ["question", "questions", "pregunta", "preguntas", "frage", "query"]
_COLUMNS = ["answer", "score", "source", "page", "line", "heading", "sentence"]


def ask(
    question: str,
    documents: Collection | Documents,
    k: int = 1,
    *,
    model: PathLike | Reader | None = None,
    **options: Any,
) -> Findings:
    """Answers a question from documents, and returns the answers with their places.

    Each call loads the model, unless it is given a loaded one.

    Args:
        question: The question.
        documents: A `Collection`, what makes one, or the folder of an index.
        k: How many answers.
        model: A reader, by name or loaded. By default the one for the documents' language, and
            a `JaxnlpWarning` says which.
        options: `passages`, `read_all` and `threshold`, as for `Reader.search`.

    >>> ask("When does the shop open?", "notes").answer.place  # doctest: +SKIP
    'notes/handbook.pdf, page 3'
    """
    collection = as_collection(documents)
    return reader_for(collection, model).search(question, collection, k, **options)


def reader_for(
    texts: Collection | Sequence[str], model: PathLike | Reader | None = None, **options: Any
) -> Reader:
    """Returns the default reader for some texts' language, and says which in a `JaxnlpWarning`.

    A `model` that is named or loaded is returned instead. The options are those of `load`.
    """
    if model is not None:
        return model if isinstance(model, Reader) else load(model, **options)
    language = texts.language if isinstance(texts, Collection) else language_of(texts)
    reader = load(language=language, **options)
    notify(f"taking the language as {language!r}; the reader is {reader.checkpoint.name}")
    return reader


def ask_table(
    questions: PathLike,
    documents: Collection | Documents,
    output: PathLike,
    *,
    model: PathLike | Reader | None = None,
    question_column: str | None = None,
    reading: TableOptions | None = None,
    output_format: OutputFormat | None = None,
    progress: Progress = lambda step, done, total: None,
    **options: Any,
) -> None:
    """Writes a table of questions again, row for row, with each one's answer and place beside it.

    Args:
        questions: A table, a file with a question on each line, or `-`.
        documents: As for `ask`.
        output: A .csv, .tsv, .jsonl or .xlsx file, or `-`. It appears whole or not at all.
        model: As for `ask`.
        question_column: Its name, number from 1 or dotted path. By default "question" or the
            like; a file of lines needs none.
        reading: How to read the table, where the file does not make that plain.
        output_format: Told from the output's name by default.
        progress: Is called with "Answering", the number of rows done, and of all.
        options: As for `ask`.
    """
    kind, collection = format_of(output, output_format), as_collection(documents)
    require_separate([output], [questions, *collection.inputs])
    reading = replace(reading or TableOptions(), text_column=question_column)
    like = Reading(text_columns=_HEADERS)
    with open_table(questions, reading, labelled=False, earlier=like) as table:
        asked = [_column_of_questions(table, question_column)]
        columns, total = dict.fromkeys(table.columns), 0
        for rows, _ in blocks_of_texts(table, asked):  # finds a bad row before any is answered
            columns |= {key: None for row in rows for key in row.cells}
            total += len(rows)
        if not table.head:
            raise JaxnlpError(f"{table.name} holds no questions")
        added = _COLUMNS
        while set(map(fold, columns)).intersection(added):
            added = [f"predicted_{name}" for name in added]
        reader = reader_for(collection, model)
        require_separate([output], model_files(reader.checkpoint.name))
        with write_table(output, kind, [*columns, *added], table.separator) as write:
            answered = _answer_rows(table, asked, reader, collection, options)
            for done, (row, answer) in enumerate(answered, start=1):
                write(row.cells | dict(zip(added, _cells(answer), strict=True)))
                progress("Answering", done, total)


def _column_of_questions(table: Table, chosen: str | None) -> str:
    if chosen is None:
        usual = [name for name in table.columns if fold(name) in _HEADERS]
        if len(usual) == 1:
            return usual[0]
        if len(table.columns) == 1 and not table.header:
            return table.columns[0]
    return column_for(table, "question", chosen)


def _answer_rows(
    table: Table, asked: list[str], reader: Reader, collection: Collection, options: dict[str, Any]
) -> Iterator[tuple[Row, Answer | None]]:
    """Yields every row with its answer; None if it holds no question."""
    for rows, texts in blocks_of_texts(table, asked):
        found = reader.search_many(filter(str.strip, texts), collection, **options)
        for row, text in zip(rows, texts, strict=True):
            yield row, next(found).answer if text.strip() else None


def _cells(answer: Answer | None) -> list[Any]:
    """Returns the values for `_COLUMNS`."""
    if answer is None:
        return [None] * len(_COLUMNS)
    found = answer.to_dict()
    place = [found[name] for name in ("source", "page", "line", "heading")]
    sentence = " ".join("".join(answer.in_sentence()).split())
    return [answer.text, round(answer.score, 4), *place, sentence]
