"""Reads and writes the files in which sentence-transformers says how token vectors become one."""

import re
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnlp.encoders.families import require_settings
from jaxnlp.encoders.weights import from_tensors, to_tensors
from jaxnlp.errors import ModelError
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.hub import WEIGHTS
from jaxnlp.models import pooling
from jaxnlp.models.encoder import Dense
from jaxnlp.models.pooling import Pooling

MODULES = "modules.json"
_GENERAL = "config_sentence_transformers.json"
_TRANSFORMER = [
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "xlm-roberta")
]
_ORDER = re.compile("Transformer Pooling( Dense)*( Normalize)?")
_MODE_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_ACTIVATIONS = {"identity": "Identity", "tanh": "Tanh", "relu": "ReLU", "gelu": "GELU"}
# Settings that change the vectors, with the one value of each that is supported.
_PLAIN_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "truncation_side": "right",
    **{f"{part}_args": {} for part in ("model", "tokenizer", "config")},
    **{f"{part}_kwargs": {} for part in ("model", "processor", "processing", "config")},
}
_PLAIN_STEP = {
    "module_input_name": "sentence_embedding",
    "module_output_name": "sentence_embedding",
    "use_residual": False,
}


@dataclass(frozen=True)
class Settings:
    """What a sentence-transformers checkpoint says about its input and output.

    Attributes:
        max_tokens: Where a text is cut, its control tokens included.
        lowercase: Whether texts are put in lower case before the tokenizer sees them.
        pools_prompt: Whether a prompt's tokens count in the pooling.
        general: The contents of config_sentence_transformers.json, such as `prompts`.
    """

    max_tokens: int
    lowercase: bool
    pools_prompt: bool
    general: dict[str, Any]


@dataclass(frozen=True)
class Modules:
    """A checkpoint's modules, as far as they are known without its weights.

    Attributes:
        settings: Its input and output.
        config: Its pooling.
        dense: The subfolder and the config.json of each dense layer.
    """

    settings: Settings
    config: pooling.Config
    dense: dict[str, dict[str, Any]]


def files_needed(folder: Folder) -> list[str]:
    """Returns the files to fetch beside the transformer's, and refuses modules that we lack."""
    weights = [f"{path}/{WEIGHTS}" for path in read_modules(folder).dense]
    return [MODULES, _TRANSFORMER[0], *weights] if MODULES in folder else [MODULES]


def read_modules(folder: Folder) -> Modules:
    """Reads the settings files. Without modules.json, the mean of the token vectors is taken."""

    def optional(name: str) -> dict[str, Any]:
        return folder.json(name) if name in folder else {}

    pool: dict[str, Any] = {}
    dense, normalize = {}, False
    for kind, path in _after_transformer(folder) if MODULES in folder else ():
        read = optional if kind == "Normalize" else folder.json
        stored = read(f"{path}/config.json")
        require_settings(stored, _PLAIN_STEP)
        if kind == "Pooling":
            pool = stored
        elif kind == "Dense":
            dense[path] = stored
        else:
            normalize = True
    flagged = [mode for mode, flag in _MODE_FLAGS.items() if pool.get(flag)]
    modes = pool.get("pooling_mode") or flagged or "mean"
    activations = tuple(_activation(stored) for stored in dense.values())
    config = pooling.Config(
        (modes,) if isinstance(modes, str) else tuple(modes), activations, normalize
    )

    transformer = next(filter(None, map(optional, _TRANSFORMER)), {})
    tokenizer = optional("tokenizer_config.json")
    require_settings(tokenizer | transformer, _PLAIN_TRANSFORMER)
    max_tokens = transformer.get("max_seq_length") or tokenizer.get("model_max_length") or 1 << 30
    lowercase, pools_prompt = transformer.get("do_lower_case"), pool.get("include_prompt", True)
    settings = Settings(int(max_tokens), bool(lowercase), pools_prompt, optional(_GENERAL))
    return Modules(settings, config, dense)


