"""Reads a Hugging Face checkpoint's folder, and gives the files that save one."""

import json
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxnlp.devices import require_not_forked
from jaxnlp.encoders.families import family_of
from jaxnlp.encoders.tokenizer import TextTokenizer
from jaxnlp.encoders.weights import Tensors, read_encoder
from jaxnlp.errors import ModelError
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.hub import TOKENIZER_FILES, WEIGHTS, checkpoint_folder
from jaxnlp.files.stored.model_folder import open_checkpoint
from jaxnlp.files.streams import PathLike, reason
from jaxnlp.models.encoder import Encoder

KINDS = "encoder", "reader"  # of the models that jaxnlp saves as such checkpoints


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Everything of a pretrained transformer except its parameters.

    Attributes:
        name: The folder or hub name that it was loaded by.
        config: The contents of config.json.
        tokenizer: Its tokenizer.
        history: The records from `fit`, if jaxnlp fine-tuned it.
    """

    name: str
    config: dict[str, Any]
    tokenizer: TextTokenizer
    history: list[dict[str, float]]

    @property
    def first_position(self) -> int:
        """The position id of a text's first token."""
        return family_of(self.config).first_position(self.config)

    def files(self, tensors: Tensors, kind: str) -> dict[str, Any]:
        """Returns the files to save, by name. `kind` ends transformers' class name: "Model"."""
        dropped = "_name_or_path", "id2label", "label2id"
        config = {key: value for key, value in self.config.items() if key not in dropped}
        config["architectures"] = [family_of(config).name + kind]
        config["torch_dtype"] = config["dtype"] = "float32"
        settings = json.dumps(config, indent=2).encode()
        return {"config.json": settings, WEIGHTS: tensors, **self.tokenizer.files_to_save()}


@contextmanager
def open_folder(
    name: PathLike,
    revision: str | None = None,
    inspect: Callable[[Folder], Collection[str]] = lambda settings: (),
) -> Iterator[Folder]:
    """Yields a checkpoint's files. A fault found while they are read becomes a `ModelError`.

    The arguments are as for `hub.checkpoint_folder`. A model of a family that is not supported is
    refused before its weights are fetched.
    """

    def inspect_settings(folder: Folder) -> Collection[str]:
        with _loading_errors(name):
            further, config = inspect(folder), folder.json("config.json")
            family_of(config).config(config)
        return further

    require_not_forked()
    path = checkpoint_folder(name, revision=revision, inspect=inspect_settings)
    # In a model that jaxnlp saved, `open_checkpoint` itself reports a fault as damage.
    with (
        open_checkpoint(path, KINDS) as folder,
        nullcontext() if folder.settings else _loading_errors(name),
    ):
        yield folder


@contextmanager
def _loading_errors(name: PathLike) -> Iterator[None]:
    """Turns whatever a malformed checkpoint raises into a `ModelError` that names it."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        file = f"{Path(error.filename).name}: " if getattr(error, "filename", None) else ""  # type: ignore[union-attr]
        raise ModelError(f"cannot load {name}: {file}{reason(error)}") from error


def read_transformer(folder: Folder) -> tuple[dict[str, Any], TextTokenizer, Encoder, Tensors]:
    """Reads a folder, and returns its config.json, tokenizer, encoder and other tensors."""
    config = folder.json("config.json")
    family = family_of(config)
    sizes = family.config(config)
    files = {name: folder.read(name) for name in TOKENIZER_FILES if name in folder}
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_encoder, folder, family, sizes)
        tokenizer = TextTokenizer(files, config["model_type"], has_one_type=sizes.token_types == 1)
    if len(tokenizer) > sizes.vocabulary:
        raise ModelError(
            f"its tokenizer has {len(tokenizer):,} ids and its table {sizes.vocabulary:,}"
        )
    return config, tokenizer, *reading.result()
