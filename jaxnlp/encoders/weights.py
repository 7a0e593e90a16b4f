"""Converts between a Hugging Face checkpoint's named tensors and pytrees of parameters."""

import dataclasses
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxnlp.encoders.families import Family
from jaxnlp.errors import ModelError, some_of
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.hub import WEIGHTS, WEIGHTS_INDEX
from jaxnlp.files.stored.tensors import read_float32
from jaxnlp.models import encoder
from jaxnlp.threads import in_threads
from jaxnlp.trees import PyTree, named_leaves, replace_leaves

Tensors: TypeAlias = dict[str, np.ndarray]

# The layers that tasks put on top of an encoder, and index arrays that older versions saved.
_NOT_THE_ENCODER = re.compile(
    r"(pooler|cls|\w*lm_head|vocab_\w+|\w*classifier|\w+_outputs|\w+_predictions)\..*"
    r"|embeddings\.\w+_ids"
)


def _map_weights(folder: Folder) -> Tensors:
    """Returns the memory-mapped tensors of a folder's weights, whether in one file or in shards."""
    names = [WEIGHTS]
    if WEIGHTS not in folder:
        if WEIGHTS_INDEX not in folder:
            raise ModelError(
                f"it has no {WEIGHTS}. Other weight files can run code and are not read; convert "
                "them with transformers' from_pretrained and save_pretrained"
            )
        names = sorted(set(folder.json(WEIGHTS_INDEX)["weight_map"].values()))
    if any(Path(name).name != name for name in names):
        raise ModelError(f"{WEIGHTS_INDEX} names a file outside the folder")
    return {key: array for name in names for key, array in folder.tensors(name).items()}


def read_encoder(
    folder: Folder, family: Family, config: encoder.Config
) -> tuple[encoder.Encoder, Tensors]:
    """Reads a checkpoint's weights, and returns the encoder and the tensors that lie outside it."""
    own: Tensors = {}
    others: Tensors = {}
    for name, array in _map_weights(folder).items():
        name = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
        name = name.removeprefix(family.prefix)
        (others if _NOT_THE_ENCODER.fullmatch(name) else own)[name] = array
    # One layer is traced, and its shapes stand for them all.
    key, one_layer = jax.ShapeDtypeStruct((2,), np.uint32), dataclasses.replace(config, layers=1)
    shapes = jax.eval_shape(partial(encoder.init, config=one_layer), key)
    shapes = shapes.replace(layers=shapes.layers * config.layers, config=config)
    return from_tensors(own, shapes, family.tensor_names), others


def from_tensors(tensors: Tensors, shapes: PyTree, names_of: Callable[[str], list[str]]) -> PyTree:
    """Returns a pytree of float32 arrays filled from named tensors.

    Args:
        tensors: The stored tensors. Each must find a place.
        shapes: The pytree to fill; only its leaves' shapes are used.
        names_of: From a leaf's dotted path to the tensors that are stacked to make it.

    Raises:
        ModelError: Tensors are missing, left over or misshapen. Nothing was allocated.
    """
    unused, faults = dict(tensors), []
    parts: dict[str, list[Any]] = {}
    for path, leaf in named_leaves(shapes).items():
        names = names_of(path)
        shape = (leaf.shape[0] // len(names), *leaf.shape[1:])
        parts[path] = [unused.pop(name, None) for name in names]
        for name, array in zip(names, parts[path], strict=True):
            if array is None:
                faults.append(f"{name} is missing")
            elif array.shape != shape or array.dtype.kind in "iub":
                faults.append(f"{name} is {array.dtype} {array.shape}, not floats {shape}")
    if unused:
        faults.append(f"there is no place for {some_of(unused, 3)}")
    if faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        raise ModelError(f"its weights do not fit its config.json: {'; '.join(faults[:5])}{more}")
    arrays = in_threads(lambda views: jax.device_put(read_float32(*views)), list(parts.values()))
    return replace_leaves(shapes, dict(zip(parts, arrays, strict=True)))


def to_tensors(params: PyTree, names_of: Callable[[str], list[str]], prefix: str = "") -> Tensors:
    """Returns a pytree's leaves as named float32 tensors: the inverse of `from_tensors`."""
    tensors: Tensors = {}
    for path, leaf in named_leaves(params).items():
        names = [prefix + name for name in names_of(path)]
        tensors.update(zip(names, np.split(np.asarray(leaf, np.float32), len(names)), strict=True))
    return tensors
