"""Downloading, against a stand-in for the hub's client that fills a cache as the real one does."""

import json
import shutil
from fnmatch import fnmatch

import pytest

from jaxnlp import encoders, qa
from jaxnlp.errors import ModelError
from tests.encoders.tiny import write_encoder
from tests.qa import tiny

NAME = "someone/model"


class Hub:
    def __init__(self, root):
        self.published, self.cache, self.calls = root / "published", root / "cache", 0
        self.published.mkdir()

    def snapshot_download(self, name, revision, allow_patterns):
        self.calls += 1
        repository, revision = self.cache / "models--someone--model", revision or "main"
        commit = revision.encode().hex().ljust(40, "0")
        snapshot, source = repository / "snapshots" / commit, self.published / revision
        for folder in ("refs", "blobs"):
            (repository / folder).mkdir(parents=True, exist_ok=True)
        (repository / "refs" / revision).write_text(commit)
        for path in source.rglob("*.*"):
            file = str(path.relative_to(source))
            link, blob = snapshot / file, repository / "blobs" / (commit + file.encode().hex())
            if any(fnmatch(file, pattern) for pattern in allow_patterns) and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(shutil.copy(path, blob))
        return str(snapshot)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr("huggingface_hub.snapshot_download", hub.snapshot_download)
    return hub


@pytest.mark.slow
@pytest.mark.parametrize("setting", [{"model_type": "deberta-v2"}, {"hidden_act": "silu"}])
def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, setting):
    tiny.write_checkpoint(hub.published / "main", **setting)
    with pytest.raises(ModelError, match=next(iter(setting.values()))):
        qa.load(NAME)
    assert [path.name for path in hub.cache.glob("*/snapshots/*/*")] == ["config.json"]


def test_a_saved_reader_comes_through_the_hub_as_saved_and_then_needs_no_network(hub, tmp_path):
    qa.load(tiny.write_checkpoint(tmp_path / "start"), no_answer=True).save(hub.published / "main")
    assert qa.load(NAME).checkpoint.no_answer is True
    calls = hub.calls
    assert qa.load(NAME).checkpoint.no_answer is True
    assert hub.calls == calls


def test_each_revision_gives_its_own_files(hub):
    for revision in ("main", "v1"):
        tiny.write_checkpoint(hub.published / revision, note=revision)
    for revision in ("main", "v1", "main"):
        assert qa.load(NAME, revision=revision).checkpoint.config["note"] == revision
    with pytest.raises(ModelError, match="only hub models have revisions"):
        qa.load(hub.published / "main", revision="v1")


@pytest.mark.parametrize("kind", ["sentence_transformers.models.LayerNorm", "custom.Normalize"])
def test_an_unknown_module_is_named_before_any_weights_are_fetched(hub, kind):
    path = write_encoder(hub.published / "main") / "modules.json"
    modules = json.loads(path.read_text())
    path.write_text(json.dumps([*modules[:2], modules[2] | {"type": kind}]))
    with pytest.raises(ModelError, match=kind.removeprefix("sentence_transformers.models.")):
        encoders.load(NAME)
    assert not list(hub.cache.rglob("*.safetensors"))


def test_a_cache_that_holds_only_the_transformer_is_completed(hub):
    write_encoder(hub.published / "main", dense=[{"in_features": 32, "out_features": 5}])
    hub.snapshot_download(NAME, None, ["config.json", "model.safetensors", "vocab.txt"])
    (hub.published / "main/tokenizer_config.json").write_text("{}")
    hub.snapshot_download(NAME, None, ["tokenizer_config.json"])
    assert encoders.load(NAME).width == 5
    calls = hub.calls
    assert (encoders.load(NAME).width, hub.calls) == (5, calls)
