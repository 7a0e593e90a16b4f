import errno
import os
from pathlib import Path

import pytest

from jaxnlp.errors import FileError
from jaxnlp.files import writing
from jaxnlp.training import Checkpoints, training_session
from tests.files.toy_models import load, save


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def protect(folder, monkeypatch):
    """Permissions do not bind the superuser, who may be running the tests."""
    real = writing.TemporaryFile

    def temporary_file(dir):
        if dir == folder:
            raise OSError(errno.EROFS, "Read-only file system")
        return real(dir=dir)

    monkeypatch.setattr(writing, "TemporaryFile", temporary_file)


def checkpoint_folder(out, *inputs, **options):
    with training_session(out, inputs, **options) as callbacks:
        return next(each.folder for each in callbacks if isinstance(each, Checkpoints))


def test_checkpoints_go_beside_the_model_unless_they_would_fail_or_be_lost(tmp_path, monkeypatch):
    Path("model").mkdir()
    assert checkpoint_folder("model") == tmp_path / "model.checkpoints"
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: True)
        assert checkpoint_folder("model") == tmp_path / "model/.checkpoints"
    protect(tmp_path, monkeypatch)
    with training_session("model") as callbacks:
        assert callbacks[1].folder == tmp_path / "model/.checkpoints"
        callbacks[1].folder.mkdir()
        save("model", 1)
    assert (load("model"), Path("model/.checkpoints").exists()) == (1, False)


@pytest.mark.parametrize(("out", "checkpoints"), [("locked/model", None), ("model", "locked/run")])
def test_what_cannot_be_written_is_refused_at_the_start(out, checkpoints, tmp_path, monkeypatch):
    Path("locked").mkdir()
    protect(tmp_path / "locked", monkeypatch)
    with pytest.raises(FileError, match=r"cannot write locked/.*Read-only"):
        checkpoint_folder(out, checkpoints=checkpoints)


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        (["data.csv"], {"history": "data.csv"}),
        (["data.csv"], {"checkpoints": "."}),
        (["base"], {"history": "base/config.json"}),
        (["model/config.json"], {}),
        ([], {"history": "model/model.json"}),
        ([], {"history": "run/log", "checkpoints": "run"}),
        ([], {"history": "model.checkpoints"}),
    ],
)
def test_no_output_may_overlap_an_input_or_another(inputs, options):
    Path("data.csv").touch()
    save("base", 1)
    save("model", 1)
    with pytest.raises(FileError, match="write to another place"):
        checkpoint_folder("model", *inputs, **options)


def test_a_model_may_replace_itself_and_learn_from_data_kept_beside_it(tmp_path):
    save("model", 1)
    Path("model/data.csv").touch()
    assert checkpoint_folder("model", "./model/", "model/data.csv").parent == tmp_path
