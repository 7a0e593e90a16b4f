"""Runs each page's `python` and `sh` examples in order, beside the files that they name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from docs import write_reference
from jaxnlp import cli, qa
from jaxnlp.cli.demo import SAMPLE
from jaxnlp.files import read_labelled
from tests.qa import tiny

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NEEDS_HUB = re.compile(r"qa\.(load|ask)\(|qa ask|encoders\.load\(|encoder=\"|--encoder")


def with_examples():
    for page in PAGES:
        text = page.read_text("utf-8")
        if EXAMPLE.search(text):
            needs_hub = any(NEEDS_HUB.search(code) for _, code in EXAMPLE.findall(text))
            mark = pytest.mark.heavy if needs_hub else pytest.mark.slow
            yield pytest.param(text, needs_hub, id=page.name, marks=mark)


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("messages.csv", "test.csv", "new.csv"):
        shutil.copy(SAMPLE, name)
    Path("corpus.txt").write_text("\n".join(read_labelled(SAMPLE).texts * 5))
    Path("pairs.tsv").write_text("parcel\tpackage\t9\nparcel\tcard\t2\ncard\tpayment\t7\n")
    Path("notes").mkdir()
    Path("notes/shop.txt").write_text("The shop opens at nine.")
    tiny.write_questions(Path("questions.jsonl"), tiny.made_up_questions(2))


@pytest.mark.parametrize(("text", "needs_hub"), list(with_examples()))
@pytest.mark.usefixtures("example_files")
def test_the_examples_run(text, needs_hub, pretrained):
    if needs_hub:
        pretrained(qa.DEFAULT_MODEL)
    names = {}
    for language, code in EXAMPLE.findall(text):
        if language == "python":
            exec(code, names)
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                assert (program, cli.run(arguments)) == ("jaxnlp", 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_reference_matches_the_code():
    assert write_reference.PAGE.read_text("utf-8") == write_reference.reference()
