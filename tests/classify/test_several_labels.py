import numpy as np
import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

from jaxnlp import classify
from jaxnlp.files import read_labelled
from tests.samples import joined_examples, topic_texts

TRAIN, TEST = (joined_examples(*topic_texts(600, 5, seed), count=600) for seed in (0, 1))


@pytest.mark.slow
@pytest.mark.parametrize("kind", classify.architectures.ARCHITECTURES)
def test_lists_of_labels_are_learnt_saved_and_explained(kind, tmp_path):
    classify.train([*TRAIN[0], "w1 w2"], [*TRAIN[1], []], model=kind).save(tmp_path)
    model = classify.load(tmp_path)
    assert model.predict("aaa0x1 w3 aaa0x2 w9 ccc2x0 w1 ccc2x4") == [["class 0", "class 2"]]
    assert model.evaluate(*TEST).micro_f1 > 0.85
    found = model.explain(TEST[0][0], label="class 1")
    assert 1 / (1 + np.exp(-found.score)) == pytest.approx(
        model.predict_proba(TEST[0][0])[0, 1], abs=1e-5
    )


@pytest.mark.slow
def test_scores_equal_scikit_learns_and_selection_follows_the_threshold():
    model = classify.train(*TRAIN, epochs=1)
    truth = [[*names, "new"] if i % 50 == 0 else names for i, names in enumerate(TEST[1])]
    binarizer = MultiLabelBinarizer().fit(truth)
    pair = binarizer.transform(truth), binarizer.transform(model.predict(TEST[0]))
    scores = model.evaluate(TEST[0], truth)
    assert scores.accuracy == metrics.accuracy_score(*pair)
    assert scores.micro_f1 == pytest.approx(metrics.f1_score(*pair, average="micro"))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(*pair, average="macro"))
    chosen = classify.predict_rows(model, tuple(TEST[0]))
    assert [sorted(choice.labels) for choice in chosen] == model.predict(TEST[0])
    assert classify.cross_validate(*TRAIN, folds=2).pooled.micro_f1 > 0.85


@pytest.mark.heavy
def test_real_text_scores_at_least_one_against_the_rest(data_folder):
    train, test = (
        joined_examples(*read_labelled(data_folder / f"classify/banking77/{part}.csv"), count=count)
        for part, count in (("train", 6000), ("test", 2000))
    )
    binarizer = MultiLabelBinarizer().fit(train[1])
    peer = make_pipeline(
        TfidfVectorizer(sublinear_tf=True),
        OneVsRestClassifier(LogisticRegression(C=30, solver="liblinear")),
    )
    pair = (
        binarizer.transform(test[1]),
        peer.fit(train[0], binarizer.transform(train[1])).predict(test[0]),
    )
    scores = classify.train(*train).evaluate(*test)
    assert scores.micro_f1 >= metrics.f1_score(*pair, average="micro")
    assert scores.macro_f1 >= metrics.f1_score(*pair, average="macro")
