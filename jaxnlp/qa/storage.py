"""Loads and saves a reader's folder, a Hugging Face checkpoint; docs/formats.md describes it."""

from dataclasses import dataclass

import numpy as np

from jaxnlp.encoders.checkpoint import Checkpoint, open_folder, read_transformer
from jaxnlp.encoders.families import family_of
from jaxnlp.encoders.weights import Tensors, from_tensors, to_tensors
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.stored.model_folder import save_model
from jaxnlp.files.streams import PathLike
from jaxnlp.models.encoder import Dense
from jaxnlp.models.span_head import SpanModel

KIND = "reader"
_HEAD = "qa_outputs."


@dataclass(frozen=True, eq=False)
class ReaderCheckpoint(Checkpoint):
    """A checkpoint that also records whether it was trained to say "no answer"; None if unknown."""

    no_answer: bool | None


def load(name: PathLike, revision: str | None) -> tuple[ReaderCheckpoint, SpanModel]:
    """Returns a checkpoint and its parameters, whose `head` is None for a plain encoder."""
    with open_folder(name, revision) as folder:
        history, no_answer = folder.settings.get("history", []), folder.settings.get("no_answer")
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
