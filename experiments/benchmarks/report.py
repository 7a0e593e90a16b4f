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
    is_charted = case["is_charted"] and peer and peer is case["peers"][0]
    job = f"**{case['job']}**" if is_charted else case["job"]
    cells = [job, case["input"].replace("*", r"\*"), peer["name"] if peer else ""]
    for kind in ("warm", "cold"):
        cells.append(" / ".join(duration(each[kind]) for each in sides))
        cells.append(_ratio(ours[kind], peer[kind]) if peer else "")
    cells.append(f"{duration(command['cold'])}, {command['megabytes']:,.0f} MB" if command else "")
    cells.append(" / ".join(f"{each['megabytes']:,.0f}" for each in sides))
    scores = (" ".join(f"{x:.3f}" for x in each["scores"]) for each in sides if each["scores"])
    return [*cells, " / ".join(scores)]


def rows(cases: Sequence[Figures]) -> Iterator[list[str]]:
    return (_cells(case, peer) for case in cases for peer in case["peers"] or [None])


def write_part(page: Path, name: str, cases: Sequence[Figures], machine: str) -> None:
    """Replaces the page's section for one part of the benchmarks, or adds it at the end."""
    section = f"## {name}\n\n{machine}.\n\n{markdown_table(HEADER, rows(cases))}\n"
    introduction, *sections = re.split(r"\n(?=## )", page.read_text("utf-8"))
    by_heading = {text.partition("\n")[0]: text for text in [*sections, section]}
    page.write_text("\n".join([introduction, *by_heading.values()]), "utf-8")


def write_chart(path: Path, page: Path) -> None:
    """Draws the page's rows whose job is in bold."""
    lines = [line for line in page.read_text("utf-8").splitlines() if line.startswith("| **")]
    charted = [[cell.strip() for cell in line.replace("**", "").split("|")[1:]] for line in lines]
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(charted)), layout="constrained")
    axes = figure.subplots()
    for kind, shift, colour, label in [
        ("Warm", -0.2, "#0b6aa8", "warm"),
        ("Cold", 0.2, "#e39b37", "cold: a new process"),
    ]:
        ratios = [float(row[HEADER.index(kind) + 1].removesuffix("×")) for row in charted]
        places = [place + shift for place in range(len(charted))]
        bars = axes.barh(places, [r - 1 for r in ratios], 0.4, 1, color=colour, label=label)
        axes.bar_label(bars, [f"{ratio:g}×" for ratio in ratios], padding=2, fontsize=7)
    names = [f"{job}, {data} ({peer.split(':')[0]})" for job, data, peer, *_ in charted]
    names = [name.replace("\\*", "*") for name in names]
    axes.set_yticks(range(len(charted)), names, fontsize=9)
    axes.set(xscale="log", ylim=(len(charted) - 0.4, -0.6))
    axes.set_xlabel("times as fast as the peer; left of the line, jaxnlp is slower")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="black", linewidth=1)
    axes.margins(x=0.11)
    figure.legend(loc="outside upper right", ncols=2)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "jaxnlp"}):
        figure.savefig(path, metadata={"Date": None})
