import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from jaxnlp import classify
from jaxnlp.classify.evaluation.explanations import WordContribution
from jaxnlp.plots.pages import highlights
from tests.samples import joined_examples, topic_texts

MARKUP = '"><script>document.title="run"</script><img src=x onerror=alert(1)>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def hostile():
    texts, labels = topic_texts(noise=0.2)
    texts = [f"{text} {MARKUP}\x1b\ud800" for text in texts]
    labels = [label.replace("class 0", MARKUP) for label in labels]
    return classify.train(texts[:200], labels[:200], validation=0.2), texts[200:], labels[200:]


@pytest.mark.slow
def test_markup_stays_text_in_the_page_and_in_a_notebook(hostile):
    model, texts, labels = hostile
    report = model.report(texts, labels)
    shown = report, report.scores, model.explain(texts[0], label=MARKUP)
    for html in (report.html, *(each._repr_html_() for each in shown)):
        page = Page(html.encode().decode())
        assert not {"script", "img", "link"} & set(page.tags)
        assert not {"src", "href", "onerror"} & page.attributes
        assert MARKUP in page.text


@pytest.mark.heavy
def test_a_browser_draws_every_part_and_runs_nothing(hostile, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    model, texts, labels = hostile
    report = model.report(texts, labels)
    report.save(tmp_path / "report.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags.split(),
        f"--user-data-dir={tmp_path}/profile",
        (tmp_path / "report.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    page = Page(dom)
    assert "<title>Classifier report</title>" in dom
    assert (page.tags.count("svg"), page.tags.count("rect")) == (
        4,
        (report.scores.confusion > 0).sum(),
    )
    assert "mark" in page.tags
    assert f"{report.scores.accuracy:.1%}" in page.text


@pytest.mark.slow
def test_reports_of_several_labels_and_of_no_mistakes():
    texts, labels = joined_examples(*topic_texts(), count=200)
    model = classify.train(texts, labels)
    assert "There are none" in model.report(texts[:3], labels[:3]).html
    page = Page(model.report(["aaa0x1 aaa0x2", "w1"], [["class 1"], ["new"]]).html).text
    assert "micro F1" in page
    assert "index 0" in page
    assert "missed: class 1" in page


def test_highlights_cover_whole_words_and_lose_no_text():
    values = {"␂ not": 2, "good": -1, "喜欢": 1}
    found = [WordContribution(word, value, {}) for word, value in values.items()]
    runs = highlights("Not  goodness, not GOOD 我喜欢", found)
    assert "".join(run for run, _ in runs) == "Not  goodness, not GOOD 我喜欢"
    assert {run: round(w, 2) for run, w in runs if w} == {"Not": 1, "GOOD": -0.5, "我喜欢": 0.5}
