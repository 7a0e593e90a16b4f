"""How well predictions match the true labels."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from jaxnlp.classify.evaluation.coverage import (
    CONFIDENCE,
    CoverageCurve,
    OperatingPoint,
    fewest_texts,
)
from jaxnlp.classify.labels import Label, LabelSet
from jaxnlp.errors import some_of
from jaxnlp.files.tables.output import printable
from jaxnlp.text.copies import first_copies

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class ClassScores:
    """One label's scores. A ratio with nothing to divide by is 0."""

    precision: float
    recall: float
    f1: float
    support: int  # texts that have the label
    predicted: int  # texts that were given it


@dataclass(frozen=True)
class CalibrationBin:
    """The predictions whose confidence lies in one range."""

    confidence: float  # the mean probability given
    accuracy: float  # how often that came true
    count: int


@dataclass(frozen=True)
class Evaluation:
    """Scores on labelled texts. `print` shows them as a table.

    Attributes:
        examples: How many texts there were.
        accuracy: The share whose label, or whole set of labels, is right.
        macro_f1: The mean F1 of `macro_labels`.
        micro_f1: F1 over all decisions together.
        calibration_error: The mean gap between confidence and accuracy, over `calibration`.
        per_class: Scores for the model's labels, then for `unseen_labels`.
        macro_labels: The labels that occur in the truth or the predictions.
        unseen_labels: Labels that the model was never trained on. They count as wrong.
        out_of_scope: How many texts have only such labels.
        never_predicted: Labels that the model knows and some text has, but that none was given.
        unrecognised: How many texts had no known n-gram.
        calibration: Ten equal ranges of confidence, without the empty ones.
        confusion: Counts [true, predicted] in the order of `per_class`; None if multi-label.
        threshold: The probability from which a multi-label model gave a label. It is None for
            other models, and for folds taken together, which each have their own.
        curve: Precision against coverage. `curve.points()` lists ten points of it.

    >>> from jaxnlp import classify
    >>> model = classify.train(["great film", "awful film"], ["+", "-"])
    >>> scores = model.evaluate([f"great {i}" for i in range(100)], ["+"] * 100)
    >>> scores.at_threshold(scores.threshold_for(precision=0.95)).coverage
    1.0
    >>> scores.threshold_for(precision=0.99) is None  # 100 texts cannot show that
    True
    """

    examples: int
    accuracy: float
    macro_f1: float
    micro_f1: float
    calibration_error: float
    per_class: dict[Label, ClassScores] = field(repr=False)
    macro_labels: list[Label] = field(repr=False)
    unseen_labels: list[Label]
    out_of_scope: int
    never_predicted: list[Label]
    unrecognised: int
    calibration: list[CalibrationBin] = field(repr=False)
    confusion: np.ndarray | None = field(repr=False, compare=False)
    threshold: float | None
    curve: CoverageCurve = field(repr=False, compare=False)

    def threshold_for(self, precision: float, *, confidence: float = CONFIDENCE) -> float | None:
        """Returns the lowest threshold that reaches a precision on new texts, or None if none does.

        The precision seen here is then somewhat higher, as a margin for chance. The texts must be
        a fair sample of the new ones, and the model must not have been trained on them.

        Args:
            precision: The share of the labels given that must be right, such as 0.95.
            confidence: At least this share of such samples give no threshold that falls short.
        """
        return self.curve.threshold_for(precision, confidence)

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """Returns the coverage and precision if only labels at least this probable are given."""
        return self.curve.at(threshold)

    def describe_threshold(self, precision: float) -> str:
        """Returns in words what `threshold_for` finds, and what that threshold covers."""
        threshold, goal = self.threshold_for(precision), f"precision {precision:g}"
        if precision == 1:
            return "No threshold reaches precision 1: no sample can rule out every mistake."
        if threshold is None:
            return (
                f"No threshold reaches {goal} with {CONFIDENCE:.0%} confidence. Showing that takes "
                f"at least {fewest_texts(precision):,} different texts above the threshold, and "
                "many more if any of them is wrong."
            )
        point = self.at_threshold(threshold)
        sentences = (
            f"Threshold {threshold} reaches {goal} on new texts like these, with {CONFIDENCE:.0%} "
            f"confidence. Here it covers {point.coverage:.1%} of the rows ({point.rows:,} of "
            f"{self.examples:,}), at precision {point.precision:.3f} and recall {point.recall:.3f}."
        )
        if self.out_of_scope:
            sentences += (
                f" It lets through {point.out_of_scope:,} of the {self.out_of_scope:,} rows that "
                "are out of scope."
            )
        return sentences

    def to_dict(self, precision: float | None = None) -> dict[str, Any]:
        """Returns the scores as plain values, ready for JSON.

        With a `precision`, "for_precision" holds the `OperatingPoint` that reaches it, or None.
        """
        scores = asdict(replace(self, curve=None))  # type: ignore[arg-type]
        scores["confusion"] = None if self.confusion is None else self.confusion.tolist()
        scores["curve"] = list(map(asdict, self.curve.points()))
        if precision is not None:
            threshold = self.threshold_for(precision)
            point = None if threshold is None else asdict(self.at_threshold(threshold))
            scores["for_precision"] = point
        return scores

    def notes(self) -> list[str]:
        """Returns sentences on what the scores cover and leave out."""
        notes = [
            f"Macro F1 averages the {len(self.macro_labels)} labels that occur or are predicted."
        ]
        if self.threshold is not None:
            notes.append(f"Labels were given at the model's threshold, {self.threshold:g}.")
        if self.never_predicted:
            notes.append(f"Never predicted: {some_of(self.never_predicted, 20)}.")
        if self.unseen_labels:
            notes.append(f"Never trained on, so counted wrong: {some_of(self.unseen_labels, 20)}.")
        if self.out_of_scope:
            notes.append(
                f"Out of scope, with no label that the model knows: {self.out_of_scope:,} of "
                f"{self.examples:,} rows."
            )
        if self.unrecognised:
            notes.append(f"Texts with no known n-gram: {self.unrecognised:,}.")
        return notes

    def summary(self) -> str:
        """Returns the main scores as one line."""
        micro = f", micro F1 {self.micro_f1:.4f}" if self.confusion is None else ""
        return (
            f"accuracy {self.accuracy:.4f}{micro}, macro F1 {self.macro_f1:.4f}, calibration "
            f"error {self.calibration_error:.4f} on {self.examples:,} examples"
        )

    def _repr_html_(self) -> str:
        from jaxnlp.plots import pages

        return pages.fragment("evaluation", scores=self)

    def __str__(self) -> str:
        names = {label: printable(str(label)) for label in self.macro_labels}
        width = max(map(len, ["label", *names.values()]))
        lines = [f"{'label':{width}}  precision  recall     F1  examples"]
        for label, name in names.items():
            s = self.per_class[label]
            lines.append(
                f"{name:{width}}  {s.precision:9.3f}  {s.recall:6.3f}  {s.f1:5.3f}  {s.support:8,}"
            )
        return "\n".join([*lines, "", *self._curve_lines(), "", self.summary(), *self.notes()])

    def _curve_lines(self) -> list[str]:
        header = "threshold  coverage  precision  recall"
        lines = [f"{header}  out of scope" if self.out_of_scope else header]
        for point in self.curve.points():
            line = f"{point.threshold!s:9}  {point.coverage:8.1%}  {point.precision:9.3f}"
            line += f"  {point.recall:6.3f}"
            lines.append(f"{line}  {point.out_of_scope:12,}" if self.out_of_scope else line)
        return lines


