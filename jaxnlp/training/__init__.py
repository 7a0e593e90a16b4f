"""The one training loop. It knows no particular model.

Read it in this order: `loop` (fit), `step`, `objective`, `tables`, `data`.
"""

from jaxnlp.training.callbacks import Callback, EarlyStopping, HistoryFile, ProgressBar
from jaxnlp.training.checkpoints import Checkpoints
from jaxnlp.training.data import Examples, Microbatches, Source, epoch_order
from jaxnlp.training.history import Result
from jaxnlp.training.hosts import join_hosts
from jaxnlp.training.loop import fit
from jaxnlp.training.optimizers import freeze, row_adagrad, warmup_schedule
from jaxnlp.training.state import TrainState
from jaxnlp.training.step import StepInfo, make_step
from jaxnlp.training.tables import Table
from jaxnlp.training.validation import Validation, evaluate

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
    "epoch_order",
    "evaluate",
    "fit",
    "freeze",
    "join_hosts",
    "make_step",
    "row_adagrad",
    "warmup_schedule",
]
