"""A run's checkpoints on disk, written in the background by orbax's manager.

docs/formats.md describes them. orbax takes a second to import, so it is imported only to save or
restore.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxnlp.errors import FileError, JaxnlpError
from jaxnlp.files.streams import reason
from jaxnlp.training.callbacks import checkpoint_version_1 as version_1
from jaxnlp.training.state import TrainState
from jaxnlp.trees import PyTree, named_leaves, without_keys

FORMAT_VERSION = 2
_STEP_FOLDER = re.compile(r"step[-_](\d+)")  # version 1 has the hyphen
UNFINISHED = re.compile(r"step_\d+\.orbax-checkpoint-tmp.*|\.step-\d+\.\w+\.tmp")


def saved_steps(folder: Path) -> dict[int, Path]:
    """Returns the folders of the complete checkpoints by their steps, in order."""
    places = folder.iterdir() if folder.is_dir() else ()
    found = {int(match[1]): p for p in places if (match := _STEP_FOLDER.fullmatch(p.name))}
    return dict(sorted(found.items()))


class Writer:
    """Saves checkpoints in the background, and deletes those that are no longer wanted.

    Args:
        folder: Where they go.
        wanted: Chooses the steps to keep, from all of them in order.
    """

    def __init__(self, folder: Path, wanted: Callable[[list[int]], set[int | None]]) -> None:
        import orbax.checkpoint as ocp

        class Keep(ocp.checkpoint_managers.PreservationPolicy):
            def should_preserve(self, checkpoints: Any, *, context: Any) -> list[bool]:
                steps = [checkpoint.step for checkpoint in checkpoints]
                return [step in wanted(sorted(steps)) for step in steps]

        self._folder = folder.resolve()
        options = ocp.CheckpointManagerOptions(
            step_prefix="step", preservation_policy=Keep(), save_root_metadata=False
        )
        # To finish an OCDBT store, orbax globs its path unescaped: "[" would leave it unreadable.
        use_ocdbt = "[" not in str(self._folder)
        handlers = {
            "state": ocp.PyTreeCheckpointHandler(use_ocdbt=use_ocdbt),
            "arrays": ocp.PyTreeCheckpointHandler(use_ocdbt=use_ocdbt),
            "run": ocp.JsonCheckpointHandler(),
        }
        with self._saving():
            self._manager = ocp.CheckpointManager(
                self._folder, options=options, item_handlers=handlers
            )

    def save(self, step: int, state: TrainState, arrays: PyTree, fields: dict[str, Any]) -> None:
        """Copies a run's state and further arrays to the host, and starts writing them."""
        import orbax.checkpoint as ocp

        arrays = {name: _savable(leaf) for name, leaf in named_leaves(without_keys(arrays)).items()}
        listed = {f"state.{name}": leaf for name, leaf in named_leaves(state).items()} | arrays
        fields = {"format_version": FORMAT_VERSION, **fields, "arrays": _describe(listed)}
        items = ocp.args.Composite(
            state=ocp.args.PyTreeSave(_without_empty(jax.tree.map(_savable, state))),
            arrays=ocp.args.PyTreeSave(_without_empty(arrays)),
            run=ocp.args.JsonSave(json.loads(json.dumps(fields, default=float))),
        )
        with self._saving():
            self._manager.save(step, args=items, force=True)

    def finish(self) -> None:
        """Waits until all is written, and raises an error if a save failed."""
        with self._saving():
            self._manager.close()

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:
            raise FileError(
                f"cannot save a checkpoint in {self._folder}: {reason(error)}"
            ) from error


def _savable(leaf: Any) -> Any:
    """Returns an array that orbax takes: one that spans the run's processes, or else NumPy's."""
    if not isinstance(leaf, jax.Array):
        return np.asarray(leaf)
    return jax.device_get(leaf) if jax.process_count() > 1 and leaf.is_fully_addressable else leaf


def _without_empty(tree: PyTree) -> PyTree:
    """orbax refuses an array with no entries."""
    return jax.tree.map(lambda leaf: leaf if math.prod(leaf.shape) else None, tree)


def _describe(arrays: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: [list(array.shape), str(array.dtype)] for name, array in arrays.items()}


class Checkpoint:
    """One saved step, of any format version.

    Attributes:
        fields: The run's description, its history and so on.
    """

    def __init__(self, place: Path) -> None:
        self._place = place.resolve()
        self._is_version_1 = "-" in place.name
        with self._reading():
            if self._is_version_1:
                self.fields = version_1.read_fields(place)
            else:
                self.fields = json.loads((place / "run" / "metadata").read_bytes())
            if self.fields["format_version"] > FORMAT_VERSION:
                raise FileError(f"{place} has a newer format version; install a newer jaxnlp")

    def state(self, like: TrainState) -> TrainState:
        """Returns the state, with the structure and the sharding of `like`."""
        import orbax.checkpoint as ocp

        saved = {
            name.removeprefix("state."): f"{dtype}{shape}"
            for name, (shape, dtype) in self.fields["arrays"].items()
            if name.startswith("state.")
        }
        now = _describe(named_leaves(without_keys(like) if self._is_version_1 else like))
        require_same(self._place.parent, saved, {k: f"{d}{s}" for k, (s, d) in now.items()})
        with self._reading():
            if self._is_version_1:
                return version_1.read_state(self._place, self.fields, like)
            target = _without_empty(like)
            options = ocp.checkpoint_utils.construct_restore_args(target)
            found = ocp.PyTreeCheckpointer().restore(
                self._place / "state", args=ocp.args.PyTreeRestore(target, restore_args=options)
            )
        return jax.tree.map(lambda old, new: old if new is None else new, like, found)

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the history's and the callbacks' arrays, by their dotted paths."""
        import orbax.checkpoint as ocp

        with self._reading():
            if self._is_version_1:
                return version_1.read_arrays(self._place, self.fields)
            empty = {
                name: np.empty(shape, dtype)
                for name, (shape, dtype) in self.fields["arrays"].items()
                if not name.startswith("state.")
            }
            target = _without_empty(empty)
            options = ocp.checkpoint_utils.construct_restore_args(target)
            found = ocp.PyTreeCheckpointer().restore(
                self._place / "arrays", args=ocp.args.PyTreeRestore(target, restore_args=options)
            )
        return {name: np.asarray(found[name]) if a.size else a for name, a in empty.items()}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except JaxnlpError:
            raise
        except Exception as error:  # orbax and its storage layer raise many kinds
            raise FileError(
                f"the checkpoint {self._place} is damaged ({reason(error)[:200]}); "
                "delete it to go on"
            ) from error


def require_same(folder: Path, saved: dict[str, Any], now: dict[str, Any]) -> None:
    """Raises an error that names the first thing in which a run differs from a saved one."""
    for name in {**now, **saved}:
        if saved.get(name) != now.get(name):
            before, after = (f"{each.get(name, 'absent')}"[:200] for each in (saved, now))
            raise JaxnlpError(
                f"cannot resume from {folder}: {name} was {before} and is now {after}"
            )
