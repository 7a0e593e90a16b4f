"""Checks every model against the CPU and `fit` against a plain loop, and times them, offline.

    python experiments/benchmarks/accelerator.py [--small]

The text is synthetic, with Zipf's frequencies, and the transformer has random weights of
RoBERTa-base's or MiniLM's shapes. `--small` shrinks everything for a CPU. PyTorch is timed too if
it is installed. The exit status is 1 if a check fails.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import jax
import numpy as np
from accelerator_parts import loop, transformer
from accelerator_parts.common import FULL, SMALL, Sizes, StepClock, gap_to_cpu, on_cpu
from harness import describe_machine, markdown_table

from jaxnlp import classify, embed
from jaxnlp.gradients.cases import check_models

CLASSIFIERS = "logistic", "mlp", "bag"
TOLERANCE = 1e-3  # relative to the largest value, with float32 products
BFLOAT16_TOLERANCE = 3e-2


def zipf_lines(lines: int, length: int, words: int = 50_000) -> tuple[list[str], list[int]]:
    """Lines of 20 classes. A quarter of a line's words are shifted by its class."""
    rng, chances = np.random.default_rng(0), 1 / np.arange(3, words + 3)
    ids, classes = (
        rng.choice(words, (lines, length), p=chances / chances.sum()),
        np.arange(lines) % 20,
    )
    ids[:, ::4] = (ids[:, ::4] + 97 * classes[:, None]) % words
    names = np.array([f"w{i}" for i in range(words)], object)
    return list(map(" ".join, names[ids].tolist())), classes.tolist()


def checks(sizes: Sizes) -> Iterator[tuple[str, float]]:
    texts, labels = zipf_lines(1000, 20, 2000)
    for model in CLASSIFIERS:
        train = partial(classify.train, texts, labels, model=model, epochs=1)
        yield model, gap_to_cpu(lambda train=train: train().predict_proba(texts))
    for method in ("skipgram", "cbow"):
        yield (
            method,
            gap_to_cpu(lambda method=method: embed.train(texts, method=method, epochs=2).matrix),
        )


def classifier_speeds(sizes: Sizes) -> Iterator[list[str]]:
    texts, labels = zipf_lines(sizes.documents, 30)
    for model in CLASSIFIERS:
        clocks, size = (StepClock(), StepClock()), max(16, sizes.documents // 50)
        train = partial(classify.train, texts, labels, model=model, batch_size=size, epochs=3)
        train(callbacks=clocks[:1])
        on_cpu(partial(train, callbacks=clocks[1:]))
        here, cpu = (1e3 * clock.seconds for clock in clocks)
        yield [
            f"{model}, {size} texts",
            f"{here:.2f} ms a step",
            f"CPU: {cpu:.2f} ms ({cpu / here:.1f}x)",
        ]


def word2vec_speeds(sizes: Sizes) -> Iterator[list[str]]:
    copies = 10 if sizes.corpus_words > 10**6 else 1
    text = "\n".join(zipf_lines(sizes.corpus_words // copies // 100, 100)[0]) + "\n"
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "corpus.txt")).write_text(text * copies)
        for method in ("skipgram", "cbow"):
            clock = StepClock()
            embed.train(
                path, method=method, epochs=3, batch_size=sizes.word_batch, callbacks=[clock]
            )
            rate = 3 * sizes.corpus_words / (clock.total * clock.seconds)
            yield [
                f"{method}, batch {sizes.word_batch}",
                f"{rate / 1e6:.1f} M corpus words a second",
                "",
            ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    sizes = SMALL if parser.parse_args().small else FULL
    print(f"{jax.devices()[0].device_kind}; {describe_machine()}\n", flush=True)
    with jax.default_device(jax.devices()[0]):
        gaps = list(checks(sizes))
        reports = [(f"gradients: {name}", report.ok) for name, _, report in check_models()]
    rows = [
        [name, f"{gap:.1e}", gap < (BFLOAT16_TOLERANCE if "bfloat16" in name else TOLERANCE)]
        for name, gap in [*gaps, *transformer.checks(sizes), *loop.checks()]
    ]
    rows += [[name, "", all(ok for each, ok in reports if each == name)] for name in dict(reports)]
    print(markdown_table(["Check", "Difference", "Passes"], rows), flush=True)

    print(f"\n{markdown_table(['Job', 'Speed on one device', 'Against'], [])}")
    with jax.default_device(jax.devices()[0]):
        for row in chain(
            classifier_speeds(sizes),
            word2vec_speeds(sizes),
            transformer.reader_speeds(sizes),
            transformer.sentence_speeds(sizes),
            loop.speeds(sizes is SMALL),
        ):
            print(f"| {' | '.join(row)} |", flush=True)
    return int(not all(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
