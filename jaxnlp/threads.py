"""Running NumPy work on several threads."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

# NumPy releases the interpreter's lock, but the work between its calls limits the gain.
THREADS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 4)


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix="jaxnlp")


def in_threads(function: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Returns `function(item)` for each item, in order, computed on several threads.

    The calling thread is one of them, so calls may be nested.
    """
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))

    def work() -> None:
        try:
            while (i := _take_first(waiting)) is not None:
                results[i] = function(items[i])
        finally:
            waiting.clear()  # after an error, the others stop too

    helpers = [_helpers(os.getpid()).submit(work) for _ in range(min(THREADS, len(items)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def _take_first(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
