"""Sentence vectors beside the n-grams, with a tiny random encoder."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.base import clone

from jaxnlp import classify, encoders
from jaxnlp.classify.estimator import TextClassifier
from jaxnlp.encoders import sentences
from jaxnlp.errors import JaxnlpError, JaxnlpWarning, ModelError
from jaxnlp.files import read_labelled
from jaxnlp.text import TfidfConfig, Words
from jaxnlp.training import Checkpoints
from tests.encoders import tiny


def keyed_texts(count, seed=0):
    """Each text has its label three times, among random words."""
    fillers = tiny.made_up_texts([4] * count, seed)
    labels = ["123"[i % 3] for i in range(count)]
    return [f"{y} {text} {y} {y}" for y, text in zip(labels, fillers, strict=True)], labels


TEXTS, LABELS = keyed_texts(60)
TEST = keyed_texts(60, seed=1)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def encoder(folder):
    return encoders.load(folder)


@pytest.fixture(scope="module")
def trained(encoder):
    return classify.train(TEXTS, LABELS, encoder=encoder)


@pytest.fixture
def tuned_on(monkeypatch):
    """Records each tuning's texts. The encoder that results knows their labels by heart."""
    calls = []

    def tune(encoder, texts, labels, **options):
        known = dict(zip(texts, labels, strict=True))

        class Memorising(type(encoder)):
            def encode(self, texts):
                vectors = np.zeros((len(texts), self.width), np.float32)
                vectors[range(len(texts)), [known.get(text, -1) for text in texts]] = 1
                return vectors

        calls.append(set(texts))
        return Memorising(*(getattr(encoder, name) for name in encoder.__dataclass_fields__))

    monkeypatch.setattr(encoders, "tune", tune)
    return calls


def test_it_is_one_linear_model_over_ngrams_and_centred_vectors(trained, encoder):
    ngrams, weight = trained.features.ngrams, np.asarray(trained.params.weight)
    vectors = encoder.encode(TEST[0]) - encoder.encode(TEXTS).mean(0)
    rows = trained.features.ngram_scale * ngrams.transform(TEST[0])
    expected = rows @ weight[: len(ngrams)] + trained.params.bias
    expected += trained.features.vectors.scale * vectors @ weight[len(ngrams) :]
    np.testing.assert_allclose(trained.logits(TEST[0])[0], expected, atol=0.01)
    np.testing.assert_allclose(trained.logits(TEST[0] * 100)[0][-60:], expected, atol=0.01)
    assert trained.evaluate(*TEST).accuracy > 0.95


def test_the_vectors_alone_can_decide(encoder):
    blind = TfidfConfig(Words(5, 5), None)  # no five words recur
    assert classify.train(TEXTS, LABELS, features=blind).evaluate(*TEST).accuracy < 0.5
    model = classify.train(TEXTS, LABELS, features=blind, encoder=encoder, validation=TEST)
    assert model.evaluate(*TEST).accuracy == model.training.held_out.score > 0.8


def test_only_a_blank_text_is_unrecognised(trained):
    assert trained.classify(["", " \n", "§"]).known_ngrams.tolist() == [0, 0, 1]
    assert trained.predict([]) == []


def test_several_labels_and_a_hidden_layer_work_with_it(encoder):
    model = classify.train(TEXTS, [[y, "any"] for y in LABELS], model="mlp", encoder=encoder)
    assert model.evaluate(TEST[0], [[y, "any"] for y in TEST[1]]).micro_f1 > 0.9


def test_a_saved_model_needs_nothing_outside_its_folder(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "encoder")
    model = classify.train(TEXTS, LABELS, encoder=tmp_path / "encoder")
    model.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "encoder")
    loaded = classify.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-6)
    assert repr(loaded) == repr(model)
    (tmp_path / "model/encoder/model.safetensors").unlink()
    with pytest.raises(ModelError, match=r"encoder/model\.safetensors is missing"):
        classify.load(tmp_path / "model")


def test_the_stored_model_predicts_as_it_did():
    stored = Path(__file__).parents[1] / "stored/version-2"
    expected = json.loads((stored / "with-encoder.json").read_text())
    found = classify.load(stored / "with-encoder").predict_proba(expected["texts"])
    np.testing.assert_allclose(found, expected["probabilities"], atol=0.01)  # allows bfloat16


