"""The measured figures as the docs' full table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import markdown_table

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


def write_part(page: Path, name: str, cases: Sequence[Figures], machine: str) -> None:
    """Replaces the page's section for one part of the benchmarks, or adds it at the end."""
    section = f"## {name}\n\n{machine}.\n\n{markdown_table(HEADER, rows(cases))}\n"
    introduction, *sections = re.split(r"\n(?=## )", page.read_text("utf-8"))
    by_heading = {text.partition("\n")[0]: text for text in [*sections, section]}
    page.write_text("\n".join([introduction, *by_heading.values()]), "utf-8")
