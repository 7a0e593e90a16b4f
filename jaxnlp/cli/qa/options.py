"""The groups of options that the `jaxnlp qa` commands share."""

import dataclasses
from typing import Any, Literal

from cyclopts import Group, Parameter

from jaxnlp.cli.output import Flag
from jaxnlp.files.tables.options import FormatOptions
from jaxnlp.files.tables.questions import Question, read_questions


@Parameter(name="*", group=Group("The documents", sort_key=0))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Indexing:
    """How documents are read and searched.

    Attributes:
        encoder: Find passages by meaning too, with this sentence encoder: auto, a folder, or a name
            on the Hugging Face hub.
        language: A code such as es, which chooses the stemmer and the reader; detected by default.
        encoding: Of every text file that is read, such as utf-8 or cp1252; detected by default.
    """

    encoder: str | None = None
    language: str | None = None
    encoding: str | None = None


@Parameter(name="*", group=Group("The model", sort_key=2))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """Which model reads, and how.

    Attributes:
        model: A folder, or a name on the Hugging Face hub; by default the one for the texts'
            language, or in training deepset/roberta-base-squad2.
        revision: A branch, tag or commit on the hub.
        window: The most tokens that it reads at once; 384 by default.
        overlap: The tokens that neighbouring windows share; a third of the window by default.
        longest_answer: In tokens; 30 by default.
        always_answer: Give the best stretch of text even if the model sees no answer.
        dtype: What it computes in. By default it answers in bfloat16 if the hardware makes that
            fast, and trains in float32.
    """

    model: str | None = None
    revision: str | None = None
    window: int | None = None
    overlap: int | None = None
    longest_answer: int | None = None
    always_answer: Flag = False
    dtype: Literal["float32", "bfloat16"] | None = None

    def options(self) -> dict[str, Any]:
        """Returns the keywords for `qa.load`."""
        names = "revision", "window", "overlap", "longest_answer", "dtype"
        no_answer = False if self.always_answer else None
        return {name: getattr(self, name) for name in names} | {"no_answer": no_answer}


@Parameter(name="*", group=Group("Reading a table of questions", sort_key=1))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout(FormatOptions):
    """Where the questions are in a table.

    Attributes:
        question_column: Its name, number from 1 or dotted path; "question" by default.
    """

    question_column: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Columns(Layout):
    """Where the questions, their contexts and their answers are in a table.

    Attributes:
        context_column: Its name, number from 1 or dotted path; "context" by default.
        answer_column: Likewise; "answers" or "answer" by default.
        encoding: Such as utf-8 or cp1252; detected by default.
    """

    context_column: str | None = None
    answer_column: str | None = None
    encoding: str | None = None

    def read(self, path: str) -> list[Question]:
        """Returns the questions in a file."""
        return read_questions(path, **dataclasses.asdict(self))
