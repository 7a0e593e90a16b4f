import numpy as np
import optax
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from jaxnlp import classify
from jaxnlp.classify.training import batches
from jaxnlp.errors import JaxnlpError, JaxnlpWarning
from jaxnlp.training import EarlyStopping
from tests.samples import topic_texts
from tests.training.problems import mesh_of

MODELS = list(classify.architectures.ARCHITECTURES)


@pytest.mark.slow
@pytest.mark.parametrize("filler", ["", "and so on " * 50, "and so on " * 200], ids=len)
@pytest.mark.parametrize(
    "pair", [("👍", "👎"), ("5 stars", "1 stars"), ("C++", "C#"), ("good", "not good")]
)
def test_defaults_learn_small_differences_in_short_and_long_texts(pair, filler):
    texts = [f"item {i // 2} is {pair[i % 2]} {filler}" for i in range(20)]
    model = classify.train(texts, [0, 1] * 10)
    assert model.predict([f"item 77 is {each} {filler}" for each in pair]) == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [1, 300])
def test_chinese_sentences_share_words_at_any_length(repeats):
    texts = [
        "我喜欢这本书",
        "他很喜欢电影",
        "大家喜欢音乐",
        "我讨厌这本书",
        "他很讨厌电影",
        "大家讨厌音乐",
    ]
    model = classify.train([text * repeats for text in texts], [*"+++---"])
    assert model.predict(["她喜欢唱歌", "她讨厌唱歌"]) == ["+", "-"]
    assert "喜欢" in [found.ngram for found in model.top_ngrams(4)["+"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [*MODELS, classify.MLP((16,), "tanh", dropout=0.2), classify.MLP((8, 8, 8), "sigmoid")],
    ids=str,
)
def test_defaults_fit_fewer_rows_than_a_batch(kind):
    texts = [f"film number {i} was {['great', 'awful'][i % 2]}" for i in range(20)]
    labels = ["pos", "neg"] * 10
    assert classify.train(texts, labels, model=kind).predict(texts) == labels


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
def test_class_weights_decide_between_identical_texts(kind):
    texts, labels = ["good film"] * 19 + ["bad film"], ["pos"] * 19 + ["neg"]
    balanced = classify.train(texts, labels, model=kind, class_weight="balanced")
    assert balanced.predict(["good film", "bad film"]) == ["pos", "neg"]
    texts, labels = ["film"] * 20, ["pos"] * 15 + ["neg"] * 5
    assert classify.train(texts, labels, model=kind).predict("film") == ["pos"]
    weighted = classify.train(texts, labels, model=kind, class_weight={"neg": 30})
    assert weighted.predict("film") == ["neg"]


@pytest.mark.slow
@pytest.mark.parametrize("validation", [None, 0.2])
def test_a_file_sorted_by_label_trains_as_well_as_a_shuffled_one(validation):
    texts, labels = topic_texts(3000, noise=0.3)
    by_label = sorted(zip(labels, texts, strict=True))
    ordered = classify.train(
        [t for _, t in by_label], [y for y, _ in by_label], validation=validation
    )
    shuffled = classify.train(texts, labels, validation=validation)
    test = topic_texts(3000, seed=1, noise=0.3)
    scores = ordered.evaluate(*test)
    assert scores.accuracy == pytest.approx(shuffled.evaluate(*test).accuracy, abs=0.03)
    confidence = ordered.predict_proba(test[0]).max(1).mean()
    assert confidence == pytest.approx(scores.accuracy, abs=0.06)


@pytest.mark.slow
def test_validation_is_stratified_and_adds_nothing_to_the_vocabulary():
    labels = ["a"] * 50 + ["b"] * 50 + ["lone"]
    texts = [f"{label} only{i}" for i, label in enumerate(labels)]
    model = classify.train(texts, labels, validation=0.2)
    trained_on = [f"only{i}" in model.features.names for i in range(101)]
    assert (sum(trained_on[:50]), sum(trained_on[50:100])) in [(40, 39), (39, 40), (40, 40)]
    assert trained_on[100]
    assert model.training.history[-1]["validation_accuracy"] == 1


@pytest.mark.slow
def test_calibration_loses_no_example():
    texts, labels = [f"{chr(0x4E00 + i)}" for i in range(400)], [i % 2 for i in range(400)]
    model = classify.train([*texts, "lone"], [*labels, 2])
    assert model.training.held_out.examples >= 70
    assert model.training.held_out.score < 0.7
    assert model.predict([*texts, "lone"]) == [*labels, 2]


@pytest.mark.slow
def test_label_numbers_come_from_training_alone():
    texts, labels = topic_texts()
    held = [(t, y) for t, y in zip(*topic_texts(60, seed=1), strict=True) if y != "class 0"]
    with pytest.warns(JaxnlpWarning, match="'new'"):
        model = classify.train(
            texts,
            labels,
            validation=tuple(zip(*held, ("w1", "new"), strict=True)),
            epochs=50,
            callbacks=[EarlyStopping(2, monitor="validation_accuracy", mode="max")],
        )
    assert model.labels == ["class 0", "class 1", "class 2"]
    assert model.training.history[-1]["validation_accuracy"] == 1
    assert len(model.training.history) < 10


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"batch_size": 120, "epochs": 60, "optimizer": optax.lbfgs()}, 1e-3),
        ({"batch_size": 30, "epochs": 1500}, 1e-2),
    ],
)
def test_with_l2_dense_and_row_sparse_runs_reach_scikit_learns_optimum(classes, options, tolerance):
    texts, labels = topic_texts(120, classes, noise=0.3)
    model = classify.train(
        texts, labels, model=classify.Logistic(l2=0.01), calibrate=False, **options
    )
    matrix = model.features.transform(texts).astype(float)
    reference = LogisticRegression(C=1 / (0.01 * 120), tol=1e-9).fit(matrix, labels)
    np.testing.assert_allclose(
        model.predict_proba(texts), reference.predict_proba(matrix), atol=tolerance
    )


