"""Running a model on sparse rows, with as little compiling as it allows."""

from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.sparse import csr_array

from jaxnlp.classify.architectures import Architecture, Layered, Logistic
from jaxnlp.devices import require_not_forked, usable_devices
from jaxnlp.errors import JaxnlpError
from jaxnlp.models.sparse import SparseRows
from jaxnlp.text.arrays import round_up

_FEWEST_ENTRIES, _FEWEST_ROWS = 1 << 11, 4


def logits_of(architecture: Architecture, params: Any, rows: csr_array) -> np.ndarray:
    """Returns the logits [rows, outputs].

    Logistic regression is one SciPy product, which takes less time than finding its n-grams.
    """
    if not isinstance(architecture, Logistic):
        return logits_on_device(architecture, params, rows)
    on_host = jax.tree.map(partial(np.asarray, dtype=np.float32), params)
    on_host = on_host.replace(weight=on_host.weight[: rows.shape[1]])  # without training's padding
    return np.asarray(architecture.apply(on_host, rows))


def logits_on_device(architecture: Architecture, params: Any, rows: csr_array) -> np.ndarray:
    """Returns the logits from compiled code. Sizes are padded, so that few shapes are compiled."""
    require_not_forked()
    entries = round_up(max(rows.nnz, _FEWEST_ENTRIES), bits=1)
    starts = round_up(max(rows.shape[0], _FEWEST_ROWS), bits=1) + 1
    inputs = SparseRows(
        _pad(rows.data, entries, 0, np.float32),
        _pad(rows.indices, entries, 0, np.int32),
        _pad(rows.indptr, starts, rows.nnz, np.int32),
    )
    return np.asarray(_apply(architecture, params, inputs))[: rows.shape[0]]


def on_device(params: Any) -> Any:
    """Returns the parameters on the default device.

    In a forked process they stay on the host, where logistic regression can still use them.
    """
    try:
        require_not_forked()
    except JaxnlpError:
        return params
    return jax.device_put(params)


def copies_for_many_texts(architecture: Architecture, params: Any) -> list[Any]:
    """Returns the parameters on each device, padded to multiply faster; none if SciPy is faster."""
    devices = usable_devices(local=True)
    if isinstance(architecture, Logistic) and [each.platform for each in devices] == ["cpu"]:
        return []
    require_not_forked()
    if isinstance(architecture, Layered):
        *first, last = architecture.layers(params)
        extra = architecture.padded_classes(len(last.bias)) - len(last.bias)
        last = last.replace(
            weight=np.pad(last.weight, [(0, 0), (0, extra)]), bias=np.pad(last.bias, (0, extra))
        )
        params = architecture.from_layers([*first, last])
    return [jax.device_put(params, device) for device in devices]


@partial(jax.jit, static_argnames="architecture")
def _apply(architecture: Architecture, params: Any, inputs: SparseRows) -> jax.Array:
    return architecture.apply(params, inputs)


def _pad(array: np.ndarray, size: int, fill: int, dtype: type) -> np.ndarray:
    padded: np.ndarray = np.empty(size, dtype)
    padded[: len(array)], padded[len(array) :] = array, fill
    return padded
