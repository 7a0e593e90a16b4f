"""The folders in `stored/` have format version 1. They must always open; never remake them."""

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


@pytest.mark.parametrize("name", ["logistic", "mlp", "bag", "several-labels"])
def test_classifiers(name):
    model = classify.load(STORED / name)
    np.testing.assert_allclose(
        model.predict_proba(TEXTS), EXPECTED[name]["probabilities"], atol=1e-5
    )
    assert model.predict(TEXTS) == EXPECTED[name]["labels"]
    assert model.training.history


def test_vectors_answer_and_train_on():
    vectors = embed.load(STORED / "vectors")
    assert vectors.similarity("A1", "b1") == pytest.approx(EXPECTED["vectors"], abs=1e-6)
    assert len(embed.train(["a1 new"] * 9, start_from=vectors, epochs=1)) == len(vectors) + 1


def test_a_reader():
    answer = qa.load(STORED / "reader").answer("who won?", "the prize went to flo")
    assert [answer.text, answer.score] == pytest.approx(EXPECTED["reader"], abs=1e-5)


def test_a_checkpoint_resumes(tmp_path):
    shutil.copytree(STORED / "checkpoints", tmp_path / "run")
    result = resumable.run(Checkpoints(tmp_path / "run", resume=True))
    np.testing.assert_allclose(result.losses, EXPECTED["checkpoints"], rtol=1e-3)
