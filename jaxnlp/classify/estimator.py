"""A scikit-learn estimator, for `Pipeline`, `cross_val_score` and `GridSearchCV`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ImportError as error:
    raise ImportError("TextClassifier needs scikit-learn: pip install scikit-learn") from error

from jaxnlp.classify.architectures import Model
from jaxnlp.classify.features import FeatureChoice
from jaxnlp.classify.labels import ClassWeight
from jaxnlp.classify.training.train import train
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.streams import PathLike

if TYPE_CHECKING:
    from jaxnlp.encoders import SentenceEncoder


def _column(texts: Any) -> Any:
    """Returns a table of one column, which a `ColumnTransformer` hands on, as that column."""
    return np.asarray(texts, object)[:, 0] if getattr(texts, "shape", ())[1:] == (1,) else texts


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of raw strings, with the options of `classify.train`.

    Attributes:
        model_: The `Classifier` that `fit` trained.
        classes_: The labels, sorted; for a matrix, its columns' numbers.

    >>> TextClassifier().fit(["great film", "awful film"], [1, -1]).predict(["awful"]).tolist()
    [-1]
    """

    def __init__(
        self,
        model: str | Model = "logistic",
        *,
        features: FeatureChoice = None,
        encoder: "PathLike | SentenceEncoder | None" = None,
        fine_tune: bool = False,
        class_weight: ClassWeight = None,
        calibrate: bool = True,
        epochs: int | None = None,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.features = features
        self.encoder = encoder
        self.fine_tune = fine_tune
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        """Trains on the texts `X`, and returns the estimator.

        Args:
            X: Strings, as a sequence or a table of one column.
            y: A label for each text, or a matrix of 0 and 1 for several labels to a text.
            sample_weight: A weight for each text.
        """
        y = y.toarray() if hasattr(y, "toarray") else y
        check_classification_targets(y)
        if type_of_target(y) in ("binary", "multiclass"):
            labels = column_or_1d(y, warn=True)
            self.classes_ = np.unique(labels)
        elif np.isin(y, (0, 1)).all():
            labels = [np.flatnonzero(row) for row in np.asarray(y)]
            self.classes_ = np.arange(np.shape(y)[1])
        else:
            raise JaxnlpError(
                "y has several columns, so it must hold only 0 and 1; scikit-learn's "
                "MultiLabelBinarizer makes such a matrix from lists of labels"
            )
        options = self.get_params(deep=False)
        self.model_ = train(_column(X), labels, sample_weight=sample_weight, **options)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:  # noqa: N803
        """Returns probabilities [texts, classes], in the order of `classes_`."""
        check_is_fitted(self)
        found = self.model_.classify(_column(X)).probabilities
        # A class may have had no example, or none with any weight.
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self.classes_.searchsorted(self.model_.labels)] = found
        return probabilities

    def predict(self, X: Any) -> np.ndarray:  # noqa: N803
        """Returns a label for each text, or a matrix of 0 and 1 if `y` was one."""
        probabilities, threshold = self.predict_proba(X), self.model_.label_set.threshold
        if threshold is None:
            return np.asarray(self.classes_[probabilities.argmax(1)])
        return (probabilities >= threshold).astype(int)
