"""Scoring every example with a model that was trained without it."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jaxnlp.classify.evaluation.scores import Evaluation, score
from jaxnlp.classify.evaluation.suspects import Suspect, find_suspects
from jaxnlp.classify.labels import Label, LabelSet, as_examples, as_weights, select
from jaxnlp.classify.training.padding import shared_sizes
from jaxnlp.classify.training.splits import groups_of_copies, shuffled_groups, strata
from jaxnlp.classify.training.train import train
from jaxnlp.errors import JaxnlpError, JaxnlpWarning, require_count
from jaxnlp.text.copies import first_copies


@dataclass(frozen=True)
class CrossValidation:
    """What `cross_validate` returns. `print` shows the scores as a table.

    Attributes:
        pooled: The scores of all the out-of-fold predictions together.
        folds: Those of each fold.
        labels: All the labels, sorted.
        predictions: Each example's out-of-fold label, or list of labels.
        probabilities: Each example's out-of-fold probabilities, [texts, labels].
        suspects: The examples whose label is probably wrong, the likeliest mistake first.
    """

    pooled: Evaluation
    folds: list[Evaluation]
    labels: list[Label] = field(repr=False)
    predictions: list[Any] = field(repr=False)
    probabilities: np.ndarray = field(repr=False, compare=False)
    suspects: list[Suspect] = field(repr=False)

    @property
    def accuracy(self) -> float:
        """The share of all the examples whose held-out prediction is right."""
        return self.pooled.accuracy

    def __str__(self) -> str:
        by_fold = ", ".join(f"{fold.accuracy:.3f}" for fold in self.folds)
        lines = [str(self.pooled), f"Accuracy by fold: {by_fold}."]
        if self.folds[0].threshold is not None:
            thresholds = ", ".join(f"{fold.threshold:g}" for fold in self.folds)
            lines.append(f"Threshold by fold: {thresholds}.")
        return "\n".join(lines)


def cross_validate(
    texts: Iterable[str],
    labels: Iterable[Any],
    *,
    folds: int = 5,
    seed: int = 0,
    sample_weight: Iterable[float] | None = None,
    **options: Any,
) -> CrossValidation:
    """Runs stratified k-fold cross-validation. Returns scores, predictions and suspect labels.

    Copies and near-copies of a text share a fold, and each fold learns its own features and
    calibration. A frozen encoder reads each text once; one that is fine-tuned is tuned afresh
    in each fold.

    Args:
        texts: As for `train`.
        labels: As for `train`.
        folds: How many models to train.
        seed: For the folds and the training.
        sample_weight: As for `train`. In the scores every example counts alike.
        **options: Further keywords for `train`.

    >>> things = ["film", "food", "trip", "book"]
    >>> texts = [f"{word} {thing}" for thing in things for word in ("great", "awful")]
    >>> cross_validate(texts, ["+", "-"] * 4, folds=2).pooled.examples
    8
    """
    texts, labels = as_examples(texts, labels)
    weights = as_weights(sample_weight, len(texts))
    label_set = LabelSet.learn(labels)
    numbers, _ = label_set.encode(labels)
    fold_of = _deal_into_folds(texts, strata(numbers), folds, seed)

    if options.get("encoder") is not None:
        from jaxnlp.classify.training.remembering import RememberingEncoder

        options["encoder"] = RememberingEncoder.of(options["encoder"], texts)

    probabilities = np.zeros((len(texts), len(label_set)))
    decisions, known, results = np.zeros_like(numbers), np.zeros(len(texts), int), []
    with shared_sizes():
        for fold in range(folds):
            held, rest = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
            examples = select(texts, rest), select(labels, rest)
            if not label_set.is_multiple and len(set(examples[1])) < 2:
                raise JaxnlpError(
                    f"one fold leaves only {examples[1][0]!r} to train on; cross-validation needs "
                    "at least two labels that each have two different texts"
                )
            with warnings.catch_warnings():
                if fold:  # the first fold's notes stand for all
                    warnings.simplefilter("ignore", JaxnlpWarning)
                model = train(*examples, sample_weight=weights[rest], seed=seed, **options)
            found = model.classify(select(texts, held))
            # A fold's training part may lack a rare label.
            columns = [label_set.require(name) for name in model.labels]
            probabilities[held[:, None], columns] = found.probabilities
            decisions[held], known[held] = label_set.encode(found.labels)[0], found.known_ngrams
            outputs = probabilities[held], decisions[held], known[held]
            scores = score(*outputs, select(labels, held), label_set, select(texts, held))
            results.append(replace(scores, threshold=model.label_set.threshold))
    pooled = score(probabilities, decisions, known, labels, label_set, texts)
    return CrossValidation(
        pooled=replace(pooled, threshold=None),  # each fold had its own
        folds=results,
        labels=list(label_set.names),
        predictions=label_set.decode(decisions),
        probabilities=probabilities,
        suspects=find_suspects(probabilities, decisions, labels, label_set),
    )


def _deal_into_folds(texts: list[str], classes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Returns each text's fold. Groups of copies are dealt class by class, like cards."""
    require_count("folds", folds, minimum=2)
    require_count("seed", seed, minimum=0)
    groups = groups_of_copies(texts, first_copies(texts), classes)
    order = shuffled_groups(groups, classes, np.random.default_rng(seed))
    if folds > len(order):
        copies = f", {len(order)} without copies," if len(order) < len(texts) else ""
        raise JaxnlpError(f"{len(texts)} examples{copies} cannot make {folds} folds")
    fold_of = np.zeros(len(texts), int)
    fold_of[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(order)) % folds
    return fold_of[groups]
