"""What holds for the flags of every command: how messages spell them, and whole numbers."""

import ast
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from cyclopts import App

from jaxnlp.errors import JaxnlpError

_OPTION = re.compile(r"`(\w+)=([^`]+)`")  # as `errors.option` writes one
_FRACTION = re.compile(r"[+-]?(\d*\.\d*[1-9]\d*|[\d.]+e-\d+)")


def _flags(app: App, arguments: Sequence[str]) -> dict[str, Any]:
    """Returns the type of each flag of the command that the arguments name."""
    command = app.parse_commands(arguments)[1][-1]
    if command.default_command is None:
        return {}
    found = command.assemble_argument_collection()
    return {name: each.hint for each in found for name in each.names}


def spell_flags(message: str, app: App, arguments: Sequence[str]) -> str:
    """Returns the message with the command's flags in place of Python's keyword arguments."""

    def spell(match: re.Match[str]) -> str:
        try:
            value = ast.literal_eval(match[2])
        except (SyntaxError, ValueError):
            return match[0]
        flag = ("--no-" if value is False else "--") + match[1].replace("_", "-")
        if flag not in _flags(app, arguments):
            return match[0]
        if value is ... or isinstance(value, bool):
            return flag
        values = map(str, value if isinstance(value, list | tuple) else [value])
        return " ".join(flag + ("=" if v.startswith("-") else " ") + shlex.quote(v) for v in values)

    return _OPTION.sub(spell, message)


def refuse_fractions(app: App, arguments: Sequence[str]) -> None:
    """Raises a `JaxnlpError` for a fraction given as a count, which cyclopts would round."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    for flag, value in pairwise(words):
        if _FRACTION.fullmatch(value) and _flags(app, arguments).get(flag) in (int, int | None):
            raise JaxnlpError(f"{flag} takes a whole number; got {value}")
