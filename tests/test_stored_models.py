"""The models in `stored/`, of each format version, must always open; never remake them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxnlp import classify, embed, qa
from jaxnlp.training import Checkpoints
from tests.training import resumable

STORED = Path(__file__).with_name("stored")
EXPECTED = json.loads((STORED / "expected.json").read_text("utf-8"))
TEXTS = ["Great café, 我喜欢!", "slow and cold"]


@pytest.fixture(params=[1, 2])
def stored(request):
    """The folder of one format version's models, and what each gave when it was saved."""
    folder = STORED if request.param == 1 else STORED / f"version-{request.param}"
    for manifest in folder.glob("*/model.json"):
        assert json.loads(manifest.read_text())["format_version"] == request.param
    return folder, json.loads((folder / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ["logistic", "mlp", "bag", "several-labels"])
def test_classifiers(stored, name):
    folder, expected = stored
    model = classify.load(folder / name)
    np.testing.assert_allclose(
        model.predict_proba(TEXTS), expected[name]["probabilities"], atol=1e-5
    )
    assert model.predict(TEXTS) == expected[name]["labels"]
    assert model.training.history


@pytest.mark.slow
def test_vectors_answer_and_train_on(stored):
    folder, expected = stored
    vectors = embed.load(folder / "vectors")
    assert vectors.similarity("A1", "b1") == pytest.approx(expected["vectors"], abs=1e-6)
    assert len(embed.train(["a1 new"] * 9, start_from=vectors, epochs=1)) == len(vectors) + 1


@pytest.mark.slow
def test_vectors_split_texts_as_they_did_also_when_trained_on_and_saved_again(tmp_path):
    embed.train(["a1 don't"] * 9, start_from=STORED / "vectors", epochs=1).save(tmp_path)
    for folder, words in [(tmp_path, ["don", "t"]), (STORED / "version-2/vectors", ["don't"])]:
        vectors = embed.load(folder)
        assert [vectors.words[i] for i in vectors.featurize("Don't")[0]] == words


@pytest.mark.slow
def test_a_reader(stored):
    folder, expected = stored
    answer = qa.load(folder / "reader").answer("who won?", "the prize went to flo")
    assert [answer.text, answer.score] == pytest.approx(expected["reader"], abs=1e-5)


@pytest.mark.slow
def test_a_checkpoint_resumes(stored, tmp_path):
    shutil.copytree(stored[0] / "checkpoints", tmp_path / "run")
    saver = Checkpoints(tmp_path / "run", resume=True)
    assert saver.steps() == [8]
    result = resumable.run(saver)
    np.testing.assert_allclose(result.losses, EXPECTED["checkpoints"], rtol=1e-3)
