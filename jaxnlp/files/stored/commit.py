"""Replacing several files of a folder in one atomic step.

The new files are written to a hidden staging folder inside it, which is then named after the hash
of the new `model.json`. Replacing `model.json` is the commit: from then on a reader looks for each
file in that staging folder first. Last, the files move to their plain names, where other programs
expect them. If the process dies before that, the next save or load finishes the move.

Nothing outside the folder is written, and no other file in it is touched.
"""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from jaxnlp.errors import notify
from jaxnlp.files.streams import reason

MANIFEST = "model.json"

_STAGING = ".jaxnlp-saving-"
_REPLACED = ".replaced.json"  # in a staging folder: the names of the earlier model's files


def staging_folder(folder: Path, manifest: bytes) -> Path:
    """Returns where the files that go with a manifest wait for their plain names."""
    return folder / f"{_STAGING}{hashlib.sha256(manifest).hexdigest()[:16]}"


def is_inside(folder: Path, name: str) -> bool:
    """Returns whether a relative name stays in the folder, with no link or file on its way."""
    path = Path(name)
    if path.anchor or ".." in path.parts or not path.parts:
        return False
    on_the_way = [folder / parent for parent in path.parents[:-1]]
    return not any(each.is_symlink() or each.is_file() for each in on_the_way)


@contextmanager
def transaction(folder: Path) -> Iterator[Path]:
    """Yields an empty staging folder, to fill and pass to `commit`. Saves take turns.

    On leaving, committed files move into place. Without a commit, the folder is as it was.
    """
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _lock(folder, wait=True):
            _tidy(folder)
            try:
                (staging := _unique_staging_folder(folder)).mkdir()
                yield staging
            finally:
                _try_to_tidy(folder)
    except BaseException:
        for each in created:
            with suppress(OSError):
                each.rmdir()  # only if it is empty
        raise


def commit(staging: Path, replaced: Collection[str]) -> None:
    """Makes the staged files, `model.json` among them, the model. `replaced` are then deleted."""
    folder = staging.parent
    (staging / _REPLACED).write_text(json.dumps(sorted(replaced)))
    staging = staging.rename(staging_folder(folder, (staging / MANIFEST).read_bytes()))
    _flush_names(staging)
    (staging / MANIFEST).replace(folder / MANIFEST)


def finish_interrupted_save(folder: Path) -> None:
    """Moves committed files to their plain names, unless a save is running or may not write."""
    with suppress(OSError):
        if staging_folder(folder, (folder / MANIFEST).read_bytes()).exists():
            with _lock(folder, wait=False):
                _tidy(folder)


def _unique_staging_folder(folder: Path) -> Path:
    return folder / f"{_STAGING}{uuid4().hex}"


def _try_to_tidy(folder: Path) -> None:
    try:
        _tidy(folder)
    except OSError as error:  # the model is whole either way, so the save has not failed
        notify(f"could not tidy up {folder} ({reason(error)}); the next save will")


def _tidy(folder: Path) -> None:
    """Finishes the committed save, and deletes what the others left."""
    manifest = folder / MANIFEST
    committed = staging_folder(folder, manifest.read_bytes()) if manifest.exists() else None
    for name in os.listdir(folder):  # noqa: PTH208 (a folder may hold very many other files)
        if name.startswith(_STAGING) and not (staging := folder / name).is_symlink():
            if staging == committed:
                _move_into_place(staging, folder)
            # Renamed first, so that a half-deleted folder can never be committed.
            shutil.rmtree(staging.rename(_unique_staging_folder(folder)))


def _move_into_place(staging: Path, folder: Path) -> None:
    """Can be run again after stopping anywhere.

    The old weights go first and the new ones come last, so that a program which knows only the
    plain names never finds weights beside another model's files.
    """
    _flush_names(folder)  # the commit must outlast a power cut before anything is deleted
    if (staging / _REPLACED).exists():
        replaced = json.loads((staging / _REPLACED).read_text())
        for name in sorted(replaced, key=_is_weights, reverse=True):
            if is_inside(folder, name):
                (folder / name).unlink(missing_ok=True)
                _remove_empty_parents(folder, name)
        (staging / _REPLACED).unlink()
    names = [str(path.relative_to(staging)) for path in _files_under(staging)]
    for name in sorted(names, key=_is_weights):
        if is_inside(folder, name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)


def _files_under(folder: Path) -> Iterator[Path]:
    """Unlike `Path.rglob`, this raises if a folder cannot be listed, so that no file is lost."""
    with os.scandir(folder) as found:
        entries = list(found)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _files_under(Path(entry))
        else:
            yield Path(entry)


def _is_weights(name: str) -> bool:
    return name.endswith(".safetensors")


def _remove_empty_parents(folder: Path, name: str) -> None:
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _flush_names(folder: Path) -> None:
    with suppress(OSError), _opened(folder) as descriptor:  # not every system can
        os.fsync(descriptor)


@contextmanager
def _lock(folder: Path, *, wait: bool) -> Iterator[None]:
    """Holds the folder's lock, where the system has one. It is released if the process dies."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:  # it is taken, or this file system has no locks
            if not wait:
                raise
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
