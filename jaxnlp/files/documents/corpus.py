"""Reading a corpus in pieces of bounded size, however long its lines are."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxnlp.errors import FileError
from jaxnlp.files.streams import PathLike, files_under, input_file

PIECE = 400_000  # characters

_LINE_END = re.compile("\r\n?")
_UP_TO_LAST_BREAK = re.compile(r".*[\s。，、]", re.DOTALL)


class Piece(NamedTuple):
    lines: list[str]
    is_open: bool  # whether the last line goes on in the next piece


def read_pieces(path: PathLike, encoding: str | None = None) -> Iterator[Piece]:
    """From a file, a compressed file, every file under a folder, or `-`. No word is cut."""
    with input_file(path, encoding) as source:
        for file in files_under(source):
            if not file.is_text():
                raise FileError(f"{file.name} is not plain text; save its text as .txt")
            with file.open_text() as stream:
                rest = ""
                while new := stream.read(PIECE):
                    text = rest + new
                    whole = _UP_TO_LAST_BREAK.match(text)
                    cut = whole.end() if whole else len(text) if len(text) > PIECE else 0
                    text, rest = text[:cut], text[cut:]
                    lines = (_LINE_END.sub("\n", text) if "\r" in text else text).split("\n")
                    yield Piece(lines, is_open=True)
            yield Piece([rest], is_open=False)
