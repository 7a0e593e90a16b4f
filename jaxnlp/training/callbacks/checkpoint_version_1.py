"""Reading a checkpoint of format version 1: `run.json`, and its arrays by their numbers."""

import json
import math
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxnlp.training.state import TrainState
from jaxnlp.trees import is_key, path_name


def read_fields(place: Path) -> dict[str, Any]:
    """Returns the run's fields as the current version has them."""
    fields: dict[str, Any] = json.loads((place / "run.json").read_bytes())
    fields["history"]["names"] = ["loss"]
    return fields


def read_arrays(place: Path, fields: dict[str, Any]) -> dict[str, np.ndarray]:
    """Returns all the arrays by their dotted paths, with the steps' losses as measurements."""
    import orbax.checkpoint as ocp

    numbered = ocp.PyTreeCheckpointer().restore(place / "arrays")
    arrays = {
        name: np.reshape(numbered[str(i)], shape) if math.prod(shape) else np.zeros(shape, dtype)
        for i, (name, (shape, dtype)) in enumerate(fields["arrays"].items())
    }
    # The steps' weights were not kept, so each counts as a whole batch.
    weight = math.prod(fields["description"]["the batch size (microbatches, then their shape)"])
    losses = arrays.pop("losses")
    arrays["measurements"] = np.stack([losses, np.full_like(losses, weight)], 1)[..., None]
    return arrays


def read_state(place: Path, fields: dict[str, Any], like: TrainState) -> TrainState:
    """Returns the state, with the structure of `like`."""
    arrays = read_arrays(place, fields)

    def saved(path: tuple[Any, ...], leaf: Any) -> Any:
        array = arrays[f"state.{path_name(path)}"]
        if is_key(leaf):
            return jax.random.wrap_key_data(jax.device_put(array), impl=jax.random.key_impl(leaf))
        return array

    return jax.tree.map_with_path(saved, like)
