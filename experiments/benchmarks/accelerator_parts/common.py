"""The jobs' sizes, a clock for training steps, and comparing a result with the CPU's."""

import dataclasses
import time
from collections.abc import Callable

import jax
import numpy as np

from jaxnlp.models.encoder import Config
from jaxnlp.training import Callback


@dataclasses.dataclass(frozen=True)
class Sizes:
    documents: int
    corpus_words: int
    word_batch: int
    encoder: Config
    sentence_encoder: Config
    rows: int
    length: int


ROBERTA = Config(50_265, positions=514, token_types=1, epsilon=1e-5)
MINILM = Config(30_522, width=384, layers=6, feed_forward=1536)
TINY = Config(500, width=32, layers=2, heads=4, feed_forward=64)
FULL = Sizes(200_000, 50_000_000, 32_768, ROBERTA, MINILM, 64, 384)
SMALL = Sizes(2_000, 300_000, 2_048, TINY, TINY, 4, 32)


class StepClock(Callback):
    """The time of a step, leaving out the first quarter of the run, which compiles."""

    every = None

    def on_start(self, step, total_steps):
        self.marks, self.total = [], total_steps

    def on_steps(self, step, losses):
        if step >= self.total / 4:
            self.marks.append((step, time.perf_counter()))

    @property
    def seconds(self) -> float:
        (first, start), (last, end) = self.marks[0], self.marks[-1]
        return (end - start) / max(last - first, 1)


def on_cpu(function: Callable[[], object]) -> object:
    with jax.default_device(jax.devices("cpu")[0]):
        return function()


def gap(function: Callable[[], object], reference: Callable[[], object]) -> float:
    """Returns the largest difference of two results, relative to the largest value."""
    with jax.default_matmul_precision("highest"):
        found, expected = np.asarray(function(), "f4"), np.asarray(reference(), "f4")
    return float(abs(found - expected).max() / abs(expected).max())


def gap_to_cpu(function: Callable[[], object]) -> float:
    return gap(function, lambda: on_cpu(function))
