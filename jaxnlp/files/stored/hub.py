"""Finding a pretrained checkpoint: a folder, or a name on the Hugging Face hub."""

import os
import re
from pathlib import Path

from jaxnlp.errors import ModelError
from jaxnlp.files.streams import PathLike

WEIGHTS, WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "sentencepiece.bpe.model",
)
_SHARDS = "model-*.safetensors"
_WANTED = ["config.json", "README.md", WEIGHTS, WEIGHTS_INDEX, _SHARDS, *TOKENIZER_FILES]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def checkpoint_folder(name: PathLike) -> Path:
    """A model that is in the cache is used from there, without asking the network."""
    if Path(name).is_dir():
        return Path(name)
    if not isinstance(name, str) or not _HUB_NAME.fullmatch(name) or Path(name).exists():
        raise ModelError(f"{os.fspath(name)} is neither a model's folder nor a name on the hub")

    import huggingface_hub as hub  # which imports each name on first use

    cached = hub.try_to_load_from_cache(name, "config.json")
    if isinstance(cached, str) and _is_complete(Path(cached).parent):
        return Path(cached).parent
    try:
        return Path(hub.snapshot_download(name, allow_patterns=_WANTED))
    except hub.errors.RepositoryNotFoundError as error:
        raise ModelError(
            f"there is no folder {name} and no such model on the hub, or it needs a login"
        ) from error
    except Exception as error:  # each version of the client has network errors of its own
        cause = str(error).strip().partition("\n")[0][:200]
        raise ModelError(
            f"{name} is not a folder, is not in the cache, and could not be downloaded ({cause}); "
            "check the name and the network, or copy the model's folder here"
        ) from error


def _is_complete(folder: Path) -> bool:
    def has(*names: str) -> bool:
        return all((folder / name).exists() for name in names)

    # Without its settings, a bare vocabulary may be only half of a download.
    is_bare = has("vocab.txt") or has("vocab.json", "merges.txt")
    has_tokenizer = has("tokenizer.json") or (is_bare and has("tokenizer_config.json"))
    # A shard's name says how many there are: model-00001-of-00003.safetensors.
    shards = [path.stem for path in folder.glob(_SHARDS)]
    has_shards = has(WEIGHTS_INDEX) and any(s.endswith(f"-of-{len(shards):05}") for s in shards)
    return has_tokenizer and (has(WEIGHTS) or has_shards)
