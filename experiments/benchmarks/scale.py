"""Time and memory of the command line as a table grows to a million short documents.

    python experiments/benchmarks/scale.py

Each document joins half of a Banking77 question with half of another of its class, and a number.
"""

import csv
import tempfile
from pathlib import Path

import numpy as np
from harness import JAXNLP, data_path, describe_machine, markdown_table, run_process

from jaxnlp.files import read_labelled


def write_documents(path: Path, count: int) -> None:
    texts, labels = read_labelled(data_path("classify/banking77/train.csv"))
    rng, by_label = np.random.default_rng(0), {}
    for text, label in zip(texts, labels, strict=True):
        by_label.setdefault(label, []).append(text)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for i, pick, number in rng.integers([len(texts), 10**6, 10**5], size=(count, 3)).tolist():
            other = by_label[labels[i]][pick % len(by_label[labels[i]])]
            writer.writerow(
                [f"{texts[i][: len(texts[i]) // 2]} {other[len(other) // 2 :]} {number}", labels[i]]
            )


if __name__ == "__main__":
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data, model, out = (Path(folder, name) for name in ("data.csv", "model", "out.csv"))
        for count in (100_000, 1_000_000):
            write_documents(data, count)
            train = run_process([*JAXNLP, "classify", "train", data, "--out", model])
            predict = run_process(
                [*JAXNLP, "classify", "predict", model, "--input", data, "--output", out]
            )
            figures = ((f"{run.seconds:.1f}", f"{run.megabytes:,.0f}") for run in (train, predict))
            rows.append([f"{count:,}", *(figure for pair in figures for figure in pair)])
    print(describe_machine(), end="\n\n")
    print(
        markdown_table(["Documents", "Train (s)", "Peak MB", "Predict to CSV (s)", "Peak MB"], rows)
    )
