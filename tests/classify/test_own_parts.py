"""A featurizer, a model and labels of the user's own."""

import pickle

import jax
import numpy as np
import optax
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from jaxnlp import classify
from jaxnlp.errors import JaxnlpError
from jaxnlp.models import logistic, losses, sparse
from tests.samples import topic_texts

TEXTS, LABELS = topic_texts()
TEST = topic_texts(90, seed=1)


class LetterCounts:
    """Dense rows, from a featurizer that learns nothing."""

    def transform(self, texts):
        return np.array([[text.count(letter) / 6 for letter in "abc"] for text in texts])

    fit_transform = transform


class LowRank:
    table = "down"

    def init(self, key, features, classes):
        return {"down": np.zeros((features, 4), "f4"), "up": jax.random.normal(key, (4, classes))}

    def apply(self, params, inputs):
        return sparse.product(inputs, params["down"]) @ params["up"]

    def loss(self, params, batch, key):
        inputs, labels = batch
        return losses.classification(self.apply(params, inputs), labels)


class DenseLowRank(LowRank):
    table = None


class Cautious(classify.LabelSet):
    """Gives the first label unless another is nearly certain."""

    def decide(self, logits):
        probabilities = self.probabilities(logits)
        return np.where(probabilities.max(-1) > 0.99, probabilities.argmax(-1), 0)


@pytest.mark.slow
@pytest.mark.parametrize("featurizer", [TfidfVectorizer(), LetterCounts()], ids=["sparse", "dense"])
def test_a_featurizer_of_ones_own_is_copied_fitted_and_used(featurizer):
    model = classify.train(TEXTS, LABELS, features=featurizer)
    assert not hasattr(featurizer, "vocabulary_")
    expected = model.features.transform(TEST[0]) @ np.asarray(model.params.weight)
    np.testing.assert_allclose(model.logits(TEST[0])[0], expected + model.params.bias, atol=1e-4)
    assert model.predict(TEST[0]) == TEST[1]


@pytest.mark.parametrize(
    ("rows", "message"), [(np.ones((1, 2)), "gave the shape"), (np.full((300, 2), np.nan), "NaN")]
)
def test_a_featurizers_bad_rows_are_named(rows, message):
    featurizer = LetterCounts()
    featurizer.fit_transform = lambda texts: rows
    with pytest.raises(JaxnlpError, match=message):
        classify.train(TEXTS, LABELS, features=featurizer)


@pytest.mark.slow
def test_a_model_of_ones_own_trains_alike_with_dense_and_row_sparse_steps(tmp_path):
    model, dense = (classify.train(TEXTS, LABELS, model=kind()) for kind in (LowRank, DenseLowRank))
    assert model.predict(TEST[0]) == TEST[1]
    assert model.label_set.scale == model.training.held_out.scale != 1
    np.testing.assert_allclose(model.predict_proba(TEXTS), dense.predict_proba(TEXTS), atol=1e-4)
    with pytest.raises(JaxnlpError, match="keep this classifier with pickle"):
        model.save(tmp_path)
    assert pickle.loads(pickle.dumps(model)).predict(TEST[0]) == TEST[1]


def test_labels_of_ones_own_decide_predictions_and_scores():
    model = classify.train(TEXTS, LABELS)
    texts = ["bbb1x0 bbb1x1 bbb1x2", "bbb1x0 bbb1x1 ccc2x1 ccc2x2"]
    assert "class 0" not in model.predict(texts)
    cautious = model.replace(label_set=Cautious(model.label_set.names))
    assert cautious.predict(texts) == ["class 1", "class 0"]
    assert cautious.evaluate(texts, ["class 1", "class 0"]).accuracy == 1
    with pytest.raises(JaxnlpError, match="has 3 labels, not 2"):
        model.replace(label_set=Cautious(("a", "b")))


@pytest.mark.slow
def test_what_trains_is_the_init_and_loss_of_the_models_package():
    options = {"optimizer": optax.sgd(0.01), "batch_size": 300, "epochs": 3, "calibrate": False}
    model = classify.train(TEXTS, LABELS, **options)
    batch = model.features.transform(TEXTS).toarray(), model.label_set.encode(LABELS)[0]
    params = logistic.init(jax.random.key(0), logistic.Config(len(model.features), 3))
    gradient = jax.jit(jax.grad(lambda params: logistic.loss(params, batch).sum()))
    for _ in range(3):
        params = jax.tree.map(lambda p, g: p - 0.01 * g, params, gradient(params))
    np.testing.assert_allclose(model.params.weight, params.weight, atol=1e-5)