@pytest.mark.slow
def test_the_seed_decides_the_model_and_the_devices_do_not():
    texts, labels = topic_texts(noise=0.3)

    def probabilities(**options):
        return classify.train(texts, labels, microbatches=4, **options).predict_proba(texts)

    np.testing.assert_array_equal(probabilities(), probabilities())
    np.testing.assert_allclose(probabilities(mesh=mesh_of(4)), probabilities(), atol=1e-4)
    assert not np.allclose(probabilities(seed=1), probabilities(), atol=1e-3)


@pytest.mark.slow
def test_any_column_of_texts_and_labels_will_do():
    texts, labels = topic_texts(30)
    frame = pd.DataFrame({"text": texts, "n": [i % 3 for i in range(30)]}, index=range(90, 60, -1))
    model = classify.train(frame["text"], frame["n"].to_numpy())
    assert model.predict(np.array(texts)[:3]) == model.predict(iter(texts[:3])) == [0, 1, 2]
    assert model.evaluate(texts[:3], ["0", "1", "2"]).accuracy == 1
    assert classify.train(frame["text"], pd.Categorical(labels)).labels == sorted(set(labels))


@pytest.mark.parametrize(
    ("texts", "labels", "options", "message"),
    [
        ([], [], {}, "no examples"),
        (["a", "b"], ["x", "x"], {}, "two labels or more; found 'x'"),
        (["a", "b"], ["x"], {}, "2 texts but 1 labels"),
        (["a", float("nan")], ["x", "y"], {}, r"texts\[1\] is nan"),
        (["a", "b"], ["x", None], {}, r"labels\[1\] is None"),
        (["a", "b"], ["x", ""], {}, r"labels\[1\] is ''"),
        (["a", "b"], ["1", 1], {}, "mix strings and numbers"),
        (["a", "b"], [["x"], "y"], {}, "every text a list"),
        (["a"] * 10_001, range(10_001), {}, "limit of 10,000"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), ["x", "y"], {}, "a single column"),
        (["a", "b"], ["x", "y"], {"model": "svm"}, "one of logistic, mlp"),
        (["a", "b"], ["x", "y"], {"class_weight": {"z": 2}}, "'z' is not among"),
        (["a", "b"], ["x", "y"], {"validation": 3}, "share between 0 and 1"),
        (["a", "b"], ["x", "y"], {"validation": 0.5}, "no validation example"),
        (["a", "b"], ["x", "y"], {"epochs": 0}, "epochs must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(texts, labels, options, message):
    with pytest.raises(JaxnlpError, match=message):
        classify.train(texts, labels, **options)


@pytest.mark.slow
def test_saving_memory_on_large_sets_changes_no_probability(monkeypatch):
    texts, labels = topic_texts(2000, noise=0.3)
    expected = classify.train(texts, labels).predict_proba(texts)
    monkeypatch.setattr(batches, "MOST_ENTRIES_KEPT", 0)
    monkeypatch.setattr("jaxnlp.text.tfidf.MOST_CHUNKS_KEPT", 0)
    monkeypatch.setattr("jaxnlp.text.rows._CHUNKS_AT_ONCE", 1)
    monkeypatch.setattr("jaxnlp.text.label_weights._ENTRIES_AT_ONCE", 5000)
    monkeypatch.setattr("jaxnlp.text.copies._PAIRS_AT_ONCE", 50)
    np.testing.assert_array_equal(classify.train(texts, labels).predict_proba(texts), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "epochs"), [("logistic", 2), ("bag", 3)])
def test_only_logistic_regression_makes_fewer_passes_over_a_huge_set(monkeypatch, model, epochs):
    monkeypatch.setattr("jaxnlp.classify.recipe.HUGE_SET", 600)
    trained = classify.train(*topic_texts(600), model=model, batch_size=8)
    assert trained.training.history[-1]["epoch"] == epochs
