import random
from io import StringIO

import pytest

from jaxnlp.errors import FileError
from jaxnlp.files import streams


@pytest.mark.parametrize("seed", range(20))
def test_lines_are_the_same_wherever_a_block_ends(seed, tmp_path, monkeypatch):
    rng, path = random.Random(seed), tmp_path / "lines.txt"
    text = "".join(rng.choices(["a", "bcd", "\r\n", "\r", "\n", "\u2028"], k=200))
    path.write_bytes(text.encode())
    monkeypatch.setattr(streams, "_BLOCK", rng.randint(1, 9))
    with streams.input_file(path, "utf-8") as source:
        assert list(source.lines()) == StringIO(text, newline="").readlines()


@pytest.mark.parametrize("lines_before", range(6))
def test_a_line_past_the_limit_is_refused_by_its_number(lines_before, tmp_path, monkeypatch):
    path = tmp_path / "lines.txt"
    path.write_text("ok\n" * lines_before + "x" * 19 + "\n" + "x" * 20 + "\nok\n")
    monkeypatch.setattr(streams, "_BLOCK", 8)
    monkeypatch.setattr(streams, "LONGEST_RECORD", 20)
    with (
        streams.input_file(path, "utf-8") as source,
        pytest.raises(FileError, match=f"line {lines_before + 2}: a record is longer"),
    ):
        list(source.lines())
