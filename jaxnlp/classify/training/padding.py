"""The sizes that training pads its arrays to. Runs with equal sizes share one compiled step."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from jaxnlp.text.arrays import round_up

_HEADROOM = 1.08  # the folds of one data set seldom differ by more
_MOST_PADDING = 1.3  # beyond this, a size belongs to some other array

_shared: ContextVar[list[int] | None] = ContextVar("shared sizes", default=None)


@contextmanager
def shared_sizes() -> Iterator[None]:
    """Makes the runs within it pad to the first one's sizes, wherever those are large enough.

    Compiling takes longer than training a fold, so cross-validation should do it only once.

    >>> padded_size(1020), padded_size(1030)
    (1024, 1152)
    >>> with shared_sizes():
    ...     padded_size(1020), padded_size(1030)
    (1152, 1152)
    """
    token = _shared.set([])
    try:
        yield
    finally:
        _shared.reset(token)


def padded_size(size: int, bits: int = 4) -> int:
    """Returns the size to pad to: one with so many significant bits, or one that is shared."""
    shared = _shared.get()
    if shared is None:
        return round_up(size, bits)
    for earlier in shared:
        if size <= earlier <= size * _MOST_PADDING:
            return earlier
    shared.append(round_up(int(size * _HEADROOM), bits))
    return shared[-1]
