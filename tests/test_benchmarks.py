"""That the benchmark measures and reports rightly; no test here judges a speed."""

import importlib
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "experiments" / "benchmarks"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(path.stem for path in BENCHMARKS.glob("*.py")))
def test_a_script_finds_what_it_imports(module, script):
    assert module(script).__doc__


def test_a_loss_is_reported_in_the_table_and_the_chart(module, tmp_path):
    ours = {"name": "jaxnlp", "warm": 0.002, "cold": 2.0, "megabytes": 300, "scores": [0.9]}
    peer = {"name": "other: a", "warm": 0.05, "cold": 1.0, "megabytes": 1200, "scores": [0.8]}
    case = {"job": "Fit", "input": "tiny", "ours": ours, "peers": [peer]}
    case["command"] = {"cold": 2.5, "megabytes": 310}
    page, chart, report = tmp_path / "page.md", tmp_path / "chart.svg", module("report")
    page.write_text("# Title\n\n## this\n\nold\n\n## other\n\nkept\n")
    report.write_part(page, "this", [case], "A machine")
    *start, _, _, row, heading, kept = filter(None, page.read_text("utf-8").splitlines())
    assert (*start, heading, kept) == ("# Title", "## this", "A machine.", "## other", "kept")
    assert row == (
        "| Fit | tiny | other: a | 2 ms / 50 ms | 25× | 2 s / 1 s | **0.5×** | 2.5 s, 310 MB "
        "| 300 / 1,200 | 0.900 / 0.800 |"
    )
    module("headlines").write_chart(chart, list(report.rows([case])))
    assert all(text in chart.read_text("utf-8") for text in ("Fit: tiny (other)", "25×", "0.5×"))


def test_the_headlines_are_rows_of_the_full_table(module):
    headlines, docs = module("headlines"), BENCHMARKS.parents[1] / "docs"
    figures, page = ((docs / name).read_text("utf-8") for name in ("figures.md", "benchmarks.md"))
    rows = headlines.chosen_rows(figures)
    assert headlines.with_table(page, rows) == page != headlines.with_table(page, rows[1:])


@pytest.mark.heavy
@pytest.mark.usefixtures("data_folder")
def test_a_case_runs_jaxnlp_its_command_and_its_peers(module, tmp_path):
    cases = module("cases.classification").cases(tmp_path)
    figures = module("measuring").measure(next(case for case in cases if case.job == "Fit"))
    for side in (figures["ours"], *figures["peers"]):
        assert 0.6 < side["scores"][0] < 0.85  # 200 questions teach only so much
        assert side["megabytes"] > 20
    assert figures["peers"]
    assert (tmp_path / "TREC, 200 texts train.command/model.json").exists()
