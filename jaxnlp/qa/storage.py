"""Loads and saves a reader's folder, a Hugging Face checkpoint; docs/formats.md describes it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jaxnlp.encoders.checkpoint import Checkpoint, loading_errors, read_transformer
from jaxnlp.encoders.families import family_of
from jaxnlp.encoders.weights import Tensors, from_tensors, to_tensors
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.stored.hub import checkpoint_folder
from jaxnlp.files.stored.model_folder import MANIFEST, load_model, save_model
from jaxnlp.files.streams import PathLike
from jaxnlp.models.encoder import Dense
from jaxnlp.models.span_head import SpanModel

KIND = "reader"
_HEAD = "qa_outputs."
_SQUAD_2 = re.compile(r"squad[-_]?v?2", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class ReaderCheckpoint(Checkpoint):
    """A checkpoint that also records whether it was trained to say "no answer"; None if unknown."""

    no_answer: bool | None


def load(name: PathLike) -> tuple[ReaderCheckpoint, SpanModel]:
    """Returns a checkpoint and its parameters, whose `head` is None for a plain encoder."""
    folder = checkpoint_folder(name)
    history, no_answer = [], True if _SQUAD_2.search(Path(name).name) else None
    if (folder / MANIFEST).exists():
        with load_model(folder, KIND) as stored:
            history, no_answer = stored.settings["history"], stored.settings["no_answer"]
            for file in stored.settings["files"]:
                stored.path(file)
    with loading_errors(name):
        config, tokenizer, body, others = read_transformer(folder)
        tensors = {key: array for key, array in others.items() if key.startswith(_HEAD)}
        shapes = Dense(np.empty((2, body.config.width)), np.empty(2))
        head = from_tensors(tensors, shapes, lambda leaf: [_HEAD + leaf]) if tensors else None
    return ReaderCheckpoint(str(name), config, tokenizer, history, no_answer), SpanModel(body, head)  # type: ignore[arg-type]


def as_tensors(params: SpanModel, config: dict[str, object]) -> Tensors:
    """Returns the parameters under the names that transformers gives them."""
    family, head = family_of(config), to_tensors(params.head, lambda leaf: [_HEAD + leaf])
    return to_tensors(params.encoder, family.tensor_names, family.prefix) | head


def save(folder: PathLike, checkpoint: ReaderCheckpoint, params: SpanModel) -> None:
    """Writes a reader's folder, whole or not at all."""
    if params.head is None:
        raise JaxnlpError(f"{checkpoint.name} has no span head, so there is no reader to save")
    files = checkpoint.files(as_tensors(params, checkpoint.config), "ForQuestionAnswering")
    settings = {"no_answer": checkpoint.no_answer, "history": checkpoint.history}
    save_model(folder, KIND, settings, files)
