"""A checkpoint on disk, whole or not at all: `step-N/`, with orbax's arrays and `run.json`."""

import json
import math
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import FileError, JaxnlpError
from jaxnlp.files.streams import reason
from jaxnlp.files.writing import temporary_sibling, write_text
from jaxnlp.training.run import Run
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree, named_leaves, replace_leaves

FORMAT_VERSION = 1
_COMPLETE, _PARTIAL = re.compile(r"step-(\d+)"), re.compile(r"\.step-\d+\.\w+\.tmp")


def saved_steps(folder: Path) -> list[int]:
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    return sorted(int(match[1]) for name in names if (match := _COMPLETE.fullmatch(name)))


def require_writable(folder: Path) -> None:
    existing = next(
        place for place in (folder.resolve(), *folder.resolve().parents) if place.exists()
    )
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise FileError(
            f"cannot write checkpoints to {folder}: {existing} is not a writable folder"
        )


def _checkpointer(*, use_ocdbt: bool = True) -> Any:
    import orbax.checkpoint as ocp

    # Every array is whole in each process, so each reads and writes on its own.
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    options = {"multiprocessing_options": alone} if jax.process_count() > 1 else {}
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_ocdbt=use_ocdbt, **options), **options)


def _on_host(tree: PyTree) -> dict[str, np.ndarray]:
    def plain(leaf: Any) -> np.ndarray:
        return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)

    return {name: plain(leaf) for name, leaf in named_leaves(tree).items()}


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def save(folder: Path, run: Run, state: TrainState) -> None:
    memories = {
        name: each.memory()
        for name, each in run.named_callbacks().items()
        if hasattr(each, "memory")
    }
    arrays = _on_host(
        {"state": state, "measurements": run.history.measurements, "callbacks": memories}
    )
    fields = {
        "format_version": FORMAT_VERSION,
        "description": run.reader.description,
        "history": {"step": run.step, "names": run.history.names, "records": run.history.records},
        "was_stopped": run.was_stopped,
        "arrays": {name: [array.shape, str(array.dtype)] for name, array in arrays.items()},
    }
    target = folder.resolve() / f"step-{run.history.step}"
    partial = temporary_sibling(target)
    try:
        partial.mkdir(parents=True)
        # Numbered, since orbax gives names a meaning; and it refuses empty arrays.
        numbered = {str(i): array for i, array in enumerate(arrays.values()) if array.size}
        # To finish an OCDBT store, orbax globs its path unescaped: "[" would leave it unreadable.
        _checkpointer(use_ocdbt="[" not in str(partial)).save(partial / "arrays", numbered)
        with write_text(partial / "run.json") as file:
            json.dump(fields, file, default=float)
        partial.rename(target)
    except (OSError, ValueError, RuntimeError) as error:
        raise FileError(f"cannot save the checkpoint {target}: {reason(error)}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def prune(folder: Path, keep: Collection[int | None]) -> None:
    """Deletes the other checkpoints, and what interrupted saves left."""
    for step in saved_steps(folder):
        if step not in keep:  # renamed first, so that half of one is never taken for a whole one
            (folder / f"step-{step}").rename(temporary_sibling(folder / f"step-{step}"))
    for path in list(folder.iterdir()) if folder.is_dir() else []:
        if _PARTIAL.fullmatch(path.name):
            shutil.rmtree(path)


@contextmanager
def _reading(folder: Path, step: int) -> Iterator[dict[str, Any]]:
    place = folder / f"step-{step}"
    try:
        fields = json.loads((place / "run.json").read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise FileError(f"{place} has a newer format version; install a newer jaxnlp")
        yield fields
    except JaxnlpError:
        raise
    except Exception as error:  # orbax and its storage layer raise many kinds
        raise FileError(
            f"the checkpoint {place} is damaged ({reason(error)[:200]}); delete it to go on"
        ) from error


def score(folder: Path, step: int, name: str) -> float:
    """A value of the history's record at that step; NaN if there is none."""
    with _reading(folder, step) as fields:
        records = fields["history"]["records"]
        return (
            float(records[-1].get(name, math.nan))
            if records and records[-1]["step"] == step
            else math.nan
        )


def _arrays(folder: Path, step: int, fields: dict[str, Any]) -> dict[str, np.ndarray]:
    numbered = _checkpointer().restore(folder.resolve() / f"step-{step}" / "arrays")
    return {
        name: np.asarray(numbered[str(i)]).reshape(shape)
        if math.prod(shape)
        else np.zeros(shape, dtype)
        for i, (name, (shape, dtype)) in enumerate(fields["arrays"].items())
    }


def _under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _require_same(folder: Path, saved: dict[str, Any], now: dict[str, Any]) -> None:
    for name in {**now, **saved}:
        if saved.get(name) != now.get(name):
            before, after = (f"{each.get(name, 'absent')}"[:200] for each in (saved, now))
            raise JaxnlpError(
                f"cannot resume from {folder}: {name} was {before} and is now {after}"
            )


def _as_state(folder: Path, arrays: dict[str, np.ndarray], like: TrainState) -> TrainState:
    leaves = named_leaves(like)
    saved = {
        name: jax.random.wrap_key_data(jnp.asarray(array), impl=jax.random.key_impl(leaves[name]))
        if _is_key(leaves.get(name))
        else array
        for name, array in _under("state.", arrays).items()
    }
    _require_same(
        folder,
        *({n: f"{a.dtype}{list(a.shape)}" for n, a in each.items()} for each in (saved, leaves)),
    )
    return replace_leaves(like, saved)


def load_state(folder: Path, step: int, like: TrainState) -> TrainState:
    with _reading(folder, step) as fields:
        return _as_state(folder, _arrays(folder, step, fields), like)


def load_run(folder: Path, step: int, run: Run, like: TrainState) -> TrainState:
    """Gives the history and the callbacks their memories back too."""
    with _reading(folder, step) as fields:
        saved, now = fields["description"], json.loads(json.dumps(run.reader.description))
        # A check that is newer than the checkpoint has nothing to compare with.
        _require_same(
            folder, saved, {k: v for k, v in now.items() if k in saved or k == "the recipe"}
        )
        arrays = _arrays(folder, step, fields)
        state = _as_state(folder, arrays, like)
        history = fields["history"]
        if "losses" in arrays:
            arrays["measurements"] = np.stack(
                [arrays["losses"], np.ones_like(arrays["losses"])], 1
            )[..., None]
        run.history.restore(
            history["step"],
            history.get("names", ["loss"]),
            arrays["measurements"],
            history["records"],
        )
        run.was_stopped = fields["was_stopped"]
        for name, callback in run.named_callbacks().items():
            if memory := _under(f"callbacks.{name}.", arrays):
                callback.recall(memory, state)
    return state
