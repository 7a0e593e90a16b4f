"""Between a Hugging Face checkpoint's tensors and a `SpanModel`."""

import dataclasses
import re
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxnlp.errors import ModelError, some_of
from jaxnlp.files.stored.hub import WEIGHTS, WEIGHTS_INDEX
from jaxnlp.files.stored.model_folder import read_json
from jaxnlp.files.stored.tensors import map_tensors, read_float32
from jaxnlp.models import encoder, span_head
from jaxnlp.models.encoder import Config
from jaxnlp.models.span_head import SpanModel
from jaxnlp.qa.families import Family
from jaxnlp.threads import in_threads
from jaxnlp.trees import named_leaves, replace_leaves

# The heads of other tasks, and index arrays that older versions saved.
_NOT_NEEDED = re.compile(
    r"(pooler|cls|lm_head|vocab_\w+|classifier|pre_classifier)\..*|embeddings\.\w+_ids"
)


def _skeleton(config: Config, has_head: bool) -> SpanModel:
    """The shapes alone. One layer is traced, and stands for them all."""
    key, one_layer = jax.ShapeDtypeStruct((2,), np.uint32), dataclasses.replace(config, layers=1)
    body = jax.eval_shape(partial(encoder.init, config=one_layer), key)
    head = jax.eval_shape(partial(span_head.init, config=config), key) if has_head else None
    return SpanModel(body.replace(layers=body.layers * config.layers, config=config), head)  # type: ignore[arg-type]


def _stored_tensors(folder: Path) -> dict[str, np.ndarray]:
    names = [WEIGHTS]
    if not (folder / WEIGHTS).exists():
        if not (folder / WEIGHTS_INDEX).exists():
            raise ModelError(
                f"it has no {WEIGHTS}. Other weight files can run code and are not read; convert "
                "them with transformers' from_pretrained and save_pretrained"
            )
        names = sorted(set(read_json(folder / WEIGHTS_INDEX)["weight_map"].values()))
    if any(Path(name).name != name for name in names):
        raise ModelError(f"{WEIGHTS_INDEX} names a file outside the folder")
    return {key: array for name in names for key, array in map_tensors(folder / name).items()}


def read_params(folder: Path, family: Family, config: Config) -> SpanModel:
    """`head` is None for a plain encoder. Every fault is found before anything is allocated."""
    tensors: dict[str, Any] = {}
    for name, array in _stored_tensors(folder).items():
        name = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
        if not _NOT_NEEDED.fullmatch(name := name.removeprefix(family.prefix)):
            tensors[name] = array
    skeleton = _skeleton(config, has_head=any(name.startswith("qa_outputs.") for name in tensors))
    parts, faults = {}, []
    for path, leaf in named_leaves(skeleton).items():
        names = family.tensor_names(path)
        shape = (leaf.shape[0] // len(names), *leaf.shape[1:])
        parts[path] = [tensors.pop(name, None) for name in names]
        for name, array in zip(names, parts[path], strict=True):
            if array is None:
                faults.append(f"{name} is missing")
            elif array.shape != shape or array.dtype.kind in "iub":
                faults.append(f"{name} is {array.dtype} {array.shape}, not floats {shape}")
    if tensors:
        faults.append(f"there is no place for {some_of(tensors, 3)}")
    if faults:
        more = f"; and {len(faults) - 5} more" * (len(faults) > 5)
        raise ModelError(f"its weights do not fit its config.json: {'; '.join(faults[:5])}{more}")
    arrays = in_threads(lambda views: jax.device_put(read_float32(*views)), list(parts.values()))
    return replace_leaves(skeleton, dict(zip(parts, arrays, strict=True)))


def as_tensors(params: SpanModel, family: Family) -> dict[str, Any]:
    tensors: dict[str, Any] = {}
    for path, leaf in named_leaves(params).items():
        names, prefix = family.tensor_names(path), family.prefix * path.startswith("encoder")
        pieces = np.split(np.asarray(leaf, np.float32), len(names))
        tensors |= {prefix + name: piece for name, piece in zip(names, pieces, strict=True)}
    return tensors
