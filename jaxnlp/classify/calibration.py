"""Making probabilities mean what they say, by scaling the logits to suit unseen texts.

Guo, Pleiss, Sun and Weinberger (2017) call this temperature scaling.
"""

from dataclasses import dataclass

import numpy as np

from jaxnlp.classify.labels import LabelSet

_PRIOR_STRENGTH = 3.0  # pulls the scale towards 1 when there are few mistakes to go by
_FEWEST_TEXTS = 100
_THRESHOLDS = np.arange(0.5, 0.09, -0.05).round(2)


def held_out_count(texts: int) -> int:
    """A fifth of a small set, a twentieth of a large one, and no more than the scale needs."""
    return 0 if texts < _FEWEST_TEXTS else min(max(min(texts // 5, 500), texts // 20), 2000)


@dataclass(frozen=True)
class Calibration:
    """What held-out texts showed. `score` is accuracy, or micro F1 with several labels."""

    scale: float
    threshold: float | None
    score: float
    examples: int


def calibrate(
    logits: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: LabelSet
) -> Calibration:
    """Finds the scale of least cross-entropy by Newton's method; the problem is convex."""
    logits, weights = logits.astype(np.float64), weights / weights.mean()
    truth = targets if labels.is_multiple else targets[:, None] == np.arange(len(labels))
    scale = 1.0
    for _ in range(30):
        p = labels.probabilities(scale * logits)
        mean = p * logits if labels.is_multiple else (p * logits).sum(1, keepdims=True)
        slope = weights @ ((p - truth) * logits).sum(1) + _PRIOR_STRENGTH * (1 - 1 / scale)
        spread = (p * logits**2).sum(1) - (mean**2).sum(1)
        change = slope / (weights @ spread + _PRIOR_STRENGTH / scale**2)
        scale = float(np.clip(scale - change, scale / 2, scale * 2))
        if abs(change) < 1e-2 * scale:
            break
    if not labels.is_multiple:
        return Calibration(scale, None, float(np.mean(logits.argmax(1) == targets)), len(targets))
    p = labels.probabilities(scale * logits)
    f1 = [2 * (truth & (p >= t)).sum() / max(1, truth.sum() + (p >= t).sum()) for t in _THRESHOLDS]
    return Calibration(scale, float(_THRESHOLDS[np.argmax(f1)]), float(max(f1)), len(targets))
