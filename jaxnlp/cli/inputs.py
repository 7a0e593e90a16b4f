"""Where a command's texts come from."""

import sys

from jaxnlp.errors import JaxnlpError


def text_source(texts: tuple[str, ...], path: str | None) -> str | tuple[str, ...]:
    """The arguments, or a file's name. With neither, standard input, if it is no terminal."""
    if texts == ("-",) or not (texts or path or sys.stdin.isatty()):
        texts, path = (), path or "-"
    if bool(texts) == bool(path):
        raise JaxnlpError("give either texts or --input FILE")
    return path or texts
