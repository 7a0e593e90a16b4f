"""Training from an iterator of batches, and finding the place in it again."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeGuard

import jax
import numpy as np

from jaxnlp.errors import JaxnlpError, notify, require_count
from jaxnlp.training.data.reading import SourceReader, stack_steps
from jaxnlp.training.data.sources import Examples, Microbatches, Source
from jaxnlp.training.hosts import from_all_processes
from jaxnlp.training.placement import Placement
from jaxnlp.trees import PyTree, checksum, named_leaves


def is_stream(data: Any) -> TypeGuard[Iterable[PyTree]]:
    """Returns whether data is an iterable of batches, as opposed to arrays or a `Source`."""
    is_array = isinstance(data, Sequence) or hasattr(data, "__array__")
    is_leaf = jax.tree_util.all_leaves([data])
    return isinstance(data, Iterable) and is_leaf and not is_array and not isinstance(data, Source)


class _Item(NamedTuple):
    step: Microbatches  # [microbatches, ...]
    state_before: str | None  # the iterator's own, as JSON


class StreamReader:
    """Reads a step from each batch of an iterable. It never reads a batch that will not be run.

    With several processes, each one's stream holds that process's part of every batch.

    Attributes:
        keeps_position: Whether to ask the iterator for its state, which only checkpoints need.
        splits_batches: False if the stream yields `Microbatches` that it has cut itself.
    """

    on_device: Examples | None = None

    def __init__(
        self, data: Iterable[PyTree], microbatches: int, seed: int, step: int, steps: int
    ) -> None:
        require_count("microbatches", microbatches)
        require_count("steps", steps)
        self._iterator, self.microbatches, self.seed = iter(data), microbatches, seed
        self.steps_per_epoch = self.last_step = steps
        self.keeps_position = True
        if step and self._iterator is not data:
            self._skip(step)
        elif step:
            notify(f"the run goes on from step {step} with the iterator's next batch")
        self._next = self._fetch()
        self._last: _Item | None = None
        if self._next is None:
            raise JaxnlpError("the stream holds no batches")
        self.first, self.keeps_position = self._next.step, False
        self.microbatches = len(jax.tree.leaves(self.first)[0])
        self.step_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(self.first))

    @property
    def description(self) -> dict[str, Any]:
        """What must stay the same for a run to be resumed, besides the place in the stream."""
        return {
            "the data": "a stream",
            "the seed's key": self.seed,
            "the number of microbatches": self.microbatches,
            "the number of processes": jax.process_count(),
        }

    def read(self, first: int, count: int, capacity: int) -> tuple[Microbatches, int]:
        """Returns the next batches of one shape as [capacity, microbatches, ...], and how many."""
        steps: list[Microbatches] = []
        while len(steps) < count:
            self._next = self._next or self._fetch()
            if self._next is None or (steps and _layout(self._next.step) != _layout(steps[0])):
                break
            steps.append(self._next.step)
            self._last, self._next = self._next, None
        sizes = from_all_processes(len(steps), sum(x.size for x in jax.tree.leaves(steps[:1])))
        if (sizes != sizes[0]).any():
            raise JaxnlpError(
                f"after step {first}, the processes' streams differ in their length or in the size "
                "of a batch; give every process as many batches, of the same shapes"
            )
        if not steps:
            return self.first, 0
        return stack_steps(steps, len(jax.tree.leaves(steps[0])[0]), capacity), len(steps)

    def _fetch(self) -> _Item | None:
        state = None
        if self.keeps_position and hasattr(self._iterator, "get_state"):
            state = json.dumps(self._iterator.get_state(), default=_to_json)
        for batch in self._iterator:
            return _Item(self._as_step(batch), state)
        return None

    def _as_step(self, batch: PyTree) -> Microbatches:
        batch = jax.tree.map(np.array, batch)  # a copy, since a generator may reuse its arrays
        for name, leaf in named_leaves(batch).items():
            if leaf.dtype.kind in "OSU":
                raise JaxnlpError(f"a batch must hold numbers, but {name!r} has dtype {leaf.dtype}")
        self.splits_batches = not isinstance(batch, Microbatches)
        if isinstance(batch, Microbatches):
            return batch
        if self.microbatches == 1:
            return Microbatches(batch, weights=None, size=_global_batch_size(batch))[None]
        size = -(-len(Examples(batch, 1)) // self.microbatches)
        parts = SourceReader(
            Examples(batch, size, shuffle=False), self.microbatches, 0, Placement()
        )
        return parts.read(0, 1, 1)[0][0]

    def _skip(self, count: int) -> None:
        for _ in zip(range(count), self._iterator, strict=False):
            pass

    def position(self) -> dict[str, Any]:
        """Returns what `seek` needs: how to come to the latest batch, and how to recognise it."""
        assert self._last is not None
        return {"state": self._last.state_before, "checksum": checksum(self._last.step)}

    def seek(self, step: int, position: dict[str, Any]) -> None:
        """Moves to just after the batch of a step, or raises an error if another is found there."""
        if position["state"] is not None and hasattr(self._iterator, "set_state"):
            self._iterator.set_state(json.loads(position["state"], object_hook=_from_json))
            self._next = None
        elif step > 1:
            notify(
                f"the stream cannot save its place, so its first {step:,} batches are read again"
            )
            self._skip(step - 2)  # the first has been read already
            self._next = None
        self._last, self._next = self._next or self._fetch(), None
        if self._last is None or checksum(self._last.step) != position["checksum"]:
            raise JaxnlpError(
                f"cannot resume: the stream's batch {step} is not the one that was trained on. "
                "Pass a fresh stream that gives the same batches, or go on with other data from "
                "the state that Checkpoints.restore returns"
            )


def _global_batch_size(batch: PyTree) -> int:
    """Returns the size of the leading axis over all processes, or 1 if the arrays share none."""
    sizes = {len(leaf) for leaf in jax.tree.leaves(batch) if leaf.ndim}
    return sizes.pop() * jax.process_count() if len(sizes) == 1 else 1


def _layout(step: Microbatches) -> Any:
    leaves, structure = jax.tree.flatten(step)
    return structure, [(leaf.shape, leaf.dtype) for leaf in leaves]


def _to_json(value: Any) -> Any:
    return {"__bytes__": value.hex()} if isinstance(value, bytes) else np.asarray(value).tolist()


def _from_json(fields: dict[str, Any]) -> Any:
    return bytes.fromhex(fields["__bytes__"]) if "__bytes__" in fields else fields
