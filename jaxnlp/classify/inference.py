"""Running a model on sparse rows, with as little compiling as it allows."""

from functools import partial
from typing import Any

import jax
import numpy as np

from jaxnlp.classify.architectures import Architecture, Logistic
from jaxnlp.classify.padding import round_up
from jaxnlp.models.sparse import SparseRows
from jaxnlp.text.tfidf import Rows

_FEWEST_ENTRIES, _FEWEST_ROWS = 1 << 11, 4


def runs_on_host(architecture: Architecture) -> bool:
    """One sparse product needs no compiler, and takes less time than finding its n-grams."""
    return isinstance(architecture, Logistic)


def logits_of(architecture: Architecture, params: Any, rows: Rows) -> np.ndarray:
    """[rows, outputs]."""
    if not runs_on_host(architecture):
        return logits_on_device(architecture, params, rows)
    on_host = jax.tree.map(partial(np.asarray, dtype=np.float32), params)
    return np.asarray(architecture.apply(on_host, rows.as_matrix(len(on_host.weight))))


@partial(jax.jit, static_argnames="architecture")
def _apply(architecture: Architecture, params: Any, inputs: SparseRows) -> jax.Array:
    return architecture.apply(params, inputs)


def logits_on_device(architecture: Architecture, params: Any, rows: Rows) -> np.ndarray:
    """Each size is padded to a power of two, so that there are few shapes to compile."""
    count = len(rows.starts) - 1
    entries = round_up(max(len(rows.values), _FEWEST_ENTRIES), bits=1)
    starts = round_up(max(count, _FEWEST_ROWS), bits=1) + 1
    inputs = SparseRows(
        _pad(rows.values, entries, 0, np.float32),
        _pad(rows.columns, entries, 0, np.int32),
        _pad(rows.starts, starts, rows.starts[-1], np.int32),
    )
    return np.asarray(_apply(architecture, params, inputs))[:count]


def _pad(array: np.ndarray, size: int, fill: int, dtype: type) -> np.ndarray:
    padded: np.ndarray = np.empty(size, dtype)
    padded[: len(array)], padded[len(array) :] = array, fill
    return padded
