import errno
import io
import os
import sys
from pathlib import Path

import pytest

from jaxnlp.errors import FileError
from jaxnlp.files.writing import require_separate, write_text


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data.csv", "other.csv", "texts/a.txt", "shelf/deep/b.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    Path("soft.csv").symlink_to("data.csv")
    Path("hard.csv").hardlink_to("data.csv")
    Path("alias").symlink_to("texts")
    Path("texts/link.csv").symlink_to("../other.csv")
    Path("texts/shelf").symlink_to("../shelf")


@pytest.mark.parametrize(
    ("output", "source", "relation"),
    [
        ("data.csv", "data.csv", "is"),
        ("texts/../data.csv", "./data.csv", "is"),
        ("new/../data.csv", "data.csv", "is"),
        ("soft.csv", "data.csv", "is"),
        ("data.csv", "soft.csv", "is"),
        ("hard.csv", "data.csv", "is"),
        ("alias/new/out.csv", "texts", "lies inside"),
        ("alias", "texts/a.txt", "holds"),
        ("other.csv", "texts", "is"),
        ("shelf/deep/b.txt", "texts", "lies inside"),
    ],
)
def test_an_output_may_not_overlap_an_input_by_any_path(output, source, relation):
    with pytest.raises(FileError, match=f"the output {output} {relation} the input"):
        require_separate([output], [source])


def test_outputs_may_not_overlap_each_other_even_before_they_exist():
    with pytest.raises(FileError, match="lies inside another output, texts/model"):
        require_separate(["texts/model", "alias/model/history.jsonl"])


def test_redirected_standard_streams_count_as_their_files(monkeypatch):
    with Path("data.csv").open() as read, Path("other.csv").open("a") as appended:
        monkeypatch.setattr(sys, "stdin", read)
        monkeypatch.setattr(sys, "stdout", appended)
        require_separate(["-"], ["-"])
        with pytest.raises(FileError, match="standard input"):
            require_separate(["hard.csv"], ["-"])
        with pytest.raises(FileError, match="standard output is the input other"):
            require_separate(["-"], ["other.csv"])


def test_separate_files_devices_and_names_on_the_hub_pass():
    require_separate(
        ["out.csv", "texts2/a.txt", "org/model", os.devnull, None],
        ["data.csv", "texts", "org/model", os.devnull, None],
    )


def write(path, error=None):
    with write_text(path) as file:
        file.write("a,b\r\n")
        if error:
            raise error


def test_an_interrupted_write_leaves_the_old_file_and_no_other():
    before = set(Path().iterdir())
    with pytest.raises(KeyboardInterrupt):
        write("data.csv", KeyboardInterrupt())
    assert (Path("data.csv").read_text(), set(Path().iterdir())) == ("mine", before)


def test_a_file_that_is_a_mount_point_is_written_in_place(monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(os, "replace", busy)
    write("other.csv")
    assert Path("other.csv").read_bytes() == b"a,b\r\n"


def test_standard_output_keeps_one_line_ending_where_the_system_translates_them(monkeypatch):
    windows = io.TextIOWrapper(io.BytesIO(), newline="\r\n", write_through=True)
    monkeypatch.setattr(sys, "stdout", windows)
    write("-")
    assert windows.buffer.getvalue() == b"a,b\r\n"
