"""Results go to standard output and messages to standard error, neither with control codes."""

import sys
from typing import Annotated, Any, TypeAlias

from cyclopts import Parameter

from jaxnlp.files.tables.output import json_line, printable

Json: TypeAlias = Annotated[bool, Parameter(negative=(), help="Print JSON, for programs.")]
Flag: TypeAlias = Annotated[bool, Parameter(negative=())]


def show(result: object) -> None:
    """Prints a result for people."""
    print(printable(str(result), keep="\n\t"))


def show_json(result: Any) -> None:
    """Prints a result as one line of JSON."""
    print(json_line(result))


def tell(message: str) -> None:
    """Prints one line on standard error."""
    print(printable(message), file=sys.stderr)
