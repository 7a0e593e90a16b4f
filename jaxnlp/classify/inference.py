"""Running a model on sparse rows, in few enough shapes that compiling stays rare."""

from functools import partial
from typing import Any

import jax
import numpy as np

from jaxnlp.classify.architectures import Architecture
from jaxnlp.classify.padding import round_up
from jaxnlp.models.sparse import SparseRows
from jaxnlp.text.tfidf import Rows

_FEWEST_ENTRIES, _FEWEST_ROWS = 1 << 11, 4


@partial(jax.jit, static_argnames="architecture")
def _apply(architecture: Architecture, params: Any, inputs: SparseRows) -> jax.Array:
    return architecture.apply(params, inputs)


def logits_of(architecture: Architecture, params: Any, rows: Rows) -> np.ndarray:
    """[rows, outputs]. Each size is padded to a power of two."""
    count = len(rows.starts) - 1
    entries = round_up(max(len(rows.values), _FEWEST_ENTRIES), bits=1)
    inputs = SparseRows(
        _pad(rows.values, entries, 0, np.float32),
        _pad(rows.columns, entries, 0, np.int32),
        _pad(
            rows.starts, round_up(max(count, _FEWEST_ROWS), bits=1) + 1, rows.starts[-1], np.int32
        ),
    )
    return np.asarray(_apply(architecture, params, inputs))[:count]


def _pad(array: np.ndarray, size: int, fill: int, dtype: type) -> np.ndarray:
    padded: np.ndarray = np.empty(size, dtype)
    padded[: len(array)], padded[len(array) :] = array, fill
    return padded
