"""Loads a reader: the one that is named, or the default for a language."""

import dataclasses
from pathlib import Path
from typing import Any

from jax.sharding import Mesh

from jaxnlp.devices import data_parallel
from jaxnlp.errors import ModelError, notify, require_count
from jaxnlp.files.streams import PathLike
from jaxnlp.models.span_head import SpanModel
from jaxnlp.qa import storage
from jaxnlp.qa.reader import Reader
from jaxnlp.qa.storage import ReaderCheckpoint
from jaxnlp.qa.windows import Windowing
from jaxnlp.text.language import ENGLISH
from jaxnlp.text.stems import language_code

DEFAULT_MODEL = "deepset/roberta-base-squad2"
MULTILINGUAL_MODEL = "deepset/xlm-roberta-base-squad2-distilled"


def load(
    name: PathLike | None = None,
    *,
    language: str = ENGLISH,
    revision: str | None = None,
    window: int | None = None,
    overlap: int | None = None,
    longest_answer: int | None = None,
    no_answer: bool | None = None,
    dtype: Any = None,
    mesh: Mesh | None = None,
) -> Reader:
    """Loads a checkpoint of BERT or one of its relatives, and returns a `Reader`.

    Args:
        name: A folder, or a name on the Hugging Face hub, which is downloaded once. By default
            `DEFAULT_MODEL` for English, and `MULTILINGUAL_MODEL` for any other language. If that
            cannot be had, the English one is loaded, with a `JaxnlpWarning`.
        language: An ISO 639 code such as "es", which chooses the default model.
        revision: A branch, tag or commit on the hub.
        window: The most tokens that the model reads at once; 384 by default.
        overlap: The tokens that neighbouring windows share; a third of the window by default.
        longest_answer: In tokens; 30 by default.
        no_answer: Whether "no answer" may be given; by default, if the model was trained to.
        dtype: "float32" or "bfloat16", for the inputs of the layers' weight products. By default
            bfloat16 if the hardware makes it fast.
        mesh: The devices to use; by default all of this process.

    >>> reader = load(language="es")  # doctest: +SKIP
    """
    if name is None:
        checkpoint, params = _default_for(language_code(language), revision)
    else:
        checkpoint, params = storage.load(name, revision)
    limit = params.encoder.config.positions - checkpoint.first_position
    require_count("window", window := min(384, limit) if window is None else window, maximum=limit)
    overlap = window // 3 if overlap is None else overlap
    require_count("overlap", overlap, minimum=0)
    longest_answer = min(30, overlap + 1) if longest_answer is None else longest_answer
    windowing = Windowing(window, overlap, longest_answer)
    is_default = checkpoint.name in (DEFAULT_MODEL, MULTILINGUAL_MODEL)
    if no_answer is None and is_default and not Path(checkpoint.name).is_dir():
        no_answer = True  # both were trained on SQuAD 2.0, which spares the test
    if no_answer is not None:
        checkpoint = dataclasses.replace(checkpoint, no_answer=no_answer)
    return Reader(checkpoint, params, windowing, dtype, data_parallel(mesh, local=True))


def _default_for(language: str, revision: str | None) -> tuple[ReaderCheckpoint, SpanModel]:
    if language != ENGLISH:
        try:
            return storage.load(MULTILINGUAL_MODEL, revision)
        except ModelError as error:
            notify(f"the English reader answers instead, and less well, because {error}")
    return storage.load(DEFAULT_MODEL, revision)
