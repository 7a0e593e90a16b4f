"""Finding the labels that were changed at random, beside cleanlab."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from measuring import Case, side

from cases.classification import (
    Examples,
    public_set,
    read_examples,
    recombined,
    squad_topics,
    write_csv,
)

FLIPPED_SHARE = 0.1
PEERS = "words, logistic", "words + chars, logistic"


def with_flipped_labels(examples: Examples, share: float, seed: int) -> tuple[Examples, np.ndarray]:
    """Returns the examples with a share of the labels changed to any other, and which those are."""
    texts, labels = zip(*examples, strict=True)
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
    banking = read_examples("banking77/train.csv")
    for name, clean, peers in [
        ("TREC, 500 texts", public_set("trec", "csv")[0][:500], PEERS),
        ("Banking77", banking, PEERS),
        ("SQuAD topics*", squad_topics()[0], PEERS[:1]),
        ("Banking77 ×10", recombined(banking, 10), PEERS[:1]),
    ]:
        examples, is_flipped = with_flipped_labels(clean, FLIPPED_SHARE, seed=0)
        path = write_csv(folder / f"{name.strip('*')}.csv", examples)
        yield Case(
            "Audit labels",
            f"{name}, {FLIPPED_SHARE:.0%} flipped",
            side("jaxnlp", "auditing.jaxnlp_audit", path),
            [side(f"cleanlab: {kind}", "auditing.cleanlab_audit", kind, path) for kind in peers],
            ["classify", "audit", path, "--output", folder / "suspects.xlsx"],
            partial(scores, is_flipped),
        )
