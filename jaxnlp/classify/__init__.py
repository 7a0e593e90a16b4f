"""Text classification: strings in; labels, probabilities and reasons out.

A classifier is a featurizer (`features.py`), a model (`architectures.py`) and labels (`labels.py`).
`training/train.py` makes one, with the constants of `recipe.py`, and `classifier.py` uses it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxnlp.classify.architectures import MLP, Bag, Logistic, Model
from jaxnlp.classify.classifier import Classifier, Predictions
from jaxnlp.classify.evaluation.coverage import OperatingPoint
from jaxnlp.classify.evaluation.explanations import Contribution, Explanation, WordContribution
from jaxnlp.classify.evaluation.report import Report
from jaxnlp.classify.evaluation.scores import Evaluation
from jaxnlp.classify.evaluation.suspects import Suspect
from jaxnlp.classify.features import Featurizer
from jaxnlp.classify.labels import LabelSet
from jaxnlp.classify.tables.evaluating import evaluate_table, list_ngrams
from jaxnlp.classify.tables.predicting import RowPrediction, predict_rows, predict_table

if TYPE_CHECKING:
    from jaxnlp.classify.tables.auditing import Audit, audit_table
    from jaxnlp.classify.tables.learning import TrainedTable, train_table
    from jaxnlp.classify.training.cross_validation import CrossValidation, cross_validate
    from jaxnlp.classify.training.train import train

load = Classifier.load

# These are imported on first use, so that predicting does not wait for optax and the loop.
_TRAINING_MODULES = {
    "train": "training.train",
    "CrossValidation": "training.cross_validation",
    "cross_validate": "training.cross_validation",
    "TrainedTable": "tables.learning",
    "train_table": "tables.learning",
    "Audit": "tables.auditing",
    "audit_table": "tables.auditing",
}


def __getattr__(name: str) -> Any:
    if name not in _TRAINING_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_TRAINING_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "MLP",
    "Audit",
    "Bag",
    "Classifier",
    "Contribution",
    "CrossValidation",
    "Evaluation",
    "Explanation",
    "Featurizer",
    "LabelSet",
    "Logistic",
    "Model",
    "OperatingPoint",
    "Predictions",
    "Report",
    "RowPrediction",
    "Suspect",
    "TrainedTable",
    "WordContribution",
    "audit_table",
    "cross_validate",
    "evaluate_table",
    "list_ngrams",
    "load",
    "predict_rows",
    "predict_table",
    "train",
    "train_table",
]
