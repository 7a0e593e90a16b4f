"""A scikit-learn estimator, for `Pipeline`, `cross_val_score` and `GridSearchCV`."""

from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError("TextClassifier needs scikit-learn: pip install scikit-learn") from error

from jaxnlp.classify.architectures import Architecture
from jaxnlp.classify.labels import ClassWeight
from jaxnlp.classify.training import train
from jaxnlp.text import TfidfConfig
from jaxnlp.text.inputs import as_list


def _column(texts: Any) -> Any:
    """A `ColumnTransformer` hands on a table of one column."""
    return np.asarray(texts, object)[:, 0] if getattr(texts, "shape", ())[1:] == (1,) else texts


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Takes raw strings. The options are those of `classify.train`; `model_` is its result.

    `y` is a label for each text, or a matrix of 0 and 1 for several labels to a text.
    """

    def __init__(
        self,
        model: str | Architecture = "logistic",
        *,
        features: TfidfConfig | None = None,
        class_weight: ClassWeight = None,
        calibrate: bool = True,
        epochs: int | None = None,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.features = features
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.epochs = epochs
        self.batch_size = batch_size
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array = True, True
        tags.input_tags.two_d_array, tags.classifier_tags.multi_label = False, True
        return tags

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803 (scikit-learn's name)
        y = y.toarray() if hasattr(y, "toarray") else _column(y)
        is_matrix = np.ndim(y) == 2
        labels = [np.flatnonzero(row) for row in np.asarray(y)] if is_matrix else as_list(y, "y")
        self.model_ = train(_column(X), labels, **self.get_params(deep=False))
        self.classes_ = np.arange(np.shape(y)[1]) if is_matrix else np.array(self.model_.labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:  # noqa: N803
        check_is_fitted(self)
        found = self.model_.classify(_column(X)).probabilities
        # A column of the matrix may have had no example.
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self.classes_.searchsorted(self.model_.labels)] = found
        return probabilities

    def predict(self, X: Any) -> np.ndarray:  # noqa: N803
        probabilities, threshold = self.predict_proba(X), self.model_.label_set.threshold
        if threshold is None:
            return np.asarray(self.classes_[probabilities.argmax(1)])
        return (probabilities >= threshold).astype(int)
