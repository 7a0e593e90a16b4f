"""The progress bar that is shown while many texts are encoded."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FEWEST_TEXTS = 200  # fewer are done before a bar could be read


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], object]]:
    """Yields a function that counts more texts as done. The bar shows only on a terminal."""
    if total < _FEWEST_TEXTS:
        yield lambda count: None
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=console.is_terminal and sys.stdout.isatty(),  # to print above the bar
    ) as bar:
        task = bar.add_task("Encoding", total=total)
        yield lambda count: bar.advance(task, count)
