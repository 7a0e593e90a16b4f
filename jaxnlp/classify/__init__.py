"""Text classification: strings in, labels, probabilities and reasons out."""

from jaxnlp.classify.architectures import MLP, Bag, Logistic
from jaxnlp.classify.classifier import Classifier, Predictions
from jaxnlp.classify.cross_validation import CrossValidation, cross_validate
from jaxnlp.classify.explanations import Contribution, Explanation
from jaxnlp.classify.report import Report
from jaxnlp.classify.scores import Evaluation
from jaxnlp.classify.training import train

load = Classifier.load

__all__ = [
    "MLP",
    "Bag",
    "Classifier",
    "Contribution",
    "CrossValidation",
    "Evaluation",
    "Explanation",
    "Logistic",
    "Predictions",
    "Report",
    "cross_validate",
    "load",
    "train",
]
