"""What the benchmarks share: data, a clock and tables."""

import json
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sides import CORES
from xopen import xopen

sys.path.append(str(Path(__file__).parents[1]))

from data_sets import data_path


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


def squad_articles(name: str) -> list[dict[str, Any]]:
    with xopen(data_path(f"qa/{name}"), encoding="utf-8") as file:
        return json.load(file)["data"]


def describe_machine(*packages: str) -> str:
    cpu = Path("/proc/cpuinfo")
    lines = cpu.read_text().splitlines() if cpu.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", *packages))
    processor = names[0] if names else platform.processor()
    if lines:  # it decides the speed of bfloat16, and the encoders' default
        processor += " with" if any("avx512_bf16" in line for line in lines) else " without"
        processor += " avx512_bf16"
    return f"{processor}, {CORES} cores; Python {platform.python_version()}, {versions}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
