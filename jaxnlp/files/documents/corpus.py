"""Reading a corpus in pieces of bounded size, however long its lines are."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import StringIO
from typing import TextIO

from jaxnlp.errors import FileError
from jaxnlp.files.streams import InputFile, PathLike, files_under, input_file
from jaxnlp.files.tables.formats import is_table
from jaxnlp.files.tables.options import TableOptions
from jaxnlp.files.tables.unlabelled import blocks_of_texts, open_texts

PIECE = 400_000  # characters

_LINE_END = re.compile("\r\n?")
_UP_TO_LAST_BREAK = re.compile(r".*[\s。，、]", re.DOTALL)


def read_pieces(path: PathLike, options: TableOptions) -> Iterator[str]:
    """Yields the text of a file, of every file under a folder, or of `-`, a piece at a time.

    A piece may end within a line, but not within a word. Every line ends in LF. A file may be
    compressed. Of a table, only the column of texts is read, each on its own line.
    """
    with input_file(path, options.encoding) as source:
        for file in files_under(source):
            if _holds_table(file, options):
                with open_texts(file, options) as (table, columns):
                    for _, texts in blocks_of_texts(table, columns):
                        yield from _pieces(StringIO("\n".join(texts)))
            elif file.is_text():
                with file.open_text() as stream:
                    yield from _pieces(stream)
            else:
                raise FileError(f"{file.name} is not plain text; save its text as .txt")


def _holds_table(file: InputFile, options: TableOptions) -> bool:
    if options.format is not None:
        return options.format != "lines"
    return replace(options, encoding=None) != TableOptions() or is_table(file)


def _pieces(stream: TextIO) -> Iterator[str]:
    rest = ""
    while new := stream.read(PIECE):
        text = rest + new
        if whole := _UP_TO_LAST_BREAK.match(text):
            cut = whole.end()
        else:  # wait for the end of the word, unless there seems to be none
            cut = len(text) if len(text) > PIECE else 0
        text, rest = text[:cut], text[cut:]
        yield _LINE_END.sub("\n", text) if "\r" in text else text
    yield rest + "\n"
