"""Finds a pretrained checkpoint: a folder, or a model of the Hugging Face hub to download."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jaxnlp.errors import ModelError
from jaxnlp.files.stored.commit import MANIFEST
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.model_folder import model_files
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
_SETTINGS = ["*config.json", "config_sentence_transformers.json", "modules.json", MANIFEST]
_CONTENTS = ["README.md", WEIGHTS, WEIGHTS_INDEX, _SHARDS, *TOKENIZER_FILES]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def checkpoint_folder(
    name: PathLike,
    *,
    revision: str | None = None,
    inspect: Callable[[Folder], Collection[str]] = lambda settings: (),
) -> Path:
    """Returns a checkpoint's folder. One that is whole in the hub's cache needs no network.

    Args:
        name: A folder, or a name on the hub.
        revision: A branch, tag or commit on the hub.
        inspect: Gets a hub model's settings files before any weights are fetched. It raises to
            refuse the model, or returns the names of further files to fetch if they exist.
    """
    if Path(name).is_dir():
        if revision is not None:
            raise ModelError(f"{os.fspath(name)} is a folder, and only hub models have revisions")
        return Path(name)
    if not isinstance(name, str) or not _HUB_NAME.fullmatch(name) or Path(name).exists():
        raise ModelError(f"{os.fspath(name)} is neither a model's folder nor a name on the hub")

    import huggingface_hub as hub  # which imports each name on first use

    def further_files(folder: Path) -> list[str]:
        saved = [os.path.relpath(path, folder) for path in model_files(folder) if path != folder]
        return [*inspect(Folder(folder)), *saved]

    with _download_errors(name):
        cached = hub.try_to_load_from_cache(name, "config.json", revision=revision)
    if isinstance(cached, str) and _has_transformer(folder := Path(cached).parent):
        with suppress(ModelError):  # another program may have cached only some of the settings
            # The cache also remembers files that the hub was found not to have.
            wanted = further_files(folder)
            if all(hub.try_to_load_from_cache(name, file, revision=revision) for file in wanted):
                return folder
    with _download_errors(name):
        folder = Path(hub.snapshot_download(name, revision=revision, allow_patterns=_SETTINGS))
    wanted = [*_SETTINGS, *_CONTENTS, *further_files(folder)]
    with _download_errors(name):
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=wanted))


@contextmanager
def _download_errors(name: str) -> Iterator[None]:
    """Turns the hub client's errors into a one-line `ModelError`."""
    import huggingface_hub as hub

    try:
        yield
    except hub.errors.RevisionNotFoundError as error:
        raise ModelError(f"{name} has no such revision on the hub") from error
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


def _has_transformer(folder: Path) -> bool:
    """Returns whether a cached folder has a whole tokenizer and all the weights."""

    def has(*names: str) -> bool:
        return all((folder / name).exists() for name in names)

    # Without its settings, a bare vocabulary may be only half of a download.
    is_bare = has("vocab.txt") or has("vocab.json", "merges.txt") or has("sentencepiece.bpe.model")
    has_tokenizer = has("tokenizer.json") or (is_bare and has("tokenizer_config.json"))
    # A shard's name says how many there are: model-00001-of-00003.safetensors.
    shards = [path.stem for path in folder.glob(_SHARDS)]
    has_shards = has(WEIGHTS_INDEX) and any(s.endswith(f"-of-{len(shards):05}") for s in shards)
    return has_tokenizer and (has(WEIGHTS) or has_shards)
