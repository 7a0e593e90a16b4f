"""What the benchmarks share: data, clocks, memory and tables."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

sys.path.append(str(Path(__file__).parents[1]))

from data_sets import data_path

__all__ = ["data_path"]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
JAXNLP = [sys.executable, "-m", "jaxnlp"]

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("\\n", seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10), end="")
"""


def timed(
    function: Callable[[], Any], repeats: int = 1, warm_up: bool = False
) -> tuple[Any, float]:
    """The last result, and the median seconds."""
    if warm_up:
        function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times)


class Process(NamedTuple):
    output: str
    seconds: float
    megabytes: float  # peak resident memory


def run_process(command: Sequence[object], **environment: str) -> Process:
    arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rpartition("\n")
    return Process(output, *map(float, figures.split()))


def describe_machine(*packages: str) -> str:
    cpu = Path("/proc/cpuinfo")
    lines = cpu.read_text().splitlines() if cpu.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", *packages))
    processor = names[0] if names else platform.processor()
    return f"{processor}, {CORES} cores; Python {platform.python_version()}, {versions}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
