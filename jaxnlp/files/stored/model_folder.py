"""A stored model: a folder with `model.json` and the files that it lists. None is ever run."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from jaxnlp.errors import FileError, ModelError
from jaxnlp.files.stored.tensors import map_tensors
from jaxnlp.files.streams import PathLike, reason
from jaxnlp.files.writing import flush_to_disk, temporary_sibling, writing_errors

FORMAT_VERSION = 1
MANIFEST = "model.json"
LARGEST_JSON = 1 << 30  # bytes


def require_replaceable(folder: PathLike) -> None:
    """Refuses a place that holds anything but a jaxnlp model, or that cannot be a folder."""
    path = Path(folder).resolve()
    existing = next(place for place in (path, *path.parents) if place.exists())
    if not existing.is_dir():
        raise FileError(f"cannot save a model as {folder}: {existing} is a file")
    if existing == path and any(_visible(path)) and _old_files(path) is None:
        raise FileError(f"{folder} is not a jaxnlp model, so it is left alone; choose another")


def model_files(path: PathLike) -> list[PathLike]:
    """Returns the files that make up a stored model, or the path itself if it holds no model."""
    names = _old_files(Path(path))
    return [path] if names is None else [Path(path, name) for name in sorted(names)]


def _visible(folder: Path) -> Iterator[Path]:
    return (path for path in folder.iterdir() if not path.name.startswith("."))


def _old_files(folder: Path) -> set[str] | None:
    """The names that belong to the model in a folder; None if it holds no model."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {MANIFEST, *manifest["files"]} if manifest["format"] == "jaxnlp" else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None


def save_model(
    folder: PathLike, kind: str, settings: Mapping[str, Any], files: Mapping[str, Any]
) -> None:
    """Writes the folder whole or not at all. Other files beside an earlier model are kept.

    Args:
        folder: Where.
        kind: What sort of model it is.
        settings: Further fields of `model.json`.
        files: Each name with its bytes, its dict of arrays (.safetensors) or its JSON value.
    """
    require_replaceable(folder)
    target = Path(folder).resolve()
    partial = temporary_sibling(target)
    with writing_errors(folder):
        partial.mkdir(parents=True)
        try:
            listing = {name: _write(partial / name, content) for name, content in files.items()}
            header = {"format": "jaxnlp", "format_version": FORMAT_VERSION, "kind": kind}
            manifest = json.dumps({**header, **settings, "files": listing}, indent=2)
            _write(partial / MANIFEST, f"{manifest}\n".encode())
            _swap_in(partial, target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _write(path: Path, content: Any) -> dict[str, int]:
    if path.suffix == ".safetensors":
        arrays = {name: np.ascontiguousarray(array) for name, array in content.items()}
        try:
            # transformers refuses a file that does not name this layout.
            safetensors.numpy.save_file(arrays, path, metadata={"format": "pt"})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
        path.chmod(path.parent.stat().st_mode & 0o666)  # the library leaves it private
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_bytes(json.dumps(content, ensure_ascii=False).encode("utf-8", "surrogatepass"))
    with ThreadPoolExecutor(1) as pool:
        checksum = pool.submit(_checksum, path)  # while the disk is waited for
        flush_to_disk(path)
        return {"bytes": path.stat().st_size, "crc32": checksum.result()}


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _swap_in(new: Path, target: Path) -> None:
    if not target.exists():
        new.rename(target)
        return
    old, owned = temporary_sibling(target), _old_files(target) or set()
    shutil.copymode(target, new)
    was_inside = Path.cwd() == target
    target.rename(old)
    try:
        new.rename(target)
    except BaseException:
        old.rename(target)
        raise
    for path in list(old.iterdir()):
        if path.name not in owned:
            clashes = (target / path.name).exists()
            path.rename(target / (f"{path.name}.before" if clashes else path.name))
    shutil.rmtree(old)
    if was_inside:
        os.chdir(target)


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    settings: dict[str, Any]

    def path(self, name: str, *, verify: bool = True) -> Path:
        """A listed file, checked. `verify=False` checks its size without reading it."""
        path, listed = self.folder / name, self.settings["files"][name]
        if path.resolve().parent != self.folder.resolve() or not path.is_file():
            raise ValueError(f"{name} is missing, or is a link that leads out of the folder")
        if path.stat().st_size != listed["bytes"]:
            raise ValueError(f"{name} has {path.stat().st_size:,} bytes, not {listed['bytes']:,}")
        if verify and _checksum(path) != listed["crc32"]:
            raise ValueError(f"{name} has changed since it was saved")
        return path

    def json(self, name: str) -> Any:
        return read_json(self.path(name))

    def tensors(self, name: str, *, verify: bool = True) -> dict[str, np.ndarray]:
        return map_tensors(self.path(name, verify=verify))


def read_json(path: Path) -> Any:
    if path.stat().st_size > LARGEST_JSON:
        raise ValueError(f"{path.name} is larger than the limit of {LARGEST_JSON >> 30} GB")
    return json.loads(path.read_bytes())


@contextmanager
def load_model(folder: PathLike, kind: str) -> Iterator[StoredModel]:
    """Whatever does not fit while the model is built in this context is reported as damage."""
    path = Path(folder)
    if not (path / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if path.exists() else "does not exist"
        raise ModelError(f"{folder} is not a jaxnlp model: it {problem}")
    try:
        if (path / MANIFEST).resolve().parent != path.resolve():
            raise ValueError(f"{MANIFEST} is a link that leads out of the folder")
        settings = read_json(path / MANIFEST)
        if settings["format"] != "jaxnlp":
            raise ModelError(f"{folder} is not a jaxnlp model")
        if settings["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{folder} has format version {settings['format_version']}, and this jaxnlp reads "
                f"up to {FORMAT_VERSION}; install a newer jaxnlp"
            )
        if settings["kind"] != kind:
            raise ModelError(f"{folder} holds a model of kind {settings['kind']!r}, not {kind!r}")
        yield StoredModel(path, settings)
    except ModelError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else reason(error)
        raise ModelError(f"the model {folder} is damaged: {detail}") from error
