"""Scoring every example with a model that was trained without it."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnlp.classify.labels import LabelSet, as_examples, select
from jaxnlp.classify.scores import Evaluation, score
from jaxnlp.classify.splits import strata, stratified_order
from jaxnlp.classify.training import train
from jaxnlp.errors import JaxnlpError, JaxnlpWarning, require_count


@dataclass(frozen=True)
class CrossValidation:
    pooled: Evaluation  # of all the held-out predictions together
    folds: list[Evaluation]

    @property
    def accuracy(self) -> float:
        return self.pooled.accuracy

    def __str__(self) -> str:
        by_fold = ", ".join(f"{fold.accuracy:.3f}" for fold in self.folds)
        return f"{self.pooled}\nAccuracy by fold: {by_fold}."


def cross_validate(
    texts: Iterable[str], labels: Iterable[Any], *, folds: int = 5, seed: int = 0, **options: Any
) -> CrossValidation:
    """Stratified k-fold cross-validation. `options` are as for `train`.

    Each fold learns its own vocabulary, idf and calibration.
    """
    texts, labels = as_examples(texts, labels)
    require_count("folds", folds, minimum=2)
    require_count("seed", seed, minimum=0)
    if folds > len(texts):
        raise JaxnlpError(f"{len(texts)} examples cannot make {folds} folds")
    label_set = LabelSet.learn(labels)
    targets, _ = label_set.encode(labels)
    classes = strata(targets)
    order = stratified_order(classes, np.random.default_rng(seed))
    order = order[np.argsort(classes[order], kind="stable")]  # dealt class by class, like cards

    probabilities = np.zeros((len(texts), len(label_set)))
    decisions, known, results = np.zeros_like(targets), np.zeros(len(texts), int), []
    for fold in range(folds):
        held, rest = order[fold::folds], np.delete(order, slice(fold, None, folds))
        with warnings.catch_warnings(action="ignore", category=JaxnlpWarning):  # given once, above
            model = train(select(texts, rest), select(labels, rest), seed=seed, **options)
        found = model.classify(select(texts, held))
        # A fold's training part may lack a rare label.
        probabilities[held[:, None], [label_set.require(name) for name in model.labels]] = (
            found.probabilities
        )
        decisions[held], known[held] = label_set.encode(found.labels)[0], found.known_ngrams
        fold_parts = probabilities[held], decisions[held], known[held]
        results.append(score(*fold_parts, select(labels, held), label_set))
    return CrossValidation(score(probabilities, decisions, known, labels, label_set), results)
