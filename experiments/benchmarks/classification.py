"""Classifiers beside scikit-learn and fastText: accuracy, calibration and warm speed.

    python experiments/benchmarks/classification.py [--validation] [SET ...]

Times run from strings to a model, and from strings to labels. `--validation` scores a fifth of
the training set and leaves the test set unread; defaults are chosen with it.
"""

import argparse
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from multiprocessing import get_context

import numpy as np
from classifier_peers import PEERS
from harness import JAXNLP, data_path, describe_machine, markdown_table, run_process, timed

from jaxnlp import classify
from jaxnlp.files import LabelledTexts, read_labelled

SETS = {"trec": "csv", "banking77": "csv", "20newsgroups": "jsonl.gz"}
MODELS = "logistic", "mlp", "bag"
SEEDS = 5
SLOW_SECONDS = 2  # a peer slower than this is run once


def load(name: str, validation: bool) -> tuple[LabelledTexts, LabelledTexts]:
    texts, labels = read_labelled(data_path(f"classify/{name}/train.{SETS[name]}"))
    # fastText reads its file in order, and some of these are sorted by label.
    order = np.random.default_rng(0).permutation(len(texts))
    texts, labels = [texts[i] for i in order], [labels[i] for i in order]
    if not validation:
        test = read_labelled(data_path(f"classify/{name}/test.{SETS[name]}"))
        return LabelledTexts(texts, labels), test
    cut = len(texts) // 5
    return LabelledTexts(texts[cut:], labels[cut:]), LabelledTexts(texts[:cut], labels[:cut])


def measure_ours(model: str, train: LabelledTexts, test: LabelledTexts) -> list[object]:
    runs = []
    for seed in range(SEEDS):
        fitted, fit_seconds = timed(
            partial(classify.train, *train, model=model, seed=seed), 1, True
        )
        _, predict_seconds = timed(partial(fitted.predict, test.texts), 3, True)
        scores = fitted.evaluate(*test)
        runs.append((fit_seconds, predict_seconds, scores.accuracy, scores.calibration_error))
    return format_row(f"**jaxnlp: {model}**", runs)


def measure_peer(name: str, train: LabelledTexts, test: LabelledTexts) -> list[object]:
    runs = []
    for seed in count():
        predict, fit_seconds = timed(partial(PEERS[name], *train, seed))
        guesses, predict_seconds = timed(partial(predict, test.texts), 3)
        runs.append((fit_seconds, predict_seconds, np.mean(np.array(guesses) == test.labels)))
        if len(runs) == SEEDS or fit_seconds > SLOW_SECONDS:
            break
    return format_row(name, runs)


def format_row(name: str, runs: list[tuple[float, ...]]) -> list[object]:
    fit, predict, *scores = np.transpose(runs)
    accuracy, error, *_ = [f"{np.mean(values):.3f}" for values in scores] + [""]
    return [name, f"{np.median(fit):.3f}", f"{np.median(predict):.4f}", accuracy, error, len(runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(describe_machine(*[] if arguments.no_peers else ["scikit-learn", "fasttext-numpy2"]))
    for name in arguments.sets:
        train, test = load(name, arguments.validation)
        rows = [measure_ours(model, train, test) for model in MODELS]
        is_long = np.mean(list(map(len, train.texts))) > 400
        # Character n-grams of long texts take these peers minutes.
        peers = [peer for peer in PEERS if not (arguments.no_peers or (is_long and "char" in peer))]
        rows += [measure_peer(peer, train, test) for peer in peers if "fastText" not in peer]
        # fastText reads memory that it never set, which only a new process has all zero.
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            fresh = (pool.submit(measure_peer, p, train, test) for p in peers if "fastText" in p)
            rows += [job.result() for job in fresh]
        header = [name, "Fit (s)", "Predict (s)", "Accuracy", "Calibration error", "Seeds"]
        print(f"\n{markdown_table(header, rows)}")
        with tempfile.TemporaryDirectory() as folder:
            data = data_path(f"classify/{name}/train.{SETS[name]}")
            cold = run_process([*JAXNLP, "classify", "train", data, "--out", f"{folder}/model"])
        print(f"\n`jaxnlp classify train`: {cold.seconds:.1f} s, peak {cold.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
