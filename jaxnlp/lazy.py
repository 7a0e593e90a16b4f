"""Importing a package's public names on first use, so that a job loads only what it needs.

JAX takes most of a second to import. `--help`, word vectors' queries and searching by words need
none of it, and predicting needs no optimizer.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def on_first_use(
    package: str, modules: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Returns a package's `__getattr__`, `__dir__` and `__all__`.

    Its modules become attributes on first use too.

    Args:
        package: Its name.
        modules: The public names in each module, whose own name may be relative to the package.
    """
    module_of = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        if name in module_of:
            value = getattr(import_module(module_of[name], package), name)
            setattr(sys.modules[package], name, value)
            return value
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*module_of, *vars(sys.modules[package])}), sorted(module_of)
