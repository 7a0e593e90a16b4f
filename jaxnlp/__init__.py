"""Natural language processing as pure JAX functions, all trained by one optax loop."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxnlp.training import fit

__version__ = "0.1.0"
__all__ = ["fit"]


def __getattr__(name: str) -> Any:
    # Importing JAX takes a second, which `jaxnlp --help` should not pay.
    if name == "fit":
        from jaxnlp.training import fit

        return fit
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
