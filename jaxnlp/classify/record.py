"""What a classifier remembers of its training."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from jaxnlp.classify.labels import LabelSet

if TYPE_CHECKING:
    from jaxnlp.training import Result

_CURVE_POINTS = 100


@dataclass(frozen=True)
class Calibration:
    """What texts that had not been trained on showed.

    Attributes:
        scale: What the logits are best multiplied by.
        threshold: With several labels to a text, the probability that gives the best micro F1.
        score: The accuracy, or with several labels that F1.
        examples: How many texts were scored. A group of copies counts once.
        noise: The share of labels that seem to have been given at random.
    """

    scale: float
    threshold: float | None
    score: float
    examples: int
    noise: float = 0.0

    def applied_to(self, labels: LabelSet) -> LabelSet:
        """Returns the labels with this scale, threshold and noise."""
        return dataclasses.replace(
            labels, scale=self.scale, threshold=self.threshold, noise=self.noise
        )


@dataclass(frozen=True)
class TrainingRecord:
    """What was measured in training.

    Attributes:
        examples: How many texts were trained on.
        history: As from `fit`.
        curve: Up to 100 pairs of a step and the mean loss since the pair before.
        held_out: The score on texts that had not been trained on, and the calibration.
    """

    examples: int
    history: list[dict[str, float]]
    curve: list[list[float]]
    held_out: Calibration | None

    @classmethod
    def of(cls, result: "Result", examples: int, held_out: Calibration | None) -> "TrainingRecord":
        """Returns the record of a finished run."""
        first = int(result.state.step) - len(result.losses)
        ends = np.unique(np.linspace(0, len(result.losses), _CURVE_POINTS + 1).astype(int))
        means = np.diff(np.append(0, np.cumsum(result.losses))[ends]) / np.diff(ends)
        curve = [
            [first + int(end), round(float(m), 5)] for end, m in zip(ends[1:], means, strict=True)
        ]
        return cls(examples, result.history, curve, held_out)
