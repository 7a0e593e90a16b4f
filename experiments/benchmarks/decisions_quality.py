"""Measures how often a threshold holds on new texts, and how precise the list of suspects is.

    python experiments/benchmarks/decisions_quality.py thresholds
    python experiments/benchmarks/decisions_quality.py suspects

docs/decisions.md gives the method and the results.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from cases import auditing
from cases.classification import read_examples, write_csv
from harness import data_path, markdown_table
from sides.auditing import cleanlab_audit, jaxnlp_audit

from jaxnlp import classify
from jaxnlp.classify.evaluation.coverage import CoverageCurve
from jaxnlp.files import read_labelled

SPLITS = 500
# The set, its files' ending and the precisions asked for.
SETS = [
    ("banking77", "csv", [0.95, 0.98]),
    ("20newsgroups", "jsonl.gz", [0.95]),
    ("trec", "csv", [0.95]),
    ("tweets_emotion", "csv", [0.85]),
    ("tweets_es", "csv", [0.65]),
    ("nlupp_banking", "jsonl", [0.9]),
]


def threshold_rows() -> Iterator[list[str]]:
    for name, suffix, precisions in SETS:
        model = classify.train(*read_labelled(data_path(f"classify/{name}/train.{suffix}")))
        texts, labels = read_labelled(data_path(f"classify/{name}/test.{suffix}"))
        found, encode = model.classify(texts), model.label_set.encode
        arrays = found.probabilities, encode(found.labels)[0], encode(labels)[0]
        for precision in precisions:
            yield [name, f"{len(texts) // 2:,}", str(precision), *_trials(arrays, precision)]


def _trials(arrays: tuple[np.ndarray, ...], precision: float) -> list[str]:
    """Chooses a threshold on half of the rows and tries it on the other half, many times."""

    def curve_of(rows: np.ndarray) -> CoverageCurve:
        probabilities, decisions, targets = (array[rows] for array in arrays)
        return CoverageCurve.of(probabilities, decisions, targets, np.arange(len(rows)))

    def holds(curve: CoverageCurve, threshold: float | None) -> bool:
        return threshold is None or (curve.at(threshold).precision or 0) >= precision

    size, rng = len(arrays[0]), np.random.default_rng(0)
    whole = curve_of(np.arange(size))
    coverages, on_other_half, without_margin, in_truth = [], [], [], []
    for _ in range(SPLITS):
        one, other = map(curve_of, np.array_split(rng.permutation(size), 2))
        threshold = one.threshold_for(precision)
        if threshold is not None:
            coverages.append(other.at(threshold).coverage)
        on_other_half.append(holds(other, threshold))
        without_margin.append(holds(other, _without_margin(one, precision)))
        # Rows drawn with replacement have the whole set as their population, so the truth is known.
        drawn = curve_of(rng.integers(size, size=size // 2))
        in_truth.append(holds(whole, drawn.threshold_for(precision)))
    shares = len(coverages) / SPLITS, np.mean(coverages or [0])
    misses = (1 - np.mean(each) for each in (in_truth, on_other_half, without_margin))
    return [f"{share:.1%}" for share in (*shares, *misses)]


def _without_margin(curve: CoverageCurve, precision: float) -> float | None:
    """Returns the lowest threshold at which the sample itself has the precision."""
    seen = np.cumsum(curve.is_right) / np.arange(1, len(curve.is_right) + 1)
    enough = np.flatnonzero(seen >= precision)
    return float(curve.probabilities[enough[-1]]) if len(enough) else None


def suspect_rows(shares: list[float], peers: list[str]) -> Iterator[list[str]]:
    banking = read_examples("banking77/train.csv")
    with tempfile.TemporaryDirectory() as folder:
        for share in shares:
            examples, is_flipped = auditing.with_flipped_labels(banking, share, seed=0)
            path = str(write_csv(Path(folder, "flipped.csv"), examples))
            lists: dict[str, Any] = {"jaxnlp": jaxnlp_audit(path).run()}
            lists |= {f"cleanlab: {kind}": cleanlab_audit(kind, path).run() for kind in peers}
            shortest = min(map(len, lists.values()))
            for name, found in lists.items():
                hits = is_flipped[found]
                figures = hits[:shortest].mean(), hits.mean(), hits.sum() / is_flipped.sum()
                yield [f"{share:.0%}", name, f"{len(found):,}", *(f"{x:.3f}" for x in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["thresholds", "suspects"])
    parser.add_argument("--shares", type=float, nargs="+", default=[0.05, 0.1, 0.2])
    parser.add_argument("--peers", nargs="*", default=auditing.PEERS[:1])
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")
    if chosen.part == "thresholds":
        header = ["Set", "Rows", "Precision", "Found", "Coverage", "Short in truth"]
        header += ["Short on the other half", "The same, with no margin"]
        print(markdown_table(header, threshold_rows()))
    else:
        header = ["Flipped", "Tool", "Listed", "Precision at equal length", "Precision", "Recall"]
        print(markdown_table(header, suspect_rows(chosen.shares, chosen.peers)))


if __name__ == "__main__":
    main()
