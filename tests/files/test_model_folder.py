import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from itertools import count

import numpy as np
import pytest
import safetensors.numpy

from jaxnlp.errors import FileError, JaxnlpWarning, ModelError
from jaxnlp.files.stored import commit
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.model_folder import (
    load_model,
    open_checkpoint,
    require_replaceable,
    save_model,
)
from tests.files import toy_models
from tests.files.toy_models import file_names, load, save

MINE = {"notes.txt": b"mine", ".git/HEAD": b"ref", "extra/plot.png": b"png"}
CALLS = (
    *("mkdir", "rmdir", "rename", "replace", "unlink", "chmod", "fsync"),
    *("open", "listdir", "scandir"),
)


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def old_model_among_my_files(folder):
    save(folder, 1)
    for name, data in MINE.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def assert_tidy(folder, number):
    assert contents(folder).keys() == {"model.json", *file_names(number), *MINE}
    assert contents(folder).items() >= MINE.items()
    assert not list(folder.glob(".jaxnlp*"))


@pytest.fixture
def around_each_call(monkeypatch):
    """Runs a function, with a hook before and after each of its file-system calls."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # no power is cut here

    real_open = open

    def run(function, hook):
        is_in_hook = []

        def call_hook():
            if not is_in_hook:
                is_in_hook.append(True)
                try:
                    hook()
                finally:
                    is_in_hook.clear()

        def hooked(call):
            def wrapper(*args, **kwargs):
                call_hook()
                result = call(*args, **kwargs)
                if run.also_after:
                    call_hook()
                return result

            return wrapper

        with monkeypatch.context() as patch:
            for name in CALLS:
                patch.setattr(os, name, hooked(getattr(os, name)))
            for name in ("io.open", "builtins.open"):
                patch.setattr(name, hooked(real_open))
            patch.setattr(safetensors.numpy, "save_file", hooked(safetensors.numpy.save_file))
            return function()

    run.also_after = True
    return run


def raise_at(point, error):
    points = count()

    def hook():
        if next(points) == point:
            hook.has_fired = True
            raise error

    hook.has_fired = False
    return hook


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jaxnlp.errors.JaxnlpWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failure_at_any_call_leaves_one_whole_model_and_every_other_file(
    tmp_path, around_each_call, error
):
    # A call that fails has done nothing, but an interrupt may follow one that succeeded.
    around_each_call.also_after = isinstance(error, KeyboardInterrupt)
    outcomes = set()
    for point in count():
        folder, hook = old_model_among_my_files(tmp_path / str(point)), raise_at(point, error)
        before = contents(folder)
        try:
            around_each_call(lambda: save(folder, 2), hook)  # noqa: B023
            assert load(folder) == 2
        except FileError:
            assert contents(folder) == before
        except KeyboardInterrupt:
            pass
        outcomes.add(load(folder))
        save(folder, 3)
        assert_tidy(folder, 3)
        if not hook.has_fired:
            break
    assert outcomes == {1, 2}
    assert point > 30


@pytest.mark.slow
def test_the_folder_as_a_kill_at_any_call_would_leave_it_loads_and_is_tidied(
    tmp_path, around_each_call, monkeypatch
):
    folder, copies = old_model_among_my_files(tmp_path / "model"), []

    def keep_a_copy():
        state = contents(folder), sorted(folder.rglob("*"))
        if not copies or state != copies[-1][0]:
            copies.append((state, shutil.copytree(folder, tmp_path / str(len(copies)))))

    around_each_call(lambda: save(folder, 2), keep_a_copy)
    found = []
    for (files, _), copy in copies:
        if "model.safetensors" in files:  # what a program that knows only plain names sees
            number = int(Folder(copy).tensors("model.safetensors")["weights"][0])
            assert json.loads(files["config.json"]) == number
        with monkeypatch.context() as patch:  # as on a read-only volume
            patch.setattr(commit, "finish_interrupted_save", lambda folder: None)
            found.append(load(copy))
        saved_again = shutil.copytree(copy, f"{copy}-again")
        assert load(copy) == found[-1]
        if found[-1] == 2:  # loading gave the files their plain names
            assert contents(copy).keys() >= set(file_names(2))
        save(saved_again, 2)
        assert_tidy(tmp_path / saved_again, 2)
    assert found == sorted(found)
    assert found.count(1) > 3 < found.count(2)


def test_a_load_at_any_call_of_a_save_gets_one_model(tmp_path, around_each_call):
    folder, found = old_model_among_my_files(tmp_path), []
    around_each_call(lambda: save(folder, 2), lambda: found.append(load(folder)))
    assert found == sorted(found)
    assert set(found) == {1, 2}


def test_saves_at_any_call_of_a_load_never_mix_two_models(tmp_path, around_each_call):
    for point in count():
        save(tmp_path, 1)
        points = count()

        def save_twice():
            if next(points) == point:  # noqa: B023
                save(tmp_path, 2)
                save(tmp_path, 3)  # its files have the names and sizes of the first's

        found = around_each_call(lambda: load(tmp_path), save_twice)
        assert found in (1, 3)
        if next(points) <= point:
            break
    assert point > 5


@pytest.mark.slow
def test_rival_savers_that_are_killed_never_spoil_a_load(tmp_path, cases):
    folder = old_model_among_my_files(tmp_path / "model")
    for _ in cases(2):
        command = [sys.executable, toy_models.__file__, folder]
        savers, found = [subprocess.Popen(command) for _ in range(2)], set()
        try:
            deadline = time.monotonic() + 60
            while len(found) < 15 and time.monotonic() < deadline:
                found.add(load(folder))
        finally:
            for saver in savers:
                saver.kill()
        assert [saver.wait() for saver in savers] == [-signal.SIGKILL] * 2
        assert len(found) >= 15
        assert load(folder) > 1
    save(folder, 1)
    assert_tidy(folder, 1)


def test_a_first_save_that_fails_leaves_no_folder(tmp_path):
    with pytest.raises(TypeError):
        save_model(tmp_path / "new/model", "toy", {}, {"a.json": 1, "b.json": object()})
    assert not list(tmp_path.iterdir())


def test_saving_keeps_the_folder_itself_and_writes_nothing_beside_it(tmp_path, around_each_call):
    (folder := tmp_path / "volume").mkdir()
    (folder / "lost+found").mkdir()
    inode, seen = folder.stat().st_ino, set()
    for number in (1, 2):
        around_each_call(lambda: save(folder, number), lambda: seen.update(tmp_path.iterdir()))  # noqa: B023
    assert (load(folder), folder.stat().st_ino, seen) == (2, inode, {folder})


@pytest.mark.parametrize("mine", ["even.txt", "part", "part/even.json"])
def test_my_file_stays_where_the_new_model_wants_its_name(tmp_path, mine):
    save(tmp_path, 1)
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    for number in (2, 4):
        with pytest.warns(JaxnlpWarning, match="left alone"):
            save(tmp_path, number)
        assert load(tmp_path) == number
    save(tmp_path, 3)
    assert contents(tmp_path).keys() == {"model.json", *file_names(3), mine}
    assert (tmp_path / mine).read_text() == "mine"


def test_a_manifest_cannot_have_files_outside_its_folder_deleted_or_read(tmp_path):
    save(tmp_path / "model", 1)
    (tmp_path / "secret").write_text("mine")
    (tmp_path / "model/up").symlink_to(tmp_path)
    for name in ("../secret", "up/secret", str(tmp_path / "secret")):
        manifest = json.loads((tmp_path / "model/model.json").read_text())
        manifest["files"][name] = {"bytes": 4, "crc32": 0}
        (tmp_path / "model/model.json").write_text(json.dumps(manifest))
        with pytest.raises(ModelError, match="leads out of the folder"):
            load(tmp_path / "model")
        save(tmp_path / "model", 1)
        assert (tmp_path / "secret").read_text() == "mine"


def test_a_folder_that_cannot_be_written_is_found_without_saving(tmp_path):
    for place in ("/proc/model", tmp_path / ("x" * 300)):
        with pytest.raises(FileError, match="cannot write"):
            require_replaceable(place)


@pytest.mark.parametrize("store", ["models--me--toy/blobs", "blobs/4f"])
def test_a_model_loads_through_the_links_of_the_hubs_cache_and_no_others(tmp_path, store):
    snapshot = tmp_path / "models--me--toy/snapshots/abc"
    save(snapshot, 2)
    (tmp_path / store).mkdir(parents=True)
    for number, name in enumerate(contents(snapshot)):
        (snapshot / name).symlink_to((snapshot / name).rename(tmp_path / store / str(number)))
    assert load(snapshot) == 2
    blob = (snapshot / "config.json").resolve()
    blob.symlink_to(blob.rename(tmp_path / "elsewhere"))
    with pytest.raises(ModelError, match=r"config\.json is a link that leads out"):
        load(snapshot)


def test_a_checkpoint_is_read_alike_with_and_without_our_manifest(tmp_path):
    save(tmp_path, 2)
    for manifest, settings in ((None, "toy"), ('{"format": "layers-model"}', None)):
        if manifest:
            (tmp_path / "model.json").write_text(manifest)
        with open_checkpoint(tmp_path, ("other", "toy")) as folder:
            assert folder.settings.get("kind") == settings
            assert ("even.txt" in folder, "odd.txt" in folder) == (True, False)
            assert (folder.read("even.txt"), folder.under("part").json("even.json")) == (b"2", 2)
    (tmp_path / "model.json").write_text("{")
    with pytest.raises(ModelError, match="damaged"), open_checkpoint(tmp_path, "toy"):
        pass


def test_tensors_are_read_as_the_library_reads_them_and_a_cut_file_is_refused(tmp_path):
    arrays = {"a": np.eye(3, dtype="f2"), "b": np.arange(5), "none": np.zeros((0, 2), "f4")}
    whole, path = safetensors.numpy.save(arrays), tmp_path / "cut.safetensors"
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(FileError, match="whole safetensors"):
            Folder(tmp_path).tensors(path.name)
    path.write_bytes(whole)
    np.testing.assert_equal(Folder(tmp_path).tensors(path.name), safetensors.numpy.load(whole))


def test_the_same_model_is_saved_as_the_same_bytes(tmp_path):
    with warnings.catch_warnings(action="error"):
        for name in ("a", "b", "b"):
            save(tmp_path / name, 2)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    with load_model(tmp_path / "b", "toy") as stored:
        assert stored.settings["files"].keys() == set(file_names(2))
