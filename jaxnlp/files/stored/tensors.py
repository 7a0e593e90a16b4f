"""Arrays mapped from a safetensors file, which cost no time or memory until they are used."""

import json
import math
import mmap
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from ml_dtypes import bfloat16
from zlib_ng import zlib_ng  # its CRC-32 is zlib's, and several times as fast

from jaxnlp.errors import FileError

_ALIGNMENT, _LARGEST_HEADER, _CHECKED_AT_ONCE = 64, 100_000_000, 1 << 24  # bytes
_DTYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BF16": bfloat16,
    "I64": "<i8",
    "I32": "<i4",
    "I16": "<i2",
    "I8": "i1",
    "U64": "<u8",
    "U32": "<u4",
    "U16": "<u2",
    "U8": "u1",
    "BOOL": "?",
}


def map_file(file: Path | BinaryIO) -> np.ndarray:
    """Returns a file's bytes as a read-only array, which outlives the file's being replaced."""
    status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    if not status.st_size:  # an empty file cannot be mapped
        return np.zeros(0, np.uint8)
    return np.asarray(np.memmap(file, mode="r"))


def checksum(contents: np.ndarray) -> int:
    """Returns the CRC-32 of a mapped file, with little of it in memory at a time."""
    total = 0
    for start in range(0, len(contents), _CHECKED_AT_ONCE):
        block = contents[start : start + _CHECKED_AT_ONCE]
        total = zlib_ng.crc32(block.data, total)
        _release(block)
    return total


def tensors_in(contents: np.ndarray, name: str) -> dict[str, np.ndarray]:
    """Returns views of the arrays in a mapped safetensors file, which the library would copy."""
    header_end, arrays = 8 + int.from_bytes(contents[:8].tobytes(), "little"), {}
    try:
        if header_end > min(len(contents), _LARGEST_HEADER):
            raise ValueError("it has no header")
        header = json.loads(contents[8:header_end].tobytes())
        header.pop("__metadata__", None)
        position = 0
        for key, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
            start, stop = entry["data_offsets"]
            if entry["dtype"] not in _DTYPES:
                raise ValueError(f"{key} has the unsupported type {entry['dtype']}")
            if start != position or header_end + stop > len(contents):
                raise ValueError(f"{key} is cut short or out of place")
            data, position = contents[header_end + start : header_end + stop], stop
            arrays[key] = data.view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise FileError(f"cannot read {name} as a whole safetensors file: {error}") from error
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
    """Returns mapped arrays joined along axis 0, in memory that JAX can use without a copy.

    The mapped pages are given back at once, so that a large model is never in memory twice.
    """
    shape = sum(map(len, views)), *views[0].shape[1:]
    raw = np.empty(4 * math.prod(shape) + _ALIGNMENT, np.uint8)
    array = raw[-raw.ctypes.data % _ALIGNMENT :][: 4 * math.prod(shape)].view(np.float32)
    np.concatenate(views, out=array.reshape(shape), casting="unsafe")
    for view in views:
        _release(view)
    return array.reshape(shape)


def _release(view: np.ndarray) -> None:
    """Gives back the memory under part of a mapped file. It is read again if it is used again."""
    mapping: Any = view
    while isinstance(mapping, np.ndarray):
        whole, mapping = mapping, mapping.base
    if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") and view.size:
        offset = view.ctypes.data - whole.ctypes.data
        mapping.madvise(mmap.MADV_DONTNEED, offset - offset % mmap.PAGESIZE, view.nbytes)
