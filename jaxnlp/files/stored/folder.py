"""Reading the files of a model's folder by name, as bytes, JSON or tensors."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxnlp.files.stored.tensors import checksum, map_file, tensors_in

LARGEST_JSON = 1 << 30  # bytes


@dataclass(frozen=True, eq=False)
class Folder:
    """A plain folder, such as a Hugging Face checkpoint. `name in folder` finds a file.

    Attributes:
        folder: Its path.
        settings: The fields of `model.json`; empty for a plain folder.
        prefix: The subfolder that names are relative to, with its closing slash.
    """

    folder: Path
    settings: dict[str, Any] = field(default_factory=dict)
    prefix: str = ""

    def __contains__(self, name: str) -> bool:
        return (self.folder / (self.prefix + name)).is_file()

    def under(self, subfolder: str) -> Self:
        """Returns a view in which names are relative to a subfolder."""
        return replace(self, prefix=f"{self.prefix}{subfolder}/")

    def read(self, name: str) -> bytes:
        """Returns a file's bytes."""
        return self._contents(self.prefix + name).tobytes()

    def json(self, name: str) -> Any:
        """Returns the value in a JSON file."""
        return parse_json(self._contents(self.prefix + name), name)

    def tensors(self, name: str, *, verify: bool = True) -> dict[str, np.ndarray]:
        """Returns a safetensors file's arrays, mapped and read-only.

        With `verify=False` a stored model's checksum is not compared, so no array is read.
        """
        return tensors_in(self._contents(self.prefix + name, verify), name)

    def _contents(self, name: str, verify: bool = True) -> np.ndarray:
        return map_file(self.folder / name)


@dataclass(frozen=True, eq=False)
class StoredModel(Folder):
    """The files that one `model.json` lists. All are open, so a later save cannot change them."""

    mapped: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.mapped

    def _contents(self, name: str, verify: bool = True) -> np.ndarray:
        if verify and checksum(self.mapped[name]) != self.settings["files"][name]["crc32"]:
            raise ValueError(f"{name} has changed since it was saved")
        return self.mapped[name]


def parse_json(contents: np.ndarray, name: str) -> Any:
    """Returns the value in a mapped JSON file, which must be within the limit of size."""
    if len(contents) > LARGEST_JSON:
        raise ValueError(f"{name} is larger than the limit of {LARGEST_JSON >> 30} GB")
    return json.loads(contents.tobytes())
