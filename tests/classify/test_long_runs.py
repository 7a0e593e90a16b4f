"""Resuming, lower precision, and serving from several processes."""

import subprocess
import sys

import numpy as np
import pytest

from jaxnlp import classify
from jaxnlp.classify import recipe
from jaxnlp.errors import JaxnlpError
from jaxnlp.training import Callback, Checkpoints
from tests.samples import topic_texts

TEXTS, LABELS = topic_texts(noise=0.2)

pytestmark = pytest.mark.slow


class Crash(Callback):
    every = 90  # after the held-out texts have joined

    def on_pause(self, state, record):
        raise KeyboardInterrupt


@pytest.fixture
def interrupted(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        classify.train(TEXTS, LABELS, callbacks=[Checkpoints(tmp_path, every=80), Crash()])
    return tmp_path


def resume(folder, labels=LABELS, **options):
    return classify.train(TEXTS, labels, callbacks=[Checkpoints(folder, resume=True)], **options)


def test_a_resumed_run_gives_the_same_calibrated_model(interrupted):
    resumed, straight = resume(interrupted), classify.train(TEXTS, LABELS)
    assert resumed.training.held_out == straight.training.held_out
    np.testing.assert_array_equal(resumed.params.weight, straight.params.weight)


def test_resuming_after_labels_or_weights_were_edited_is_refused(interrupted):
    swapped = [*LABELS[:-2], LABELS[-1], LABELS[-2]]
    assert swapped != LABELS
    for edit in ({"labels": swapped}, {"sample_weight": [1] * 299 + [2]}):
        with pytest.raises(JaxnlpError, match=r"cannot resume.*the checksum of the examples"):
            resume(interrupted, **edit)


def test_a_run_of_an_earlier_recipe_is_refused_for_that_reason(interrupted, monkeypatch):
    monkeypatch.setattr(recipe, "VERSION", "a later one")
    with pytest.raises(JaxnlpError, match=r"cannot resume.*the recipe was .* now a later one"):
        resume(interrupted)


def test_bfloat16_trains_about_as_well():
    model = classify.train(TEXTS, LABELS, model="mlp", compute_dtype="bfloat16")
    expected = classify.train(TEXTS, LABELS, model="mlp").evaluate(*topic_texts(seed=1)).accuracy
    assert model.params.layers[0].weight.dtype == np.float32
    assert model.evaluate(*topic_texts(seed=1)).accuracy == pytest.approx(expected, abs=0.05)


FORKING = """
import multiprocessing
from jaxnlp import classify

def predict(name):
    try:
        return models[name].predict("aaa0x1 aaa0x2")[0]
    except ValueError as error:
        return str(error)

models = {name: classify.load(name) for name in ("logistic", "mlp")}
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(predict, models), sep="\\n")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_process_predicts_or_says_what_to_do_but_never_hangs(tmp_path):
    for name in ("logistic", "mlp"):
        classify.train(TEXTS, LABELS, model=name).save(tmp_path / name)
    command = [sys.executable, "-c", FORKING]
    linear, mlp = subprocess.check_output(
        command, cwd=tmp_path, text=True, timeout=300
    ).splitlines()
    assert linear == "class 0"
    assert 'get_context("spawn")' in mlp
