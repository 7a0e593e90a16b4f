"""The measured figures as the docs' table and the README's chart."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import markdown_table
from matplotlib import rc_context
from matplotlib.figure import Figure

Figures = dict[str, Any]  # of one case, as `measuring.measure` gives them

HEADER = "Job", "Input", "Peer", "Warm", "Ratio", "Cold", "Ratio", "Command", "Peak MB", "Scores"
GENERATED = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def duration(seconds: float) -> str:
    unit, name = (1, "s") if seconds >= 0.9995 else (1e-3, "ms")
    return f"{seconds / unit:.3g} {name}"


def _ratio(ours: float, theirs: float) -> str:
    """Losses are in bold."""
    text = f"{float(f'{theirs / ours:.2g}'):g}×"
    return f"**{text}**" if theirs < 0.995 * ours else text


def _cells(case: Figures, peer: Figures | None) -> list[str]:
    ours, command = case["ours"], case["command"]
    sides = [ours, *filter(None, [peer])]
    cells = [case["job"], case["input"].replace("*", r"\*"), peer["name"] if peer else ""]
    for kind in ("warm", "cold"):
        cells.append(" / ".join(duration(each[kind]) for each in sides))
        cells.append(_ratio(ours[kind], peer[kind]) if peer else "")
    cells.append(f"{duration(command['cold'])}, {command['megabytes']:,.0f} MB" if command else "")
    cells.append(" / ".join(f"{each['megabytes']:,.0f}" for each in sides))
    scores = (" ".join(f"{x:.3f}" for x in each["scores"]) for each in sides if each["scores"])
    return [*cells, " / ".join(scores)]


def rows(cases: Sequence[Figures]) -> Iterator[list[str]]:
    return (_cells(case, peer) for case in cases for peer in case["peers"] or [None])


def write_table(page: Path, cases: Sequence[Figures], machines: Sequence[str]) -> None:
    text = f"{'; '.join(machines)}.\n\n{markdown_table(HEADER, rows(cases))}\n"
    page.write_text(GENERATED.sub(lambda _: text, page.read_text("utf-8")), "utf-8")


def write_chart(path: Path, cases: Sequence[Figures]) -> None:
    charted = [case for case in cases if case["is_charted"]]
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(charted)), layout="constrained")
    axes = figure.subplots()
    for kind, shift, colour, label in [
        ("warm", -0.2, "#0b6aa8", "warm"),
        ("cold", 0.2, "#e39b37", "cold: a new process"),
    ]:
        ratios = [case["peers"][0][kind] / case["ours"][kind] for case in charted]
        places = [place + shift for place in range(len(charted))]
        bars = axes.barh(places, [r - 1 for r in ratios], 0.4, 1, color=colour, label=label)
        axes.bar_label(bars, [_ratio(1, r).strip("*") for r in ratios], padding=2, fontsize=7)
    names = [f"{c['job']}, {c['input']} ({c['peers'][0]['name'].split(':')[0]})" for c in charted]
    axes.set_yticks(range(len(charted)), names, fontsize=9)
    axes.set(xscale="log", ylim=(len(charted) - 0.4, -0.6))
    axes.set_xlabel("times as fast as the peer; left of the line, jaxnlp is slower")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="black", linewidth=1)
    axes.margins(x=0.11)
    figure.legend(loc="outside upper right", ncols=2)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "jaxnlp"}):
        figure.savefig(path, metadata={"Date": None})
