"""Natural language processing as pure JAX functions, all trained by one optax loop."""

from typing import TYPE_CHECKING

from jaxnlp.lazy import on_first_use

if TYPE_CHECKING:
    from jaxnlp.training import fit

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = on_first_use(__name__, {".training": ["fit"]})
