import importlib

import jax
import numpy as np
import pytest
from sklearn import metrics

from jaxnlp import classify
from jaxnlp.classify import inference
from jaxnlp.errors import JaxnlpError, JaxnlpWarning
from jaxnlp.files import read_labelled
from jaxnlp.text import Characters, TfidfConfig
from tests.samples import topic_texts

TEXTS, LABELS = topic_texts(200, seed=5, noise=0.4)


@pytest.mark.slow
def test_the_parameters_work_with_the_pure_functions(model):
    module = importlib.import_module(f"jaxnlp.models.{model.architecture.name}")
    logits = module.apply(model.params, model.featurize(TEXTS))
    np.testing.assert_allclose(jax.nn.softmax(logits), model.predict_proba(TEXTS), atol=1e-6)
    blank = model.replace(params=jax.tree.map(np.zeros_like, model.params))
    np.testing.assert_allclose(blank.predict_proba(TEXTS * 20), 1 / 3)
    with pytest.raises(JaxnlpError, match="it should be of shape"):
        model.replace(params=jax.tree.map(lambda p: p[:1], model.params))


def test_a_prediction_depends_on_neither_line_breaks_nor_its_neighbours(model):
    alone = model.predict_proba("aaa0x1 w3 bbb1x2")
    assert alone.shape == (1, 3)
    together = model.predict_proba(["aaa0x1\nw3  bbb1x2", "w1 ccc2x0 " * 100_000, *TEXTS])
    np.testing.assert_allclose(together[0], alone[0], atol=1e-6)
    assert model.predict([]) == []
    assert model.predict_proba([]).shape == (0, 3)


def test_texts_with_nothing_known_get_finite_probabilities_and_a_notice(model):
    texts = ["", "   ", "§§§", "aaa0x1"]
    with pytest.warns(JaxnlpWarning, match="3 of 4 texts have no known n-gram"):
        probabilities = model.predict_proba(texts)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert (model.classify(texts).known_ngrams > 0).tolist() == [False, False, False, True]


@pytest.mark.slow
def test_the_host_and_the_device_give_the_same_logits(model):
    arguments = model.architecture, model.params, model.features.transform([*TEXTS, ""])
    expected = inference.logits_on_device(*arguments)
    np.testing.assert_allclose(inference.logits_of(*arguments), expected, atol=1e-5)
    np.testing.assert_allclose(
        model.logits([*TEXTS, ""] * 300)[0][-len(expected) :], expected, atol=1e-5
    )


@pytest.mark.slow
def test_texts_of_many_lengths_compile_few_programs(model):
    words = " ".join(TEXTS).split()
    before = inference._apply._cache_size()
    for length in range(1, 501):
        model.predict(" ".join(words[:length]))
    assert inference._apply._cache_size() - before <= 2


def test_scores_equal_scikit_learns(model):
    truth, guesses = [*LABELS[:-5], *["new"] * 5], model.predict(TEXTS)
    scores = model.evaluate(TEXTS, truth)
    names = list(scores.per_class)
    expected = metrics.precision_recall_fscore_support(
        truth, guesses, labels=names, zero_division=0
    )
    found = [(s.precision, s.recall, s.f1, s.support) for s in scores.per_class.values()]
    np.testing.assert_allclose(np.transpose(found), expected)
    np.testing.assert_array_equal(
        scores.confusion, metrics.confusion_matrix(truth, guesses, labels=names)
    )
    assert scores.accuracy == metrics.accuracy_score(truth, guesses)
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, guesses, average="macro"))
    assert scores.unseen_labels == ["new"]
    assert "counted wrong: 'new'" in str(scores)


def test_the_report_says_what_it_averages_and_what_is_never_predicted(model):
    two_classes = model.evaluate(["aaa0x1 aaa0x2", "bbb1x1 bbb1x2"], ["class 0", "CLASS 1"])
    assert (two_classes.macro_f1, two_classes.macro_labels) == (1, ["class 0", "class 1"])
    assert "averages the 2 labels" in str(two_classes)
    missed = model.evaluate(["aaa0x1 aaa0x2"] * 4, ["class 0"] * 3 + ["class 2"])
    assert "Never predicted: 'class 2'" in str(missed)
    confidence = model.predict_proba("aaa0x1 aaa0x2").max()
    assert missed.calibration_error == pytest.approx(abs(confidence - 0.75), abs=1e-6)


