"""The classifier's test scores and calibration on six public sets, whole and with few examples.

    python experiments/benchmarks/classifier_quality.py [SET ...] [--encoder auto] [--seeds 3]

The score is accuracy, or micro F1 for NLU++, whose texts have several labels.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import data_path, markdown_table

from jaxnlp import classify
from jaxnlp.classify.training.remembering import RememberingEncoder
from jaxnlp.errors import JaxnlpWarning
from jaxnlp.files import LabelledTexts, read_labelled

SETS = {
    "trec": "csv",
    "banking77": "csv",
    "20newsgroups": "jsonl.gz",
    "tweets_emotion": "csv",
    "tweets_es": "csv",
    "nlupp_banking": "jsonl",
}
FEW = 8  # examples for each label


def few_examples(data: LabelledTexts, seed: int) -> tuple[list[str], list[Any]]:
    """Returns a random sample with `FEW` texts for each label."""
    by_label: dict[Any, list[int]] = {}
    for place in np.random.default_rng(seed).permutation(len(data.texts)):
        labels = data.labels[place]
        for label in labels if isinstance(labels, list) else [labels]:
            by_label.setdefault(label, []).append(place)
    kept = sorted({place for places in by_label.values() for place in places[:FEW]})
    return [data.texts[place] for place in kept], [data.labels[place] for place in kept]


def measure(name: str, seeds: int, options: dict[str, Any]) -> Iterator[str]:
    """Yields the mean score and calibration error, for the whole set and then for few examples."""
    train, test = (
        read_labelled(data_path(f"classify/{name}/{part}.{SETS[name]}"))
        for part in ("train", "test")
    )
    if "encoder" in options:  # so that each text is encoded once, for all the seeds
        options = options | {"encoder": RememberingEncoder.of(options["encoder"], train.texts)}
    for is_whole in (True, False):
        figures = []
        for seed in range(seeds):
            examples = train if is_whole else few_examples(train, seed)
            model = classify.train(*examples, seed=seed, **options)
            scores = model.evaluate(*test)
            score = scores.micro_f1 if model.label_set.is_multiple else scores.accuracy
            figures.append((score, scores.calibration_error))
        yield from (f"{mean:.3f}" for mean in np.mean(figures, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", default=argparse.SUPPRESS)
    parser.add_argument("--encoder", default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    sets, seeds = options.pop("sets"), options.pop("seeds")
    warnings.simplefilter("ignore", JaxnlpWarning)
    header = "Set", "Score", "Calibration error", f"Score, {FEW} a label", "Calibration error"
    print(markdown_table(header, ([name, *measure(name, seeds, options)] for name in sets)))


if __name__ == "__main__":
    main()
