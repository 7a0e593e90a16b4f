"""Finding the labels of Banking77 that were changed at random, beside cleanlab."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import data_path
from measuring import Case, side

from cases.classification import Examples, write_csv
from jaxnlp.files import read_labelled

FLIPPED_SHARE = 0.1
PEERS = "words, logistic", "words + chars, logistic"


def with_flipped_labels(share: float, seed: int) -> tuple[Examples, np.ndarray]:
    """Returns Banking77 with a share of its labels changed to any other, and which those are."""
    texts, labels = read_labelled(data_path("classify/banking77/train.csv"))
    names, numbers = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(seed)
    is_flipped = rng.permutation(len(texts)) < share * len(texts)
    numbers += is_flipped * rng.integers(1, len(names), len(texts))
    return list(zip(texts, names[numbers % len(names)].tolist(), strict=True)), is_flipped


def scores(is_flipped: np.ndarray, suspects: list[int]) -> list[float]:
    """Returns the precision at the number of flips, then the whole list's precision and recall."""
    hits, flips = is_flipped[suspects], int(is_flipped.sum())
    return [float(hits[:flips].mean()), float(hits.mean()), int(hits.sum()) / flips]


def cases(folder: Path) -> Iterator[Case]:
    examples, is_flipped = with_flipped_labels(FLIPPED_SHARE, seed=0)
    path = write_csv(folder / "flipped.csv", examples)
    yield Case(
        "Audit labels",
        f"Banking77, {FLIPPED_SHARE:.0%} flipped",
        side("jaxnlp", "auditing.jaxnlp_audit", path),
        [side(f"cleanlab: {kind}", "auditing.cleanlab_audit", kind, path) for kind in PEERS],
        ["classify", "audit", path, "--output", folder / "suspects.xlsx"],
        partial(scores, is_flipped),
    )
