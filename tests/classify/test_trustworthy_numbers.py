"""Scores and probabilities on awkward data: copies, conflicts, noise, outliers, many labels."""

import tracemalloc
import warnings

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from jaxnlp import classify
from jaxnlp.classify import recipe
from jaxnlp.errors import JaxnlpError, JaxnlpWarning
from jaxnlp.files import read_labelled
from tests.samples import topic_texts


@pytest.fixture(scope="module")
def real(data_folder):
    def read(name, part):
        (path,) = (data_folder / "classify" / name).glob(f"{part}.*")
        return read_labelled(path)

    return lambda name: (read(name, "train"), read(name, "test"))


def sample(data, count, seed=0):
    places = np.random.default_rng(seed).permutation(len(data.texts))[:count]
    return [data.texts[i] for i in places], [data.labels[i] for i in places]


def eight_for_each_label(data, seed):
    by_label = {}
    for text, label in zip(*sample(data, None, seed), strict=True):
        by_label.setdefault(label, []).append((text, label))
    return zip(*(pair for pairs in by_label.values() for pair in pairs[:8]), strict=True)


def flipped(labels, share, seed):
    rng, names = np.random.default_rng(seed), sorted(set(labels))
    others = (names[(names.index(y) + rng.integers(1, len(names))) % len(names)] for y in labels)
    return [new if rng.random() < share else y for y, new in zip(labels, others, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", " thanks"])
def test_copies_do_not_raise_the_score_of_labels_that_mean_nothing(ending):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in row) for row in rng.integers(3000, size=(600, 8))]
    examples = [*texts, *(text + ending for text in texts)], rng.integers(2, size=600).tolist() * 2
    assert classify.train(*examples).training.held_out.score < 0.6
    assert classify.cross_validate(*examples, folds=2).accuracy < 0.6


@pytest.mark.heavy
@pytest.mark.parametrize("ending", ["", " thanks"])
def test_repeated_rows_score_about_what_the_test_set_gives(real, ending):
    train, test = real("banking77")
    texts, labels = sample(train, 1000)
    examples = [*texts, *(text + ending for text in texts)], labels * 2
    model = classify.train(*examples)
    once = classify.cross_validate(texts, labels).accuracy
    assert classify.cross_validate(*examples).accuracy == pytest.approx(once, abs=0.03)
    assert model.training.held_out.score <= model.evaluate(*test).accuracy + 0.03


