"""A stored model: a folder with `model.json` and the files that it lists. None is ever run."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import safetensors.numpy

from jaxnlp.errors import FileError, ModelError, notify
from jaxnlp.files.stored import commit
from jaxnlp.files.stored.commit import MANIFEST
from jaxnlp.files.stored.folder import Folder, StoredModel, parse_json
from jaxnlp.files.stored.tensors import checksum, map_file
from jaxnlp.files.streams import PathLike, reason
from jaxnlp.files.writing import flush_to_disk, require_writable_folder, writing_errors

FORMAT_VERSION = 2

# What using a file with arbitrary contents can raise.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def require_replaceable(folder: PathLike) -> None:
    """Raises a FileError unless a model can be saved here: a new, empty or model's folder."""
    require_writable_folder(folder)
    path = Path(folder)
    with writing_errors(folder):
        if path.exists() and any(map(_is_content, path.iterdir())) and _own_names(path) is None:
            raise FileError(f"{folder} is not a jaxnlp model, so it is left alone; choose another")


def _is_content(path: Path) -> bool:
    return not path.name.startswith(".") and path.name != "lost+found"  # as a new volume has


def model_files(path: PathLike) -> list[PathLike]:
    """Returns the files that make up a stored model, or the path itself if it holds no model."""
    names = _own_names(Path(path))
    return [path] if names is None else [Path(path, name) for name in (MANIFEST, *names)]


def _own_names(folder: Path) -> list[str] | None:
    """Returns the names of the files that a folder's model lists, or None if it holds no model."""
    if not (folder / MANIFEST).is_file():
        return None
    with suppress(*_MALFORMED):
        manifest = Folder(folder).json(MANIFEST)
        if manifest["format"] == "jaxnlp":
            names = [entry.get("stored_as", name) for name, entry in manifest["files"].items()]
            return [name for name in names if name != MANIFEST and not (folder / name).is_dir()]
    return None


def save_model(
    folder: PathLike, kind: str, settings: Mapping[str, Any], files: Mapping[str, Any]
) -> None:
    """Saves a model, in place of an earlier one if there is one. Other files never move.

    However the save ends, the folder holds the old model or the new. After a FileError, the old.

    Args:
        folder: Where. It is made if need be.
        kind: What sort of model it is.
        settings: Further fields of `model.json`.
        files: Each name with its bytes, its dict of arrays (.safetensors) or its JSON value.
            A name may lie in a subfolder, as `encoder/config.json` does.

    >>> save_model("toy", "toy", {"size": 2}, {"words.json": ["a", "b"]})
    >>> with load_model("toy", "toy") as stored:
    ...     stored.settings["size"], stored.json("words.json")
    (2, ['a', 'b'])
    """
    require_replaceable(folder)
    target = Path(os.path.realpath(folder))
    with writing_errors(folder), commit.transaction(target) as staging:
        replaced, listing = _own_names(target) or [], {}
        for name, content in files.items():
            stored_as = _free_name(target, name, replaced)
            listing[name] = _write(staging, stored_as, content)
            if stored_as != name:
                listing[name]["stored_as"] = stored_as
        header = {"format": "jaxnlp", "format_version": FORMAT_VERSION, "kind": kind}
        manifest = json.dumps({**header, **settings, "files": listing}, indent=2)
        _write(staging, MANIFEST, f"{manifest}\n".encode())
        commit.commit(staging, replaced)


def _free_name(folder: Path, name: str, replaced: Collection[str]) -> str:
    """Returns the name itself, or a unique one if a file of the user's is in its way."""
    if commit.is_inside(folder, name) and (name in replaced or not os.path.lexists(folder / name)):
        return name
    unique = f"{uuid4().hex[:8]}-{Path(name).name}"
    notify(
        f"{folder / name} is not the model's and is left alone, so the model's own is saved as "
        f"{unique}; for other programs to load the model, save it in an empty folder"
    )
    return unique


def _write(staging: Path, name: str, content: Any) -> dict[str, Any]:
    """Writes a file through to the disk, and returns its entry in the manifest."""
    for parent in reversed(Path(name).parents[:-1]):
        (staging / parent).mkdir(exist_ok=True)
    path = staging / name
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".safetensors":
        arrays = {key: np.ascontiguousarray(array) for key, array in content.items()}
        try:
            # transformers refuses a file that does not name this layout.
            safetensors.numpy.save_file(arrays, path, metadata={"format": "pt"})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
        path.chmod(staging.stat().st_mode & 0o666)  # the library leaves it private
    else:
        path.write_bytes(json.dumps(content, ensure_ascii=False).encode("utf-8", "surrogatepass"))
    written = map_file(path)
    with ThreadPoolExecutor(1) as pool:
        crc32 = pool.submit(checksum, written)  # while the disk is waited for
        flush_to_disk(path)
        return {"bytes": len(written), "crc32": crc32.result()}


