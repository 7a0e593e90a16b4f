"""A threshold's precision must hold on new texts, not only on those that chose it."""

import json

import numpy as np
import pytest
from scipy.stats import beta

from jaxnlp import classify
from jaxnlp.classify.evaluation.scores import score
from jaxnlp.classify.labels import LabelSet
from jaxnlp.errors import JaxnlpError
from tests.samples import topic_texts

YES_NO = LabelSet(("no", "yes"))


def always_yes(confidence, truth, texts=None):
    """The scores of a model that says "yes" to every text, with these probabilities."""
    probabilities = np.stack([1 - np.array(confidence), confidence], axis=1)
    ones = np.ones(len(truth), int)
    return score(probabilities, ones, ones, list(truth), YES_NO, texts)


def yes_or_no(is_yes):
    return np.where(is_yes, "yes", "no").tolist()


@pytest.mark.slow
def test_a_threshold_seldom_falls_short_and_is_not_much_higher_than_it_must_be():
    # Confidence is uniform from 0.5 and comes true, so the precision from t up is (1 + t) / 2.
    rng, thresholds = np.random.default_rng(0), []
    for _ in range(200):
        confidence = rng.uniform(0.5, 1, 1500)
        scores = always_yes(confidence, yes_or_no(rng.random(1500) < confidence))
        threshold = scores.threshold_for(precision=0.9)
        thresholds.append(1 if threshold is None else threshold)
    assert np.mean(np.array(thresholds) < 0.8) <= 0.05
    assert np.median(thresholds) < 0.88


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 5])
def test_luck_among_many_thresholds_or_many_copies_passes_for_none(copies):
    # Just short of the goal at every threshold, so that any threshold found is a false one.
    rng, found = np.random.default_rng(1), 0
    for _ in range(300):
        rows = np.repeat(np.arange(400), copies)
        confidence, is_yes = rng.uniform(0.5, 1, 400)[rows], (rng.random(400) < 0.899)[rows]
        scores = always_yes(confidence, yes_or_no(is_yes), list(map(str, rows)))
        found += scores.threshold_for(0.9) is not None
    assert found <= 0.05 * 300


def test_a_lone_test_is_the_clopper_pearson_bound():
    bound = beta.ppf(0.05, 98, 3)
    scores = always_yes([0.7] * 100, ["yes"] * 98 + ["no"] * 2)
    assert scores.threshold_for(bound - 1e-6) == 0
    assert scores.threshold_for(bound + 1e-6) is None
    assert scores.threshold_for(bound + 1e-6, confidence=0.9) == 0


def test_too_few_texts_reach_nothing_and_the_number_advised_does():
    few, enough = (always_yes(np.linspace(0.6, 1, n), ["yes"] * n) for n in (58, 59))
    assert few.threshold_for(0.95) is None
    assert "at least 59 different texts" in few.describe_threshold(0.95)
    assert enough.at_threshold(enough.threshold_for(0.95)).coverage == 1
    assert enough.threshold_for(1) is None


def test_rows_of_an_unseen_label_are_out_of_scope_and_count_against_precision():
    truth = ["yes"] * 300 + ["other"] * 2 + ["other"] * 98
    scores = always_yes([0.9] * 302 + [0.6] * 98, truth)
    point = scores.at_threshold(scores.threshold_for(0.95))
    assert (scores.out_of_scope, point.out_of_scope, point.rows) == (100, 2, 302)
    assert point.precision == 300 / 302
    assert "2 of the 100 rows that are out of scope" in scores.describe_threshold(0.95)
    assert "100 of 400 rows" in str(scores)


def test_every_point_is_what_its_threshold_gives(cases):
    for seed in cases(20):
        rng = np.random.default_rng(seed)
        size, is_multi_label = rng.integers(1, 200), bool(seed % 2)
        labels = LabelSet((0, 1, 2), 0.3 if is_multi_label else None)
        logits = rng.normal(0, rng.choice([1, 30]), (size, 3)).round(rng.integers(3))
        is_true = rng.random((size, 4)) < 0.4  # the model never saw the last label
        truth = [np.flatnonzero(row).tolist() for row in is_true]
        probabilities = labels.probabilities(logits)
        is_candidate = np.ones((size, 3), bool)
        if not is_multi_label:
            truth = rng.integers(4, size=size).tolist()
            is_true, is_candidate = np.eye(4, dtype=bool)[truth], np.eye(3)[logits.argmax(1)] > 0
        scores = score(probabilities, labels.decide(logits), np.ones(size), truth, labels)
        for point in json.loads(json.dumps(scores.to_dict()))["curve"]:
            is_given = is_candidate & (probabilities >= point["threshold"])
            assert point["coverage"] == is_given.any(1).mean()
            assert point["precision"] == is_true[:, :3][is_given].mean()
            assert point["recall"] == is_true[:, :3][is_given].sum() / is_true.sum()
        assert ("model's threshold, 0.3" in str(scores)) == is_multi_label


@pytest.mark.parametrize("precision", [0, 95, -1, float("nan"), "high"])
def test_a_precision_that_is_no_share_is_refused(precision):
    with pytest.raises(JaxnlpError, match="precision"):
        always_yes([0.7], ["yes"]).threshold_for(precision)


def test_a_model_counts_copies_of_a_text_once():
    texts, labels = topic_texts()
    model = classify.train(texts, labels)
    assert model.evaluate(texts[:100], labels[:100]).threshold_for(0.95) is not None
    assert model.evaluate(texts[:10] * 10, labels[:10] * 10).threshold_for(0.95) is None