@pytest.mark.slow
@pytest.mark.parametrize("copies", [100, 1000])
def test_a_text_labelled_60_to_40_learns_those_shares(copies, cases):
    texts, labels = topic_texts(1500, noise=0.1)
    texts += ["w1 w2 which is it"] * copies
    labels += (["class 0"] * 3 + ["class 1"] * 2) * (copies // 5)
    for seed in cases(3):
        model = classify.train(texts, labels, seed=seed, calibrate=False)
        np.testing.assert_allclose(model.predict_proba(texts[-1])[0], [0.6, 0.4, 0], atol=0.05)


@pytest.mark.heavy
@pytest.mark.parametrize("copies", [100, 200, 1000])
def test_conflicting_copies_among_real_texts_get_their_share_on_every_seed(real, copies):
    (texts, labels), _ = real("trec")
    texts = [*texts, *["What is the status of my request ?"] * copies]
    labels = [*labels, *(["DESC"] * 3 + ["ENTY"] * 2) * (copies // 5)]
    for seed in range(8):
        model = classify.train(texts, labels, seed=seed)
        found = model.predict_proba(texts[-1])[0, model.labels.index("DESC")]
        assert found == pytest.approx(0.6, abs=0.1)


@pytest.mark.heavy
def test_eight_examples_a_label_give_calibrated_probabilities(real):
    errors = []
    for train, test in map(real, ["trec", "tweets_emotion", "tweets_es"]):
        for seed in range(5):
            model = classify.train(*eight_for_each_label(train, seed), seed=seed)
            errors.append(model.evaluate(*test).calibration_error)
    assert np.mean(errors) <= 0.10


@pytest.mark.heavy
def test_flipped_labels_give_calibrated_probabilities(real):
    train, test = real("banking77")
    model = classify.train(train.texts, flipped(train.labels, 0.2, seed=0))
    assert model.evaluate(test.texts, flipped(test.labels, 0.2, seed=1)).calibration_error <= 0.06


@pytest.mark.slow
def test_one_huge_text_changes_neither_the_features_nor_the_accuracy_and_takes_little_memory():
    (texts, labels), test = topic_texts(1500, noise=0.1), topic_texts(1500, seed=1, noise=0.1)
    huge = " ".join(f"x{n}" for n in range(400_000))  # 3 MB
    plain = classify.train(texts, labels)
    with pytest.warns(JaxnlpWarning, match="far longer than the rest"):
        model = classify.train([*texts, huge], [*labels, "class 0"])
    assert model.features.config == plain.features.config
    assert model.evaluate(*test).accuracy >= plain.evaluate(*test).accuracy - 0.01
    tracemalloc.start()
    with pytest.warns(JaxnlpWarning):
        classify.train([*texts, huge], [*labels, "class 0"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 * len(huge)


@pytest.mark.slow
@pytest.mark.parametrize("has_room", [True, False])
def test_each_of_many_labels_keeps_its_one_telling_word(has_room, monkeypatch):
    if not has_room:  # as with ten times the labels
        monkeypatch.setattr(recipe, "MOST_WEIGHTS", 300 * 500)
    rng = np.random.default_rng(0)
    names = ["".join(row) for row in rng.choice(list("abcdefghijklmnop"), (300, 7))]

    def texts_of(labels):
        fillers = rng.zipf(1.3, (len(labels), 8)) % 2000
        return [
            " ".join(rng.permutation([*(f"w{n}" for n in row), label]))
            for row, label in zip(fillers, labels, strict=True)
        ]

    train, test = (texts_of(names * 3), names * 3), (texts_of(names), names)
    peer = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(*train).score(*test)
    assert classify.train(*train).evaluate(*test).accuracy >= peer - 0.03


@pytest.mark.heavy
def test_900_labels_with_a_telling_word_among_real_ones_do_not_trail_scikit_learn(real):
    (fillers, _), _ = real("trec")
    labels = list(range(900)) * 4
    texts = [f"{filler} w{label}" for filler, label in zip(fillers, labels, strict=False)]
    train, test = (texts[900:], labels[900:]), (texts[:900], labels[:900])
    peer = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(*train).score(*test)
    assert classify.train(*train).evaluate(*test).accuracy >= peer - 0.03


def test_calibrating_only_scales_the_logits():
    examples, validation = topic_texts(noise=0.2), topic_texts(90, seed=1, noise=0.2)
    plain, validated, calibrated = (
        classify.train(*examples, **options)
        for options in (
            {"calibrate": False},
            {"calibrate": False, "validation": validation},
            {"validation": validation},
        )
    )
    np.testing.assert_allclose(validated.params.weight, plain.params.weight, atol=1e-6)
    scale = calibrated.training.held_out.scale
    assert scale != 1
    np.testing.assert_allclose(calibrated.params.weight, scale * plain.params.weight, atol=1e-5)


def test_a_weight_counts_like_so_many_copies_and_zero_like_none():
    texts, labels = topic_texts()
    texts, labels = [*texts, "which", "which", "gone"], [*labels, "class 0", "class 1", "gone"]
    weights = np.array([1] * 300 + [10, 30, 0])
    model = classify.train(texts, labels, sample_weight=weights, calibrate=False)
    np.testing.assert_allclose(model.predict_proba("which")[0], [0.25, 0.75, 0], atol=0.1)
    assert "gone" not in model.labels + model.features.names
    scaled = classify.train(texts, labels, sample_weight=weights / 1000, calibrate=False)
    np.testing.assert_allclose(scaled.params.weight, model.params.weight, atol=1e-4)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "has shape"),
        ([1, -1], "0 or more"),
        ([1, np.nan], "finite"),
        ([0, 0], "zero for every"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(JaxnlpError, match=message):
        classify.train(["a", "b"], [0, 1], sample_weight=weights)


@pytest.mark.slow
def test_lost_rare_labels_are_reported_and_the_advice_recovers_them():
    def examples(seed):
        rng = np.random.default_rng(seed)
        labels = ["usual"] * 2850 + ["rare"] * 150
        has_hint = rng.random(3000) < np.repeat([0.2, 0.95], [2850, 150])
        words = rng.integers(12, size=(3000, 3)).tolist()
        texts = [f"{'hint' if h else 'none'} {w}" for h, w in zip(has_hint, words, strict=True)]
        return [text.translate(str.maketrans("0123456789", "abcdefghij")) for text in texts], labels

    with pytest.warns(JaxnlpWarning, match="rare labels are being lost.*'rare'.*'balanced'"):
        plain = classify.train(*examples(0))
    with warnings.catch_warnings():
        warnings.simplefilter("error", JaxnlpWarning)
        balanced = classify.train(*examples(0), class_weight="balanced")
        classify.train(*topic_texts())
    recalls = [model.evaluate(*examples(1)).per_class["rare"].recall for model in (plain, balanced)]
    assert recalls[0] < 0.25
    assert recalls[1] > 0.5
