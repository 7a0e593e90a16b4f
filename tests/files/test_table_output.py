import datetime
import tracemalloc

import openpyxl
import pytest

from jaxnlp.errors import FileError
from jaxnlp.files import read_labelled
from jaxnlp.files.tables import output
from jaxnlp.files.tables.output import write_table

AWKWARD = ["=1+1", "@SUM(A1)", "007", " a\r\nb\t", "\x1b[31m\0", "_x0041_", "🎉\ud800"]


def write_workbook(path, rows):
    with write_table(path, "xlsx", ["text", "label"]) as write:
        for text, label in rows:
            write({"text": text, "label": label})


def test_a_workbook_holds_texts_as_texts(tmp_path):
    write_workbook(tmp_path / "a.xlsx", [(text, "x") for text in AWKWARD])
    assert read_labelled(tmp_path / "a.xlsx").texts == AWKWARD
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_a_workbook_keeps_the_types_that_it_can_hold_exactly(tmp_path):
    day = datetime.datetime(2024, 5, 1)
    rows = [(0.5, day), (10**17 + 1, float("nan")), (["a"], day.replace(tzinfo=datetime.UTC))]
    write_workbook(tmp_path / "a.xlsx", rows)
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values)[1:] == [
        (0.5, day),
        ("100000000000000001", None),
        ('["a"]', "2024-05-01T00:00:00+00:00"),
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [[("x" * 32_768, "a")], [("x", "a")] * 5], ids=["cell", "rows"])
def test_what_a_workbook_cannot_hold_is_refused_and_not_cut(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "MOST_SHEET_ROWS", 5)
    with pytest.raises(FileError, match=r"write a \.csv"):
        write_workbook(tmp_path / "a.xlsx", rows)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_workbook_is_written_in_memory_that_does_not_grow_with_it(tmp_path):
    write_workbook(tmp_path / "a.xlsx", [])
    tracemalloc.start()
    write_workbook(tmp_path / "a.xlsx", ((f"{i} {'word ' * 2000}", "a") for i in range(1000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000  # of the ten million characters written
