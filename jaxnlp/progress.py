"""The progress bar of every long job."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress_bar(
    description: str = "",
    total: int | None = None,
    *,
    is_shown: bool = True,
    prints_above: bool = False,
) -> Iterator[Callable[..., None]]:
    """Yields the function that updates a bar, which is drawn only if standard error is a terminal.

    Its keywords are `advance`, `completed`, `total`, `description` and `note`, for the bar's end.

    Args:
        description: What stands before the bar.
        total: The number of items, if it is known.
        is_shown: False draws nothing, and imports nothing.
        prints_above: Whether lines printed meanwhile go above the bar. rich then drops whatever
            precedes a carriage return, so it does not suit CSV.
    """
    if not is_shown:
        yield lambda **changes: None
        return

    from rich.console import Console  # slow to import
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}"),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=prints_above and sys.stdout.isatty(),
    ) as bar:
        yield partial(bar.update, bar.add_task(description, total=total, note=""))
