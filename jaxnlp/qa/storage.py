"""A reader's folder, which is a Hugging Face checkpoint; docs/formats.md describes it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxnlp.errors import JaxnlpError, ModelError
from jaxnlp.files.stored.hub import TOKENIZER_FILES, WEIGHTS, checkpoint_folder
from jaxnlp.files.stored.model_folder import MANIFEST, load_model, read_json, save_model
from jaxnlp.files.streams import PathLike, reason
from jaxnlp.models.span_head import SpanModel
from jaxnlp.qa import checkpoints
from jaxnlp.qa.families import family_of
from jaxnlp.qa.tokenizer import TextTokenizer

KIND = "reader"
_SQUAD_2 = re.compile(r"squad[-_]?v?2", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """What goes with the parameters.

    Attributes:
        name: As it was asked for.
        config: The contents of config.json.
        tokenizer: Its tokenizer.
        no_answer: Whether it was trained to say that there is no answer; None if that is not known.
        history: As from `fit`, if it was fine-tuned here.
    """

    name: str
    config: dict[str, Any]
    tokenizer: TextTokenizer
    no_answer: bool | None
    history: list[dict[str, float]]

    @property
    def first_position(self) -> int:
        return family_of(self.config).first_position(self.config)


def load(name: PathLike) -> tuple[Checkpoint, SpanModel]:
    folder, settings = checkpoint_folder(name), {}
    if (folder / MANIFEST).exists():
        with load_model(folder, KIND) as stored:
            settings = {key: stored.settings[key] for key in ("no_answer", "history")}
            for file in stored.settings["files"]:
                stored.path(file)
    try:
        config = read_json(folder / "config.json")
        family = family_of(config)
        sizes = family.config(config)
        files = {n: (folder / n).read_bytes() for n in TOKENIZER_FILES if (folder / n).is_file()}
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(checkpoints.read_params, folder, family, sizes)
            tokenizer, params = TextTokenizer(files, sizes.token_types == 1), reading.result()
        if len(tokenizer) > sizes.vocabulary:
            raise ModelError(
                f"its tokenizer has {len(tokenizer):,} ids and its table {sizes.vocabulary:,}"
            )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        file = f"{Path(error.filename).name}: " if getattr(error, "filename", None) else ""  # type: ignore[union-attr]
        raise ModelError(f"cannot load {name}: {file}{reason(error)}") from error
    known = settings or {
        "no_answer": True if _SQUAD_2.search(Path(name).name) else None,
        "history": [],
    }
    return Checkpoint(str(name), config, tokenizer, **known), params


def save(folder: PathLike, checkpoint: Checkpoint, params: SpanModel) -> None:
    if params.head is None:
        raise JaxnlpError(f"{checkpoint.name} has no span head, so there is no reader to save")
    family = family_of(checkpoint.config)
    config = {
        k: v
        for k, v in checkpoint.config.items()
        if k not in ("_name_or_path", "id2label", "label2id")
    }
    config |= {"architectures": [family.architecture], "torch_dtype": "float32", "dtype": "float32"}
    files = {
        "config.json": json.dumps(config, indent=2).encode(),
        WEIGHTS: checkpoints.as_tensors(params, family),
        **checkpoint.tokenizer.files_to_save(),
    }
    save_model(
        folder, KIND, {"no_answer": checkpoint.no_answer, "history": checkpoint.history}, files
    )
