"""Precision against coverage: what is left, and how much of it is right, above a threshold."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from jaxnlp.errors import JaxnlpError, require_number

CONFIDENCE = 0.95
LOWEST_PROBABILITY = 0.01  # of a multi-label prediction; keeping the rest would only cost memory


@dataclass(frozen=True)
class OperatingPoint:
    """What happens if only labels whose probability reaches a threshold are given.

    Attributes:
        threshold: That probability.
        coverage: The share of the rows that get a label.
        precision: The share of the labels given that are right; None if none is given.
        recall: The share of the true labels that are given.
        rows: How many rows get a label.
        out_of_scope: How many of those have only labels that the model never saw.
    """

    threshold: float
    coverage: float
    precision: float | None
    recall: float
    rows: int
    out_of_scope: int


@dataclass(frozen=True, eq=False)
class CoverageCurve:
    """The labels that a model would give to some rows, the most probable first.

    Attributes:
        probabilities: Descending, [labels given].
        is_right: Whether each label is true, [labels given].
        rows: The row that each is given to, [labels given].
        is_out_of_scope: Whether a row has only labels that the model never saw, [rows].
        first_copies: For each row, the first that has the same text, [rows].
        true_labels: How many labels the rows have in all.
        lowest_threshold: The threshold that gives all of these labels.
    """

    probabilities: np.ndarray
    is_right: np.ndarray
    rows: np.ndarray
    is_out_of_scope: np.ndarray
    first_copies: np.ndarray
    true_labels: int
    lowest_threshold: float

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        decisions: np.ndarray,
        targets: np.ndarray,
        first_copies: np.ndarray,
    ) -> "CoverageCurve":
        """Returns the curve of some predictions.

        Args:
            probabilities: [rows, labels].
            decisions: As `LabelSet.decide` gives them.
            targets: The true labels, as `LabelSet.encode` gives them.
            first_copies: For each row, the first that has the same text.
        """
        known = probabilities.shape[1]
        if targets.ndim == 2:
            rows, labels = np.nonzero(probabilities >= LOWEST_PROBABILITY)
            is_right, true_labels = targets[rows, labels], int(targets.sum())
            is_out_of_scope = np.asarray(targets[:, known:].any(1) & ~targets[:, :known].any(1))
            lowest = LOWEST_PROBABILITY
        else:
            rows, labels = np.arange(len(targets)), decisions
            is_right, true_labels = labels == targets, len(targets)
            is_out_of_scope = targets >= known
            lowest = 0.0
        given = probabilities[rows, labels]
        order = np.argsort(-given, kind="stable")
        ranked = given[order], is_right[order], rows[order]
        return cls(*ranked, is_out_of_scope, first_copies, true_labels, lowest)

    def at(self, threshold: float) -> OperatingPoint:
        """Returns the coverage and precision at a threshold."""
        require_number("threshold", threshold)
        if not self.lowest_threshold <= threshold <= 1:
            raise JaxnlpError(
                f"threshold must be from {self.lowest_threshold:g} to 1; got {threshold}"
            )
        given = int(np.sum(self.probabilities >= threshold))
        right, covered = int(self.is_right[:given].sum()), np.unique(self.rows[:given])
        return OperatingPoint(
            threshold=float(threshold),
            coverage=len(covered) / len(self.first_copies),
            precision=right / given if given else None,
            recall=right / max(self.true_labels, 1),
            rows=len(covered),
            out_of_scope=int(self.is_out_of_scope[covered].sum()),
        )

    def points(self, most: int = 10) -> list[OperatingPoint]:
        """Returns up to `most` points, evenly spaced up to as many labels as the rows have."""
        if not len(self.probabilities):
            return []
        end = min(len(self.probabilities), self.true_labels)
        wanted = np.linspace(0, end, most + 1)[1:]
        counts = np.unique(self._cuts[self._cuts.searchsorted(wanted)])
        return [self.at(self._threshold_giving(each)) for each in counts.tolist()]

    def threshold_for(self, precision: float, confidence: float = CONFIDENCE) -> float | None:
        """Returns the lowest threshold that is shown to reach a precision, or None.

        Each threshold gets an exact binomial test. Trying many and keeping the best would find one
        that passes by luck, so they are tested from the highest down, until one fails. The highest
        have too few rows to pass, so testing starts afresh wherever the rows have doubled. The
        starts share the allowed risk equally, and a run that never fails hands its share on. This
        is Wiens's fallback procedure, which keeps the chance of any false pass within that risk.
        """
        from scipy.special import betainc  # slow to import

        require_precision(precision)
        require_number("confidence", confidence, positive=True)
        if confidence >= 1:
            raise JaxnlpError(f"confidence must be below 1, such as 0.95; got {confidence}")
        if precision == 1:  # no sample can show that
            return None
        # Copies of a text, like the labels of one text, are right or wrong together: one trial.
        cuts = self._cuts
        trials = _count_distinct(self.first_copies[self.rows])[cuts - 1]
        right = trials * np.cumsum(self.is_right)[cuts - 1] / cuts
        p_values = np.where(right > 0, betainc(right, trials - right + 1, precision), 1)

        sizes, size = [], trials.max(initial=0)
        while size >= fewest_texts(precision, confidence):
            sizes.append(size)
            size //= 2
        bounds = [*trials.searchsorted(sizes[::-1]), len(cuts)]
        best, risk = None, 0.0
        for start, stop in pairwise(bounds):
            risk += (1 - confidence) / len(sizes)
            passed = int(np.logical_and.accumulate(p_values[start:stop] <= risk).sum())
            if passed:
                best = int(cuts[start + passed - 1])
            if start + passed < stop:
                risk = 0.0
        return None if best is None else self._threshold_giving(best)

    @cached_property
    def _cuts(self) -> np.ndarray:
        """The numbers of labels that some threshold gives. Equal probabilities stay together."""
        return np.flatnonzero(np.diff(self.probabilities, append=-1)) + 1

    def _threshold_giving(self, labels: int) -> float:
        """Returns the shortest decimal that gives so many labels, so that it can be typed."""
        if labels == len(self.probabilities):
            return self.lowest_threshold
        last_given, first_left = self.probabilities[labels - 1 : labels + 1].tolist()
        middle = (last_given + first_left) / 2
        decimals = (round(middle, digits) for digits in range(1, 17))
        return next((each for each in decimals if first_left < each <= last_given), last_given)


def fewest_texts(precision: float, confidence: float = CONFIDENCE) -> int:
    """Returns how many texts, all labelled right, it takes to show a precision.

    >>> fewest_texts(0.95), fewest_texts(0.99)
    (59, 299)
    """
    return math.ceil(math.log(1 - confidence) / math.log(precision))


def require_precision(precision: float) -> None:
    """Raises a `JaxnlpError` unless the precision is above 0 and at most 1."""
    require_number("precision", precision, positive=True)
    if precision > 1:
        raise JaxnlpError(f"precision is a share, such as 0.95; got {precision:g}")


def _count_distinct(values: np.ndarray) -> np.ndarray:
    """Returns for each place how many different values there are up to it."""
    is_first = np.zeros(len(values), bool)
    is_first[np.unique(values, return_index=True)[1]] = True
    return np.cumsum(is_first)