@contextmanager
def load_model(folder: PathLike, kind: str | Collection[str]) -> Iterator[StoredModel]:
    """Opens a stored model of a kind, or of one of several, and yields its files and settings.

    They all come from one save, even while another process saves. Whatever does not fit while
    the model is built in this context is reported as damage, with a ModelError.
    """
    path, kinds = Path(folder), [kind] if isinstance(kind, str) else list(kind)
    if not (path / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if path.exists() else "does not exist"
        raise ModelError(f"{folder} is not a jaxnlp model: it {problem}")
    try:
        stored = _snapshot(path)
        if (found := stored.settings["kind"]) not in kinds:
            wanted = " or ".join(map(repr, kinds))
            raise ModelError(f"{folder} holds a model of kind {found!r}, not {wanted}")
        yield stored
    except ModelError:
        raise
    except PermissionError as error:
        raise ModelError(f"cannot read {error.filename}: {reason(error)}") from error
    except (OSError, *_MALFORMED) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else reason(error)
        raise ModelError(f"the model {folder} is damaged: {detail}") from error


@contextmanager
def open_checkpoint(folder: PathLike, kind: str | Collection[str]) -> Iterator[Folder]:
    """Yields a Hugging Face checkpoint's files: as `load_model` does if jaxnlp saved it."""
    try:
        is_stored = Folder(Path(folder)).json(MANIFEST).get("format") == "jaxnlp"
    except (OSError, *_MALFORMED):
        is_stored = os.path.lexists(Path(folder, MANIFEST))  # to be reported as damage
    if is_stored:
        with load_model(folder, kind) as stored:
            yield stored
    else:
        yield Folder(Path(folder))


def _snapshot(folder: Path) -> StoredModel:
    """Opens every listed file, and starts again if a save was committed meanwhile."""
    manifest = folder / MANIFEST
    while True:
        _require_own(folder, manifest)
        # While it is open, no later manifest can be given the same inode.
        with manifest.open("rb") as file:
            try:
                stored = _map_listed(folder, map_file(file))
            except (OSError, ValueError):
                if os.path.samestat(os.fstat(file.fileno()), manifest.stat()):
                    raise
                continue
            if os.path.samestat(os.fstat(file.fileno()), manifest.stat()):
                return stored


def _map_listed(folder: Path, manifest: np.ndarray) -> StoredModel:
    settings = parse_json(manifest, MANIFEST)
    if settings["format"] != "jaxnlp":
        raise ModelError(f"{folder} is not a jaxnlp model")
    if settings["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"{folder} has format version {settings['format_version']}, and this jaxnlp reads "
            f"up to {FORMAT_VERSION}; install a newer jaxnlp"
        )
    commit.finish_interrupted_save(folder)
    staging, mapped = commit.staging_folder(folder, manifest.tobytes()), {}
    for name, entry in settings["files"].items():
        mapped[name] = _map_first(folder, entry.get("stored_as", name), (staging, folder))
        if len(mapped[name]) != entry["bytes"]:
            raise ValueError(f"{name} has {len(mapped[name]):,} bytes, not {entry['bytes']:,}")
    return StoredModel(folder, settings, mapped=mapped)


def _map_first(folder: Path, name: str, places: tuple[Path, ...]) -> np.ndarray:
    """Maps a file from the first of the places that has it."""
    for path in (place / name for place in places):
        with suppress(FileNotFoundError):  # it may move on at any moment
            if path.is_file():
                _require_own(folder, path)
                return map_file(path)
    raise ValueError(f"{name} is missing")


def _require_own(folder: Path, path: Path) -> None:
    """Refuses a link that leads out of the folder, unless to where the hub's cache keeps files."""
    allowed = [Path(os.path.realpath(folder))]
    for place in allowed[0].parents:
        if place.name == "snapshots" and place.parent.name.startswith("models--"):
            allowed += [place.parent / "blobs", place.parent.parent / "blobs"]
    if not any(map(Path(os.path.realpath(path)).is_relative_to, allowed)):
        raise ValueError(f"{path.name} is a link that leads out of the folder")
