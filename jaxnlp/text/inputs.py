"""Taking texts from the caller, and cutting them into chunks of work."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise
from typing import Any

import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.threads import THREADS

# In characters: enough to outweigh a thread's cost, and few enough to stay in the CPU's cache.
SMALLEST_CHUNK, LARGEST_CHUNK = 1 << 15, 400_000


def require_sequence(items: object, name: str, dimensions: Sequence[int] = (1,)) -> None:
    """Raises an error for a set, a dict, a whole table or anything else that is no plain column."""
    is_wrong_kind = isinstance(items, Mapping | Set) or hasattr(items, "columns")
    if (
        is_wrong_kind
        or not isinstance(items, Iterable)
        or getattr(items, "ndim", 1) not in dimensions
    ):
        raise JaxnlpError(
            f"{name} must be a list, a single column or the like; got {type(items).__name__}"
        )


def as_list(items: Iterable[Any], name: str) -> list[Any]:
    """Returns an ordered one-dimensional collection as a list; a bare string is one item."""
    if isinstance(items, str):
        return [items]
    require_sequence(items, name)
    return items.tolist() if hasattr(items, "tolist") else list(items)


def as_texts(texts: Iterable[str] | str, name: str = "texts") -> list[str]:
    """Returns the texts as a list, after checking that each is a string."""
    texts = as_list(texts, name)
    if not all(issubclass(kind, str) for kind in set(map(type, texts))):
        place, value = next(pair for pair in enumerate(texts) if not isinstance(pair[1], str))
        raise JaxnlpError(f"{name}[{place}] is {value!r:.40}, not a string")
    return texts


def split_into_chunks(texts: Sequence[str]) -> list[Sequence[str]]:
    """Returns the texts in consecutive chunks with about equally many characters."""
    if len(texts) <= 1:
        return [texts]
    ends = np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)) + 1)
    size = min(max(ends[-1] // THREADS + 1, SMALLEST_CHUNK), LARGEST_CHUNK)
    cuts = {0, *ends.searchsorted(np.arange(size, ends[-1], size)).tolist(), len(texts)}
    return [texts[start:stop] for start, stop in pairwise(sorted(cuts))]
