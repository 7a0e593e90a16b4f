"""Where a command's texts come from, and the flags that say how to read them."""

import sys
from typing import Annotated, TypeAlias

from cyclopts import Group, Parameter

from jaxnlp.errors import JaxnlpError
from jaxnlp.files import LabelOptions, TableOptions

_READING = Parameter(name="*", group=Group("Reading the file", sort_key=2))
Reading: TypeAlias = Annotated[TableOptions | None, _READING]
ReadingLabels: TypeAlias = Annotated[LabelOptions | None, _READING]


def text_source(texts: tuple[str, ...], path: str | None) -> str | tuple[str, ...]:
    """Returns the texts given, or a file's name; with neither, `-` unless that is a terminal."""
    if texts == ("-",) or not (texts or path or sys.stdin.isatty()):
        texts, path = (), path or "-"
    if bool(texts) == bool(path):
        raise JaxnlpError("give either texts or --input FILE")
    return path or texts
