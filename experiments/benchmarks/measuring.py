"""A case is one job on one input. Each of its sides is measured in processes of its own."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

WARM_SECONDS = 0.7
PEAK_UNITS_IN_MB = 1 << 20 if sys.platform == "darwin" else 1 << 10

# A child's peak memory starts from its parent's, so a small process stands between.
_BETWEEN = """
import resource, subprocess, sys, time
start = time.time()
status = subprocess.call(sys.argv[1:])
print("\\n", start, time.time(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, end="")
sys.exit(status)
"""


class Side(NamedTuple):
    name: str
    function: str  # in `sides`
    arguments: str  # JSON
    python: str


def side(name: str, function: str, *arguments: Any, python: str = sys.executable) -> Side:
    return Side(name, function, json.dumps(arguments, default=str), python)


@dataclass(frozen=True)
class Case:
    """
    Attributes:
        job: What is done.
        input: What to.
        ours: jaxnlp, through Python.
        peers: The table shows the fastest, and the one that scores best.
        command: The same job as arguments of `jaxnlp`.
        score: A side's output to its scores, the most telling first; None if it gives none.
        cold_runs: The cold times are medians of so many processes.
    """

    job: str
    input: str
    ours: Side
    peers: Sequence[Side]
    command: Sequence[object] = ()
    score: Callable[[Any], list[float] | None] = lambda output: None
    cold_runs: int = 1


class Process(NamedTuple):
    output: str
    start: float
    end: float
    peak: float


def run_process(*command: object) -> Process:
    arguments = [sys.executable, "-c", _BETWEEN, *map(str, command)]
    done = subprocess.run(
        arguments, capture_output=True, encoding="utf-8", cwd=Path(__file__).parent
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rpartition("\n")
    return Process(output, *map(float, figures.split()))


def run_side(side: Side, warm_seconds: float = 0) -> dict[str, Any]:
    process = run_process(side.python, "-m", "sides", side.function, warm_seconds, side.arguments)
    figures = json.loads(process.output.splitlines()[-1])
    cold, megabytes = figures["finished"] - process.start, figures["peak"] / PEAK_UNITS_IN_MB
    return figures | {"cold": cold, "megabytes": megabytes}


@cache
def _figures_of(side: Side) -> dict[str, Any]:
    """A side that several cases share is run once."""
    return run_side(side, WARM_SECONDS)


def _run_command(arguments: Sequence[object]) -> dict[str, float]:
    process = run_process(sys.executable, "-m", "jaxnlp", *arguments)
    return {"cold": process.end - process.start, "megabytes": process.peak / PEAK_UNITS_IN_MB}


_first_run_of_command = cache(_run_command)  # several cases may share a command too


def measure(case: Case) -> dict[str, Any]:
    """The case's figures, as JSON."""
    figures = {}
    for each in (case.ours, *case.peers):
        found = _figures_of(each)
        figures[each] = {name: found[name] for name in ("warm", "cold", "megabytes")}
        figures[each] |= {"name": each.name, "scores": case.score(found["output"])}
    fastest = min(case.peers, key=lambda peer: figures[peer]["warm"], default=None)
    scored = [peer for peer in case.peers if figures[peer]["scores"]]
    best = max(scored, key=lambda peer: figures[peer]["scores"][0], default=None)
    # Of one peer's settings, which share a name, only the fastest is shown.
    shown = [fastest] if fastest else []
    if best and best.name != shown[0].name:
        shown.append(best)

    commands = [_first_run_of_command(tuple(case.command))] if case.command else []
    colds = {each: [figures[each]["cold"]] for each in (case.ours, *shown[:1])}
    for _ in range(case.cold_runs - 1):  # in turns, so that a busy moment touches every side
        for each, times in colds.items():
            times.append(run_side(each)["cold"])
        commands += [_run_command(case.command)] if case.command else []
    for each, times in colds.items():
        figures[each]["cold"] = statistics.median(times)
    commands.sort(key=lambda command: command["cold"])
    return {
        "job": case.job,
        "input": case.input,
        "ours": figures[case.ours],
        "command": commands[len(commands) // 2] if commands else None,
        "peers": [figures[peer] for peer in shown],
    }
