"""A dozen rows of the full table, at the top of docs/benchmarks.md and as the README's chart."""

import re
from pathlib import Path

from harness import markdown_table
from matplotlib import rc_context
from matplotlib.figure import Figure
from report import HEADER

# Each is a job, an input and how the peer's name begins.
CHOSEN = [
    ("Fit", "TREC", "scikit-learn"),
    ("Fit", "20 Newsgroups", "scikit-learn"),
    ("Predict", "SQuAD topics", ""),
    ("Audit labels", "Banking77, 10% flipped", "cleanlab"),
    ("Fit, frozen encoder", "Banking77", "sentence-transformers"),
    ("Fit, tuned encoder", "TREC, 8 a label", "SetFit"),
    ("Sentence vectors", "1,000 short texts", "sentence-transformers"),
    ("Sentence vectors", "1,000 short texts", "ONNX Runtime"),
    ("Skip-gram", "Wikipedia, 8M words", "gensim, tuned"),
    ("Skip-gram, subwords", "Spanish novels, 2.4M words", "fastText"),
    ("Answer", "500 questions", "transformers pipeline"),
    ("Index and rank", "Cranfield, 225 queries", "bm25s"),
]


def chosen_rows(figures: str) -> list[list[str]]:
    """Returns the cells of each headline, which is the first row of the full table to match it."""
    lines = [line for line in figures.splitlines() if line.startswith("| ")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]

    def first(job: str, data: str, peer: str) -> list[str]:
        for row in rows:
            if (row[0], row[1].removesuffix(r"\*")) == (job, data) and row[2].startswith(peer):
                return row
        raise LookupError(f"the full table has no row for {job}, {data}")

    return [first(*headline) for headline in CHOSEN]


def with_table(page: str, rows: list[list[str]]) -> str:
    """Returns the page with its first table replaced by these rows, without the memory figures."""
    kept = [place for place, name in enumerate(HEADER) if name not in ("Command", "Peak MB")]
    header, *body = ([row[place] for place in kept] for row in [HEADER, *rows])
    table = markdown_table(header, body)
    return re.sub(r"(?m)(^\|.*\n)+", lambda _: f"{table}\n", page, count=1)


def write_chart(path: Path, rows: list[list[str]]) -> None:
    rows = [[cell.replace("*", "").replace("\\", "") for cell in row] for row in rows]
    figure = Figure(figsize=(9, 1 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for kind, shift, colour, label in [
        ("Warm", -0.2, "#0b6aa8", "warm"),
        ("Cold", 0.2, "#e39b37", "cold: a new process"),
    ]:
        ratios = [float(row[HEADER.index(kind) + 1].removesuffix("×")) for row in rows]
        places = [place + shift for place in range(len(rows))]
        bars = axes.barh(places, [r - 1 for r in ratios], 0.4, 1, color=colour, label=label)
        axes.bar_label(bars, [f"{ratio:g}×" for ratio in ratios], padding=2, fontsize=7)
    names = [f"{job}: {data} ({peer.split(':')[0]})" for job, data, peer, *_ in rows]
    axes.set_yticks(range(len(rows)), names, fontsize=9)
    axes.set(xscale="log", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel("times as fast as the peer; left of the line is slower")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="black", linewidth=1)
    axes.margins(x=0.11)
    figure.legend(loc="outside upper right", ncols=2)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "jaxnlp"}):
        figure.savefig(path, metadata={"Date": None})


def write_headlines(docs: Path) -> None:
    """Brings the headline table and the chart up to date with figures.md."""
    rows, page = chosen_rows((docs / "figures.md").read_text("utf-8")), docs / "benchmarks.md"
    page.write_text(with_table(page.read_text("utf-8"), rows), "utf-8")
    write_chart(docs / "benchmarks.svg", rows)
