"""Notices after training, each of which names an option that would probably help."""

import numpy as np

from jaxnlp.classify import recipe
from jaxnlp.classify.record import Calibration
from jaxnlp.classify.training.splits import Examples
from jaxnlp.errors import notify, option, some_of


def notify_of_lost_labels(training: Examples, held_out: Examples, decisions: np.ndarray) -> None:
    """Warns if the held-out examples of rare labels are mostly missed, unlike the others."""
    labels = training.label_set
    counts, truth = labels.count(training.labels), held_out.labels
    is_hit = truth & decisions if labels.is_multiple else truth[truth == decisions]
    hits, tried = labels.count(is_hit), labels.count(truth)
    is_rare = counts < recipe.RARE_SHARE * counts.max()
    found, rare = hits[is_rare].sum(), tried[is_rare].sum()
    usual_recall = hits[~is_rare].sum() / max(1, tried[~is_rare].sum())
    if rare >= recipe.FEWEST_RARE_EXAMPLES and found < rare * usual_recall / 2:
        lost = [labels.names[i] for i in np.flatnonzero(is_rare & (hits < tried / 2))]
        notify(
            f"rare labels are being lost: {found:,.0f} of their {rare:,.0f} held-out examples were "
            f"recognised ({some_of(lost)}); {option('class_weight', 'balanced')} weighs every "
            "label alike"
        )


def notify_of_few_examples(examples: Examples, held_out: Calibration | None) -> None:
    """Mentions pretrained encoders if the examples are few, unless the model scores well anyway."""
    is_few = len(examples) < recipe.FEW_EXAMPLES * len(examples.label_set)
    if is_few and not (held_out and held_out.score >= recipe.GOOD_SCORE):
        notify(
            f"with only {len(examples):,} examples of {len(examples.label_set):,} labels, "
            f"{option('encoder', 'auto')} is usually much more accurate; it downloads a "
            "pretrained model"
        )