def score(
    probabilities: np.ndarray,
    decisions: np.ndarray,
    known_ngrams: np.ndarray,
    truth: list[Any],
    labels: LabelSet,
    texts: Sequence[str] | None = None,
) -> Evaluation:
    """Returns the scores of some predictions.

    Args:
        probabilities: [texts, labels].
        decisions: As `LabelSet.decide` gives them.
        known_ngrams: [texts].
        truth: The true labels, as the caller wrote them.
        labels: The model's labels.
        texts: Their copies count once as evidence for a threshold. By default all differ.
    """
    targets, unseen = labels.encode(truth)
    copies = np.arange(len(truth)) if texts is None else first_copies(texts)
    curve = CoverageCurve.of(probabilities, decisions, targets, copies)
    names, confusion = [*labels.names, *unseen], None
    if labels.is_multiple:
        bins = _calibration(probabilities.ravel(), targets[:, : len(labels)].ravel())
        decisions = np.pad(decisions, [(0, 0), (0, len(unseen))])
        is_right = (decisions == targets).all(1)
        hits, support, predicted = (decisions & targets).sum(0), targets.sum(0), decisions.sum(0)
    else:
        is_right = decisions == targets
        bins = _calibration(probabilities.max(1), is_right)
        confusion = np.zeros((len(names), len(names)), np.int32)
        np.add.at(confusion, (targets, decisions), 1)
        hits, support, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    precision, recall = hits / np.maximum(predicted, 1), hits / np.maximum(support, 1)
    f1 = 2 * hits / np.maximum(support + predicted, 1)
    columns = (column.tolist() for column in (precision, recall, f1, support, predicted))
    per_class = dict(zip(names, map(ClassScores, *columns), strict=True))
    occurring = [name for name, s in per_class.items() if s.support or s.predicted]
    gaps = sum(each.count * abs(each.confidence - each.accuracy) for each in bins)
    return Evaluation(
        examples=len(truth),
        accuracy=float(is_right.mean()),
        macro_f1=float(f1.sum() / max(len(occurring), 1)),
        micro_f1=float(2 * hits.sum() / max(support.sum() + predicted.sum(), 1)),
        calibration_error=gaps / sum(each.count for each in bins),
        per_class=per_class,
        macro_labels=occurring,
        unseen_labels=unseen,
        out_of_scope=int(curve.is_out_of_scope.sum()),
        never_predicted=[
            name
            for name in labels.names
            if per_class[name].support and not per_class[name].predicted
        ],
        unrecognised=int((known_ngrams == 0).sum()),
        calibration=bins,
        confusion=confusion,
        threshold=labels.threshold,
        curve=curve,
    )


def _calibration(confidence: np.ndarray, came_true: np.ndarray) -> list[CalibrationBin]:
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    totals = (np.bincount(bins, weights).tolist() for weights in (confidence, came_true, None))
    return [CalibrationBin(c / n, a / n, n) for c, a, n in zip(*totals, strict=True) if n]
