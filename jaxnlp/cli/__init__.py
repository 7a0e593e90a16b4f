"""The command line. Each command imports its work when it runs, so that help is quick."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from io import TextIOWrapper
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from jaxnlp import __version__
from jaxnlp.cli import classify, demo, embed, gradcheck, qa, sentences
from jaxnlp.cli.flags import refuse_fractions, spell_flags
from jaxnlp.cli.output import tell
from jaxnlp.errors import JaxnlpError, JaxnlpWarning

app = App(
    name="jaxnlp",
    help="Natural language processing in JAX. Start with `jaxnlp demo`.",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
app.command(demo.demo)
app.command(classify.app)
embed.app.command(sentences.texts)
embed.app.command(sentences.duplicates)
app.command(embed.app)
app.command(qa.app)
app.command(gradcheck.gradcheck)


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    said = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in said:  # some files are read twice
            said.add(str(message))
            tell(f"note: {spell_flags(str(message), app, arguments)}")

    try:
        with warnings.catch_warnings(action="always", category=JaxnlpWarning):
            warnings.showwarning = show_warning
            refuse_fractions(app, arguments)
            status = app(list(arguments))
        sys.stdout.flush()
    except (JaxnlpError, CycloptsError) as error:
        message = str(error).replace("\n", " ")
        tell(f"error: {spell_flags(message, app, arguments)}")
        return 2 if isinstance(error, CycloptsError) else 1
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OSError, MemoryError) as error:
        tell(f"error: {str(error) or 'out of memory'}")
        return 1
    except KeyboardInterrupt:
        tell("interrupted")
        return 130
    return int(status or 0)


def main() -> NoReturn:
    """Runs the command that the process was started with, and exits."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Importing JAX makes many objects and no garbage. Searching them for cycles, again and
    # again and once more at the exit, would take a third of a short command's time.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
