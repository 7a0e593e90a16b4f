"""What is timed: a function for each side of each job, run in a process of its own.

A side imports its library itself, so that a cold time holds those imports and no others.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Work(NamedTuple):
    """What a side returns, once it has read its input.

    Attributes:
        run: The call that is timed.
        save: Stores the first result, as a script would. Only the cold time includes it.
        output: From the first result, the JSON that the case scores. It is not timed.
        compiles: Whether the first call compiles, so that however long, it is no warm time.
    """

    run: Callable[[], Any]
    save: Callable[[Any], Any] = lambda result: None
    output: Callable[[Any], Any] = lambda result: None
    compiles: bool = False
