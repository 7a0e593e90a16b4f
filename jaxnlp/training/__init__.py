"""The one training loop, which knows no particular model.

Read it in this order: `loop` (`fit`), `step`, `gradient`. The other modules each add one thing to
a plain optax loop: microbatches (`accumulate`), row-sparse updates (`sparse_rows`), many steps in
one call (`dispatch`), sharding (`placement`), and callbacks (`run`).
"""

from jaxnlp.training.callbacks.base import Callback
from jaxnlp.training.callbacks.checkpoints import Checkpoints
from jaxnlp.training.callbacks.early_stopping import EarlyStopping
from jaxnlp.training.callbacks.progress import HistoryFile, ProgressBar
from jaxnlp.training.callbacks.session import training_session
from jaxnlp.training.callbacks.validation import Validation, evaluate
from jaxnlp.training.data.sources import Examples, Microbatches, Source, epoch_order
from jaxnlp.training.gradient import Weighted
from jaxnlp.training.history import Result
from jaxnlp.training.hosts import join_hosts
from jaxnlp.training.loop import fit
from jaxnlp.training.optimizers import freeze, row_adagrad, warmup_schedule
from jaxnlp.training.sparse_rows import Table
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import StepInfo, make_step

__all__ = [
    "Callback",
    "Checkpoints",
    "EarlyStopping",
    "Examples",
    "HistoryFile",
    "Microbatches",
    "ProgressBar",
    "Result",
    "Source",
    "StepInfo",
    "Table",
    "TrainState",
    "Validation",
    "Weighted",
    "epoch_order",
    "evaluate",
    "fit",
    "freeze",
    "join_hosts",
    "make_step",
    "row_adagrad",
    "training_session",
    "warmup_schedule",
]