@pytest.mark.parametrize("label", [None, "class 2"])
def test_contributions_add_up_to_the_score(model, label):
    text = "aaa0x1 aaa0x1 w3 bbb1x2 w7"
    whole, top = model.explain(text, label=label), model.explain(text, label=label, top=3)
    chosen = model.labels.index(whole.label)
    assert whole.label == (label or model.predict(text)[0])
    logs = np.log(model.predict_proba(text)[0])
    assert whole.score == pytest.approx(logs[chosen] - np.delete(logs, chosen).mean(), abs=1e-4)
    for each in (whole, top):
        parts = each.bias + sum(c.value for c in each.contributions) + each.remainder
        assert parts == pytest.approx(each.score, abs=1e-4)
    assert [abs(c.value) for c in top.contributions] == [
        abs(c.value) for c in whole.contributions[:3]
    ]
    assert whole.remainder == 0 != top.remainder
    assert ("DeepLIFT" in str(top)) == (model.architecture.name == "mlp")


@pytest.mark.slow
def test_positive_means_towards_the_class_shown_and_kinds_are_told_apart():
    features = TfidfConfig(characters=Characters(2, 2))
    model = classify.train(["ok then", "no way"] * 5, [0, 1] * 5, features=features)
    explanation = model.explain("ok ok")
    assert explanation.label == 0
    assert 1 / (1 + np.exp(-explanation.score)) == pytest.approx(explanation.probability)
    kinds = [c.kind for c in explanation.contributions if c.ngram == "ok" and c.value > 0]
    assert sorted(kinds) == ["character", "word"]


def test_strongest_ngrams_come_from_the_product_of_the_weights(model):
    layers = model.architecture.layers(model.params)
    product = np.linalg.multi_dot([*(layer.weight for layer in layers), np.eye(3)])
    weights = product[:, 1] - product[:, [0, 2]].mean(1)
    found = model.top_ngrams(5)["class 1"]
    np.testing.assert_allclose([c.value for c in found], np.sort(weights)[:-6:-1], rtol=1e-4)
    assert all("b" in c.ngram or "1x" in c.ngram for c in found)


def test_highest_mean_tfidf_is_taken_label_by_label(model):
    found = model.top_tfidf_by_label(TEXTS, LABELS, top=1)["class 2"][0]
    texts = [text for text, label in zip(TEXTS, LABELS, strict=True) if label == "class 2"]
    means = model.features.transform(texts).mean(0)
    assert found.value == pytest.approx(means.max(), rel=1e-5)


@pytest.mark.slow
def test_cross_validation_scores_each_example_once_and_unseen():
    texts, labels = topic_texts(90)
    result = classify.cross_validate([*texts, "lone"], [*labels, "a lone one"], folds=3)
    assert [fold.examples for fold in result.folds] == [31, 30, 30]
    assert result.accuracy == pytest.approx(90 / 91)
    assert result.pooled.never_predicted == ["a lone one"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "ending", "least"),
    [("trec", "csv", 0.885), ("banking77", "csv", 0.915), ("20newsgroups", "jsonl.gz", 0.858)],
)
def test_real_sets_keep_their_accuracy_and_calibration(name, ending, least, data_folder):
    train, test = (
        read_labelled(data_folder / f"classify/{name}/{part}.{ending}")
        for part in ("train", "test")
    )
    scores = [classify.train(*train, seed=seed).evaluate(*test) for seed in range(5)]
    assert np.mean([each.accuracy for each in scores]) >= least
    assert np.mean([each.calibration_error for each in scores]) <= 0.05


@pytest.mark.slow
def test_a_whole_number_matches_its_float_unless_the_model_has_both():
    model = classify.train(["bee", "sea"], ["1.0", "2.0"])
    assert model.evaluate(["bee", "sea"], ["1", 2]).accuracy == 1
    with pytest.warns(JaxnlpWarning, match="kept apart"):
        both = classify.train(["bee", "sea"], ["1.0", "1"])
    assert both.evaluate(["bee", "sea"], ["1", "1"]).accuracy == 0.5
