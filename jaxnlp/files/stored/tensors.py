"""Arrays mapped from a safetensors file, which cost no time or memory until they are used."""

import json
import math
import mmap
from pathlib import Path
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from safetensors import SafetensorError, safe_open

from jaxnlp.errors import FileError

_ALIGNMENT = 64  # bytes
_DTYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BF16": bfloat16,
    "I64": "<i8",
    "I32": "<i4",
    "U8": "u1",
    "BOOL": "?",
}


def map_tensors(path: Path) -> dict[str, np.ndarray]:
    """The library copies what it reads, so it only validates the header, and NumPy maps."""
    try:
        with safe_open(path, "numpy"):
            raw = np.asarray(np.memmap(path, mode="r"))
    except SafetensorError as error:
        raise FileError(f"{path} is not a whole safetensors file: {error}") from error
    header_end = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(raw[8:header_end].tobytes())
    header.pop("__metadata__", None)
    arrays = {}
    for name, entry in header.items():
        if entry["dtype"] not in _DTYPES:
            raise FileError(f"{path}: {name} has the unsupported type {entry['dtype']}")
        data = raw[header_end:][slice(*entry["data_offsets"])]
        arrays[name] = data.view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
    return arrays


def take_tensor(tensors: dict[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Removes and returns an array of floats, which must have this shape."""
    if name not in tensors:
        raise FileError(f"the weights lack {name}")
    array = tensors.pop(name)
    if array.shape != shape or array.dtype.kind in "iub":
        raise FileError(f"{name} is {array.dtype} {array.shape}, not floats of shape {shape}")
    return array


def read_float32(*views: np.ndarray) -> np.ndarray:
    """Mapped arrays joined along their first axis, in memory that JAX can use without a copy.

    The mapped pages are given back at once, so that a large model is never in memory twice.
    """
    shape = sum(map(len, views)), *views[0].shape[1:]
    raw = np.empty(4 * math.prod(shape) + _ALIGNMENT, np.uint8)
    array = raw[-raw.ctypes.data % _ALIGNMENT :][: 4 * math.prod(shape)].view(np.float32)
    np.concatenate(views, out=array.reshape(shape), casting="unsafe")
    for view in views:
        mapping: Any = view
        while isinstance(mapping, np.ndarray):
            whole, mapping = mapping, mapping.base
        if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            offset = view.ctypes.data - whole.ctypes.data
            mapping.madvise(mmap.MADV_DONTNEED, offset - offset % mmap.PAGESIZE, view.nbytes)
    return array.reshape(shape)
