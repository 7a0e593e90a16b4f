"""Cross-validation keeps its predictions, and finds the labels that were changed."""

import jax
import numpy as np
import pytest

from jaxnlp import classify
from jaxnlp.errors import JaxnlpError
from tests.samples import joined_examples, topic_texts

pytestmark = pytest.mark.slow


def test_changed_labels_head_the_suspects():
    texts, truth = topic_texts()
    labels = list(truth)
    changed = range(5, 300, 20)
    for i in changed:
        labels[i] = truth[i + 1]
    result = classify.cross_validate(texts, labels)
    assert {each.index for each in result.suspects[: len(changed)]} == set(changed)
    assert len(result.suspects) < 1.3 * len(changed)
    assert result.accuracy == np.mean(np.array(result.predictions) == labels)
    doubts = [each.label_probability for each in result.suspects]
    assert doubts == sorted(doubts)
    for each in result.suspects[: len(changed)]:
        row = dict(zip(result.labels, result.probabilities[each.index], strict=True))
        assert (each.label, each.predicted) == (labels[each.index], truth[each.index])
        assert (each.probability, each.label_probability) == (row[each.predicted], row[each.label])


def test_a_missing_and_a_surplus_label_are_both_found():
    texts, truth = joined_examples(*topic_texts(), count=200)
    labels = list(truth)
    single, other = [i for i, names in enumerate(truth) if names == ["class 0"]][:2]
    labels[single], labels[other] = [], ["class 0", "class 1"]
    result = classify.cross_validate(texts, labels, folds=3)
    found = {each.index: each.predicted for each in result.suspects[:4]}
    assert found[single] == found[other] == ["class 0"]
    assert f"Threshold by fold: {result.folds[0].threshold:g}, " in str(result)


def test_the_folds_share_one_compiled_step(caplog):
    texts, labels = topic_texts(1000, classes=7, seed=3)
    with jax.log_compiles():
        classify.cross_validate(texts, labels)
    assert sum(each.startswith("Compiling jit(steps)") for each in caplog.messages) == 1


def test_a_fold_that_leaves_one_label_is_explained():
    with pytest.raises(JaxnlpError, match="leaves only 'a' to train on"):
        classify.cross_validate(["one", "two", "three"], ["a", "a", "b"], folds=2)