def test_auto_chooses_by_language_and_says_so(encoder, monkeypatch):
    names = []
    monkeypatch.setattr(sentences, "load", lambda name: names.append(name) or encoder)
    texts = ["¿Dónde está mi paquete? Todavía no ha llegado", "He olvidado la contraseña"]
    with pytest.warns(JaxnlpWarning, match="multilingual"):
        classify.train(texts, [0, 1], encoder="auto")
    assert names == [sentences.MULTILINGUAL_MODEL]


def test_the_estimator_clones_and_pickles_with_an_encoder(encoder, trained):
    fitted = clone(TextClassifier(encoder=encoder)).fit(TEXTS, LABELS)
    found = pickle.loads(pickle.dumps(fitted)).predict_proba(TEST[0])
    np.testing.assert_allclose(found, trained.predict_proba(TEST[0]), atol=1e-5)


def test_fine_tuning_changes_a_copy_of_the_encoder(encoder):
    before = encoder.encode(TEXTS)
    model = classify.train(TEXTS, LABELS, encoder=encoder, fine_tune=True, calibrate=False)
    np.testing.assert_array_equal(encoder.encode(TEXTS), before)
    is_same_label = np.equal.outer(LABELS, LABELS)

    def gap(vectors):
        cosines = vectors @ vectors.T
        return cosines[is_same_label].mean() - cosines[~is_same_label].mean()

    assert gap(model.features.encoder.encode(TEXTS)) > gap(before)


@pytest.mark.parametrize(
    ("count", "options", "tuned_counts"),
    [(300, {}, [200, 300]), (4000, {}, [3600]), (300, {"validation": 0.5}, [150])],
)
def test_no_score_or_calibration_comes_from_texts_that_were_tuned_on(
    encoder, tuned_on, count, options, tuned_counts
):
    texts = [chr(0x4E00 + i) for i in range(count)]  # nothing but memory gives their labels
    labels = [i % 2 for i in range(count)]
    model = classify.train(texts, labels, encoder=encoder, fine_tune=True, **options)
    assert list(map(len, tuned_on)) == tuned_counts
    assert model.training.held_out.score < 0.65


def test_cross_validation_tunes_within_each_fold(encoder, tuned_on):
    texts, labels = [chr(0x4E00 + i) for i in range(300)], [0, 1] * 150
    result = classify.cross_validate(texts, labels, folds=2, encoder=encoder, fine_tune=True)
    assert max(map(len, tuned_on)) == 150
    assert result.accuracy < 0.65


def test_a_small_table_is_not_tuned_on_again_for_its_score(encoder, tuned_on, tmp_path):
    rows = [f"{chr(0x4E00 + i)},{i % 2}" for i in range(60)]
    (path := tmp_path / "few.csv").write_text("\n".join(["text,label", *rows]), "utf-8")
    trained = classify.train_table(path, encoder=encoder, fine_tune=True)
    assert (list(map(len, tuned_on)), trained.scored) == ([40, 60], 20)


def test_a_run_does_not_resume_with_another_encoder(encoder, tmp_path):
    classify.train(TEXTS, LABELS, encoder=encoder, callbacks=[Checkpoints(tmp_path)])
    other = encoder.replace(params=jax.tree.map(lambda p: 2 * p, encoder.params))
    with pytest.raises(JaxnlpError, match="the encoder's checksum was"):
        classify.train(TEXTS, LABELS, encoder=other, callbacks=[Checkpoints(tmp_path, resume=True)])


def test_fine_tuning_needs_an_encoder():
    with pytest.raises(JaxnlpError, match="needs an encoder"):
        classify.train(TEXTS, LABELS, fine_tune=True)


def test_without_an_encoder_its_libraries_are_not_even_imported():
    program = "import sys; from jaxnlp import classify; classify.train(['a', 'b'], [0, 1]); "
    program += "print({'jaxnlp.encoders', 'huggingface_hub'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "set()"
    assert "`encoder='auto'` is usually much more accurate" in done.stderr


@pytest.mark.heavy
def test_a_real_encoder_beats_ngrams_alone(data_folder):
    train, test = (
        read_labelled(data_folder / f"classify/trec/{part}.csv") for part in ("train", "test")
    )
    try:
        scores = classify.train(*train, encoder="auto").evaluate(*test)
    except ModelError as error:
        pytest.skip(str(error))
    assert scores.accuracy > classify.train(*train).evaluate(*test).accuracy
    assert scores.calibration_error <= 0.05
