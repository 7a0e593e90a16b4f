"""Text classification: strings in; labels, probabilities and reasons out.

A classifier is a featurizer (`features.py`), a model (`architectures.py`) and labels (`labels.py`).
`training/train.py` makes one, with the constants of `recipe.py`, and `classifier.py` uses it.
"""

from typing import TYPE_CHECKING

from jaxnlp.lazy import on_first_use

if TYPE_CHECKING:
    from jaxnlp.classify.architectures import MLP, Bag, Logistic, Model
    from jaxnlp.classify.classifier import Classifier, Predictions, load
    from jaxnlp.classify.evaluation.coverage import OperatingPoint
    from jaxnlp.classify.evaluation.explanations import Contribution, Explanation, WordContribution
    from jaxnlp.classify.evaluation.report import Report
    from jaxnlp.classify.evaluation.scores import Evaluation
    from jaxnlp.classify.evaluation.suspects import Suspect
    from jaxnlp.classify.features import Featurizer
    from jaxnlp.classify.labels import LabelSet
    from jaxnlp.classify.tables.auditing import Audit, audit_table
    from jaxnlp.classify.tables.evaluating import evaluate_table, list_ngrams
    from jaxnlp.classify.tables.learning import TrainedTable, train_table
    from jaxnlp.classify.tables.predicting import RowPrediction, predict_rows, predict_table
    from jaxnlp.classify.training.cross_validation import CrossValidation, cross_validate
    from jaxnlp.classify.training.train import train

__getattr__, __dir__, __all__ = on_first_use(
    __name__,
    {
        ".architectures": ["MLP", "Bag", "Logistic", "Model"],
        ".classifier": ["Classifier", "Predictions", "load"],
        ".evaluation.coverage": ["OperatingPoint"],
        ".evaluation.explanations": ["Contribution", "Explanation", "WordContribution"],
        ".evaluation.report": ["Report"],
        ".evaluation.scores": ["Evaluation"],
        ".evaluation.suspects": ["Suspect"],
        ".features": ["Featurizer"],
        ".labels": ["LabelSet"],
        ".tables.auditing": ["Audit", "audit_table"],
        ".tables.evaluating": ["evaluate_table", "list_ngrams"],
        ".tables.learning": ["TrainedTable", "train_table"],
        ".tables.predicting": ["RowPrediction", "predict_rows", "predict_table"],
        ".training.cross_validation": ["CrossValidation", "cross_validate"],
        ".training.train": ["train"],
    },
)