def _after_transformer(folder: Folder) -> list[tuple[str, str]]:
    """Returns the kind and the subfolder of each module that follows the transformer."""
    modules = folder.json(MODULES)
    kinds = [re.sub(r"^sentence_transformers\..*\.", "", module["type"]) for module in modules]
    if not _ORDER.fullmatch(" ".join(kinds)):
        raise ModelError(
            f"its modules are {', '.join(kinds)}; jaxnlp runs a Transformer, a Pooling, any Dense "
            "layers and an optional Normalize, in that order"
        )
    first, *paths = (module["path"] for module in modules)
    if first or not all(re.fullmatch(r"\w[\w.-]*", path) for path in paths):
        raise ModelError(
            f"{MODULES} must keep the transformer in the model's folder and each other module in a "
            "subfolder; load and save the model once with sentence-transformers"
        )
    return list(zip(kinds[1:], paths, strict=True))


def _activation(stored: dict[str, Any]) -> str:
    """Returns our name for a dense layer's activation, or the stored one if we have none."""
    name = stored.get("activation_function", "Tanh")
    short = re.sub(r"^torch\.nn\.(modules\.\w+\.)?", "", name).lower()
    return short if short in _ACTIVATIONS else name


def read_pooling(folder: Folder, modules: Modules, width: int) -> Pooling:
    """Reads the dense layers' weights, given the width of a token's vector."""
    layers, inputs = [], width * len(modules.config.modes)
    for path, stored in modules.dense.items():
        outputs = stored["out_features"]
        if f"{path}/{WEIGHTS}" not in folder:
            raise ModelError(f"it has no {path}/{WEIGHTS}; other weight files are not read")
        tensors = folder.tensors(f"{path}/{WEIGHTS}")
        if not stored.get("bias", True):
            tensors["linear.bias"] = np.zeros(len(tensors["linear.weight"]), np.float32)
        shapes = (jax.ShapeDtypeStruct(shape, "f4") for shape in [(outputs, inputs), (outputs,)])
        layers.append(from_tensors(tensors, Dense(*shapes), _dense_names))
        inputs = outputs
    return Pooling(tuple(layers), modules.config)


def _dense_names(leaf: str) -> list[str]:
    return [f"linear.{leaf}"]


def module_files(settings: Settings, params: Pooling, width: int) -> dict[str, Any]:
    """Returns the files to save, by name, in the form that old and new releases both load."""
    modes, kinds = params.config.modes, ["Transformer", "Pooling"]
    pool: dict[str, Any] = {flag: mode in modes for mode, flag in _MODE_FLAGS.items()}
    if list(modes) != [mode for mode in _MODE_FLAGS if mode in modes]:  # flags have a fixed order
        pool = {"pooling_mode": modes}
    pool |= {"word_embedding_dimension": width, "include_prompt": settings.pools_prompt}
    files: dict[str, Any] = {"1_Pooling/config.json": pool, _GENERAL: settings.general}
    files[_TRANSFORMER[0]] = {
        "max_seq_length": settings.max_tokens,
        "do_lower_case": settings.lowercase,
    }
    for layer, activation in zip(params.layers, params.config.activations, strict=True):
        outputs, inputs = layer.weight.shape
        files[f"{len(kinds)}_Dense/{WEIGHTS}"] = to_tensors(layer, _dense_names)
        files[f"{len(kinds)}_Dense/config.json"] = {
            "in_features": inputs,
            "out_features": outputs,
            "bias": True,
            "activation_function": f"torch.nn.{_ACTIVATIONS[activation]}",
        }
        kinds.append("Dense")
    if params.config.normalize:
        kinds.append("Normalize")
    files[MODULES] = [
        {
            "idx": number,
            "name": str(number),
            "path": f"{number}_{kind}" if number else "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for number, kind in enumerate(kinds)
    ]
    return files
