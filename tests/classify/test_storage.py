import json
import os
import subprocess
import sys

import numpy as np
import pytest

from jaxnlp import classify
from jaxnlp.errors import FileError, ModelError
from jaxnlp.files.stored import model_folder
from tests.samples import topic_texts

TEXTS = topic_texts(20, seed=3)[0]


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | changes))


@pytest.mark.slow
def test_a_fresh_process_with_another_hash_seed_predicts_the_same(model, saved):
    program = "import sys; from jaxnlp import classify; m = classify.load(sys.argv[1]); "
    program += "print(m.predict_proba(sys.argv[2:]).tolist())"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    output = subprocess.check_output(
        [sys.executable, "-c", program, saved, *TEXTS], env=environment
    )
    np.testing.assert_allclose(json.loads(output), model.predict_proba(TEXTS), atol=1e-6)


def test_everything_comes_back(model, saved):
    loaded = classify.load(saved)
    assert (loaded.architecture, loaded.training) == (model.architecture, model.training)
    assert loaded.explain(TEXTS[0]) == model.explain(TEXTS[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "labels", [["NA", "None", "01", "1", "very good"], [3, 1, 2], [True, False]]
)
def test_labels_return_as_written(labels, tmp_path):
    texts = ["null", "bee", "sea", "dee", "eel"][: len(labels)]
    classify.train(texts, labels).save(tmp_path)
    assert repr(classify.load(tmp_path).predict(texts)) == repr(labels)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-9] ^= 1
    path.write_bytes(data)


def link_outside(path):
    path.symlink_to(path.rename(path.parent.parent / "elsewhere"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.json").unlink(), "not a jaxnlp model"),
        (lambda f: (f / "model.json").write_text("{"), "damaged"),
        (lambda f: (f / "model.json").write_text("[" * 100_000), "damaged"),
        (lambda f: (f / "vocabulary.json").unlink(), "vocabulary.json is missing"),
        (lambda f: (f / "weights.safetensors").write_bytes(b""), "has 0 bytes"),
        (lambda f: flip_a_byte(f / "weights.safetensors"), "has changed"),
        (lambda f: link_outside(f / "weights.safetensors"), "leads out of the folder"),
        (lambda f: edit_manifest(f, format_version=99), "version 99.*newer jaxnlp"),
        (lambda f: edit_manifest(f, kind="vectors"), "kind 'vectors'"),
        (lambda f: edit_manifest(f, labels=["a", "b"]), r"layers.\d.weight is .*, 3\), not"),
        (lambda f: edit_manifest(f, labels=["a", "a", "b"]), "different strings"),
        (lambda f: edit_manifest(f, model={"name": "mlp", "hidden": [10**12]}), "damaged"),
    ],
)
def test_damage_is_named(saved, damage, message):
    damage(saved)
    with pytest.raises(ModelError, match=message):
        classify.load(saved)


def test_saving_replaces_nothing_but_a_model(model, saved, tmp_path):
    (tmp_path / "model.json").write_text('{"mine": true}')
    for place in (tmp_path, tmp_path / "model.json", tmp_path / "model.json/inside"):
        with pytest.raises(FileError, match=r"left alone|is a file"):
            model.save(place)
    assert (tmp_path / "model.json").read_text() == '{"mine": true}'
    (saved / "notes.txt").write_text("mine")
    model.save(saved)
    assert (saved / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_failed_save_leaves_the_earlier_model_whole(model, saved, monkeypatch):
    def disk_full(path):
        if path.name == "model.json":
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(model_folder, "flush_to_disk", disk_full)
    with pytest.raises(FileError, match="No space left"):
        classify.train(["a", "b"], [0, 1]).save(saved)
    assert classify.load(saved).labels == model.labels
    assert [path.name for path in saved.parent.iterdir()] == ["model"]
