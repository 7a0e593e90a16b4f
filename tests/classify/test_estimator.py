import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from jaxnlp import classify
from jaxnlp.classify.estimator import TextClassifier
from tests.samples import topic_texts

TEXTS, LABELS = topic_texts(90)


@pytest.mark.slow
def test_it_is_the_classifier_behind_scikit_learns_interface():
    frame = pd.DataFrame({"id": range(90), "text": TEXTS})
    pipeline = make_pipeline(
        ColumnTransformer([("text", "passthrough", ["text"])]), TextClassifier(seed=2)
    )
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(frame, LABELS)))
    np.testing.assert_array_equal(
        fitted.predict_proba(frame), classify.train(TEXTS, LABELS, seed=2).predict_proba(TEXTS)
    )
    assert fitted.predict(frame).tolist() == LABELS
    with pytest.raises(NotFittedError):
        TextClassifier().predict(TEXTS)


@pytest.mark.slow
def test_model_selection_works():
    assert (
        cross_val_score(TextClassifier(), TEXTS, LABELS, cv=2, scoring="roc_auc_ovr").min() > 0.95
    )
    search = GridSearchCV(
        TextClassifier(),
        {"model": [classify.Logistic(l2=100), "logistic"]},
        cv=2,
        scoring="neg_log_loss",
    )
    assert search.fit(TEXTS, LABELS).best_params_ == {"model": "logistic"}


@pytest.mark.slow
def test_an_indicator_matrix_goes_in_and_comes_out():
    matrix = np.array([[0, i % 3 == 0, i % 3 != 1] for i in range(90)], int)
    np.testing.assert_array_equal(TextClassifier().fit(TEXTS, matrix).predict(TEXTS), matrix)


def test_y_means_what_it_does_in_scikit_learn():
    signs = np.where(np.array(LABELS) == "class 0", 1, -1)
    np.testing.assert_array_equal(TextClassifier().fit(TEXTS, signs).predict(TEXTS), signs)
    with pytest.warns(DataConversionWarning, match="column-vector"):
        fitted = TextClassifier().fit(TEXTS, signs[:, None])
    np.testing.assert_array_equal(fitted.predict(TEXTS), signs)
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        TextClassifier().fit(TEXTS[:2], [["a"], ["a", "b"]])
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        TextClassifier().fit(TEXTS, np.stack([signs, -signs], axis=1))
    with pytest.raises(ValueError, match="continuous"):
        TextClassifier().fit(TEXTS, signs / 3)


@pytest.mark.slow
def test_sample_weights_reach_training_and_a_class_without_weight_keeps_its_column():
    weights = np.array(LABELS) != "class 1"
    fitted = TextClassifier().fit(TEXTS, LABELS, sample_weight=weights)
    expected = classify.train(TEXTS, LABELS, sample_weight=weights).predict_proba(TEXTS)
    np.testing.assert_array_equal(fitted.predict_proba(TEXTS), np.insert(expected, 1, 0, axis=1))
