"""The `jaxnlp qa` commands: ask, evaluate and train."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Group, Parameter

from jaxnlp.cli.output import Flag, Json, show, show_json, tell
from jaxnlp.cli.running import Running
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.tables.options import Format
from jaxnlp.files.tables.output import printable
from jaxnlp.files.tables.questions import Question, read_questions

if TYPE_CHECKING:
    from jaxnlp.qa import Answer, Reader

app = App(name="qa", help="Find the answers to questions in texts.")


@Parameter(name="*", group=Group("The model", sort_key=2))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """Which model reads, and how.

    Attributes:
        model: A folder, or a name on the Hugging Face hub; deepset/roberta-base-squad2 by default.
        revision: A branch, tag or commit on the hub.
        window: The most tokens that it reads at once; 384 by default.
        overlap: The tokens that neighbouring windows share; a third of the window by default.
        longest_answer: In tokens; 30 by default.
        always_answer: Give the best stretch of text even if the model sees no answer.
        dtype: What it computes in; bfloat16 is faster on an accelerator and on recent CPUs.
    """

    model: str | None = None
    revision: str | None = None
    window: int | None = None
    overlap: int | None = None
    longest_answer: int | None = None
    always_answer: Flag = False
    dtype: Literal["float32", "bfloat16"] = "float32"

    def load(self) -> "Reader":
        """Returns the reader that these options describe."""
        from jaxnlp import qa

        return qa.load(
            self.model or qa.DEFAULT_MODEL,
            revision=self.revision,
            window=self.window,
            overlap=self.overlap,
            longest_answer=self.longest_answer,
            no_answer=False if self.always_answer else None,
            dtype=self.dtype,
        )


@Parameter(name="*", group=Group("Reading a table of questions", sort_key=1))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Columns:
    """Where the questions are in a table.

    Attributes:
        question_column: Its name, number from 1 or dotted path; "question" by default.
        context_column: Likewise; "context" by default.
        answer_column: Likewise; "answers" or "answer" by default.
        encoding: Such as utf-8 or cp1252; detected by default.
        format: Told from the file's name and start by default.
        separator: The character between columns; detected by default.
        header: Whether a row names the columns; detected by default.
        quotes: Whether a quotation mark can enclose a field; detected by default.
        sheet: The name of a workbook's sheet.
        records: The dotted path to the list of records, in a JSON file that has several.
    """

    question_column: str | None = None
    context_column: str | None = None
    answer_column: str | None = None
    encoding: str | None = None
    format: Format | None = None
    separator: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None
    records: str | None = None

    def read(self, path: str) -> list[Question]:
        """Returns the questions in a file."""
        return read_questions(path, **dataclasses.asdict(self))


def _show_answer(answer: "Answer") -> None:
    if not answer:
        show(f"No answer (score {answer.score:.3f})")
        return
    place = f"line {answer.line}"
    if answer.source:
        place = f"{printable(answer.source)}, {place}"
    before, text, after = (
        printable(" ".join(f".{part}.".split())[1:-1]) for part in answer.in_sentence()
    )
    marked = f"\x1b[1;7m{text}\x1b[0m" if sys.stdout.isatty() else f"[[{text}]]"
    print(f"{text}\n  score {answer.score:.3f}; {place}\n  {before}{marked}{after}")


@app.command(sort_key=0)
def ask(
    question: str,
    /,
    *,
    context: list[str] | None = None,
    text: str | None = None,
    top: Annotated[int, Parameter(alias="-k")] = 1,
    threshold: float = 0,
    passages: int | None = None,
    read_all: Flag = False,
    encoding: str | None = None,
    json: Json = False,
    model: Model | None = None,
) -> None:
    """Answer a question, and show the answer in its sentence.

    Args:
        question: The question.
        context: A text file, a folder of them, or - for standard input. It may be repeated.
        text: The context itself, instead.
        top: How many answers to show.
        threshold: An answer with a lower score counts as no answer.
        passages: Of many documents, read only this many passages, those most like the question.
        read_all: Read every document whole, however many there are.
        encoding: Of the files; detected by default.
    """
    from jaxnlp import qa

    if (text is None) == (context is None):
        raise JaxnlpError("give either --context FILE_OR_FOLDER or --text TEXT")
    documents = qa.Collection(list(map(Path, context)) if context else {"": text or ""}, encoding)
    reader = (model or Model()).load()
    found = reader.search(
        question, documents, top, passages=passages, read_all=read_all, threshold=threshold
    )
    if found.passages_read < found.passages:
        tell(f"Read {found.passages_read:,} of {found.passages:,} passages; --read-all reads all")
    if json:
        show_json(found.to_dict())
        return
    for answer in found.answers:
        _show_answer(answer)


@app.command(sort_key=1)
def evaluate(
    data: str,
    /,
    *,
    sample: int | None = None,
    threshold: float = 0,
    json: Json = False,
    columns: Columns | None = None,
    model: Model | None = None,
) -> None:
    """Give SQuAD's exact match and F1, from 0 to 100.

    Args:
        data: SQuAD 1.1 or 2.0 JSON, or a table with question, context and answers.
        sample: Score only so many questions, the same random ones each time.
        threshold: An answer with a lower score counts as no answer.
    """
    questions = (columns or Columns()).read(data)
    scores = (model or Model()).load().evaluate(questions, threshold=threshold, sample=sample)
    show_json(scores.to_dict()) if json else show(scores)


@app.command(sort_key=2)
def train(
    data: str,
    /,
    *,
    out: str,
    freeze_encoder: Flag = False,
    epochs: int = 2,
    batch_size: int = 16,
    learning_rate: float | None = None,
    validation: str | None = None,
    seed: int = 0,
    json: Json = False,
    columns: Columns | None = None,
    model: Model | None = None,
    running: Running | None = None,
) -> None:
    """Fine-tune a model, and save it in a form that transformers loads too.

    Args:
        data: Questions with answers, as for evaluate.
        out: The folder to save the model as.
        freeze_encoder: Train the span head alone.
        epochs: Passes over the data.
        batch_size: About how many windows make a step.
        learning_rate: Its peak: 3e-5 by default, or 1e-3 for the head alone.
        validation: Questions whose loss is recorded after each epoch.
        seed: For the order, dropout and a new head.
    """
    from jaxnlp import qa

    columns, model = columns or Columns(), model or Model()
    with (running or Running()).session(out, [data, validation, model.model]) as session:
        questions, held = columns.read(data), columns.read(validation) if validation else None
        reader = qa.train(
            questions,
            model=model.load(),
            freeze_encoder=freeze_encoder,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            validation=held,
            seed=seed,
            callbacks=session.callbacks,
            **{"compute_dtype": model.dtype, **session.options},
        )
        if not session.is_first:
            return
        reader.save(out)
    loss = reader.checkpoint.history[-1]["loss"]
    tell(f"Saved {out}: {len(questions):,} questions, last loss {loss:.3f}")
    if json:
        show_json({"questions": len(questions), "history": reader.checkpoint.history})
