"""The commands that work on documents: `jaxnlp qa ask`, `search` and `index`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from jaxnlp.cli.output import Flag, Json, show, show_json, tell
from jaxnlp.cli.qa.options import Indexing, Layout, Model
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.output import printable
from jaxnlp.progress import progress_bar

if TYPE_CHECKING:
    from jaxnlp.qa import Answer, Collection


@contextmanager
def _progress(is_shown: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    with progress_bar(is_shown=is_shown) as update:
        yield lambda step, done, total: update(description=step, completed=done, total=total)


def _open(documents: list[Path] | dict[str, str], indexing: Indexing | None) -> "Collection":
    from jaxnlp.qa.retrieval.indexes import as_collection

    with _progress() as progress:
        return as_collection(documents, progress=progress, **asdict(indexing or Indexing()))


def _one_line(text: str) -> str:
    """Returns the text with single spaces, one at either end too if it had any there."""
    return printable(" ".join(f".{text}.".split())[1:-1])


def _show_answer(answer: "Answer") -> None:
    if not answer:
        show(f"No answer (score {answer.score:.3f})")
        return
    before, text, after = map(_one_line, answer.in_sentence())
    marked = f"\x1b[1;7m{text}\x1b[0m" if sys.stdout.isatty() else f"[[{text}]]"
    print(f"{text}\n  score {answer.score:.3f}; {printable(answer.place)}")
    print(f"  {before}{marked}{after}")


def ask(
    question: str | None = None,
    /,
    *,
    context: list[str] | None = None,
    text: str | None = None,
    questions: str | None = None,
    output: str | None = None,
    top: Annotated[int, Parameter(alias="-k")] = 1,
    threshold: float = 0,
    passages: int | None = None,
    read_all: Flag = False,
    json: Json = False,
    indexing: Indexing | None = None,
    layout: Layout | None = None,
    model: Model | None = None,
) -> None:
    """Answer a question, and show the answer in its sentence, with its file and page or line.

    Args:
        question: The question.
        context: A PDF, Word, HTML, Markdown or text file, a folder of them, an index, or - for
            standard input. It may be repeated.
        text: The context itself, instead.
        questions: Answer a table of questions instead, or a file with one on each line.
        output: Where that table goes with its answers: a .csv, .tsv, .jsonl or .xlsx file;
            standard output by default.
        top: How many answers to show.
        threshold: An answer with a lower score counts as no answer.
        passages: Read only this many passages, those that suit the question best.
        read_all: Read every document whole, however long that takes.
    """
    from jaxnlp import qa

    if (text is None) == (context is None):
        raise JaxnlpError("give either --context FILE_OR_FOLDER or --text TEXT")
    if (question is None) == (questions is None):
        raise JaxnlpError("give either a question or --questions FILE")
    if top != 1 and questions is not None:
        raise JaxnlpError("a table gets one answer in each row, so leave out --top")
    if questions is None and (output or layout):
        raise JaxnlpError("--output and the options for reading a table need --questions FILE")
    collection = _open(list(map(Path, context)) if context else {"": text or ""}, indexing)
    model = model or Model()
    reader = qa.reader_for(collection, model.model, **model.options())
    options: dict[str, Any] = {"passages": passages, "read_all": read_all, "threshold": threshold}
    if questions is not None:
        reading = asdict(layout or Layout())
        reading["encoding"] = (indexing or Indexing()).encoding
        options["question_column"] = reading.pop("question_column")
        options |= {"reading": TableOptions(**reading), "output_format": "jsonl" if json else None}
        output = output or "-"
        # On a terminal the rows show the progress, and a bar would run into them.
        with _progress(is_shown=output != "-" or not sys.stdout.isatty()) as bar:
            qa.ask_table(questions, collection, output, model=reader, progress=bar, **options)
        return
    found = reader.search(question or "", collection, top, **options)
    if found.passages_read < found.passages:
        tell(f"Read {found.passages_read:,} of {found.passages:,} passages; --read-all reads all")
    if json:
        show_json(found.to_dict())
        return
    for answer in found.answers:
        _show_answer(answer)


def search(
    query: str,
    /,
    *,
    context: list[str],
    top: Annotated[int, Parameter(alias="-k")] = 5,
    json: Json = False,
    indexing: Indexing | None = None,
) -> None:
    """List the passages that suit a query best, each with its file and page or line.

    Args:
        query: A question, or some words.
        context: Documents or an index, as for ask.
        top: How many passages to show.
    """
    found = _open(list(map(Path, context)), indexing).matches(query, top)
    if not found:
        tell("No passage shares a word with the query")
    for passage, score in found:
        if json:
            show_json(passage.to_dict() | {"score": score})
        else:
            print(f"{printable(passage.place)} (score {score:.2f})\n  {_one_line(str(passage))}")


def index(
    *documents: Annotated[str, Parameter(required=True)],
    out: str,
    json: Json = False,
    indexing: Indexing | None = None,
) -> None:
    """Save an index of documents to ask or search. Run again, it reads only the changed files.

    Args:
        documents: Folders or files.
        out: The folder to save the index as.
    """
    from jaxnlp import qa

    with _progress() as progress:
        options = asdict(indexing or Indexing())
        made = qa.index(list(map(Path, documents)), out, progress=progress, **options)
    counts = {"documents": len(made.documents), "passages": len(made.passages)}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    tell(f"Saved {out}: {summary}, in the language {made.language!r}")
    if json:
        show_json(counts | {"language": made.language, "skipped": made.sources.skipped})
