"""Checks every model on JAX's default device against the CPU, and times it. It needs no network.

    python experiments/benchmarks/accelerator.py [--small]

The text is synthetic, with Zipf's frequencies, and the transformer has random weights of
RoBERTa-base's shapes. `--small` shrinks everything for a CPU. PyTorch is timed too if it is
installed. The exit status is 1 if a check fails.
"""

import argparse
import dataclasses
import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jax
import numpy as np
import optax
from harness import describe_machine, markdown_table, timed

import jaxnlp
from jaxnlp import classify, embed
from jaxnlp.gradients.cases import CASES
from jaxnlp.models import encoder, span_head
from jaxnlp.training import Callback, Table

CLASSIFIERS = "logistic", "mlp", "bag"
TOLERANCE = 1e-3  # relative to the largest value, with float32 products


@dataclasses.dataclass(frozen=True)
class Sizes:
    documents: int
    corpus_words: int
    word_batch: int
    encoder: encoder.Config
    rows: int
    length: int


ROBERTA = encoder.Config(50_265, positions=514, token_types=1, epsilon=1e-5)
FULL = Sizes(200_000, 50_000_000, 32_768, ROBERTA, 64, 384)
SMALL = Sizes(2_000, 300_000, 2_048, encoder.Config(500, 32, 2, 4, 64), 4, 32)


class StepClock(Callback):
    """The time of a step, leaving out the first quarter of the run, which compiles."""

    every = None

    def on_start(self, step, total_steps):
        self.marks, self.total = [], total_steps

    def on_steps(self, step, losses):
        if step >= self.total / 4:
            self.marks.append((step, time.perf_counter()))

    @property
    def seconds(self) -> float:
        (first, start), (last, end) = self.marks[0], self.marks[-1]
        return (end - start) / max(last - first, 1)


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


def on_cpu(function: Callable[[], object]) -> object:
    with jax.default_device(jax.devices("cpu")[0]):
        return function()


def gap_to_cpu(function: Callable[[], object]) -> float:
    with jax.default_matmul_precision("highest"):
        found, expected = np.asarray(function()), np.asarray(on_cpu(function))
    return float(abs(found - expected).max() / abs(expected).max())


def transformer(
    config: encoder.Config, rows: int, length: int
) -> tuple[span_head.SpanModel, tuple]:
    key, rng = jax.random.key(0), np.random.default_rng(0)
    params = jax.jit(
        lambda: span_head.SpanModel(encoder.init(key, config), span_head.init(key, config))
    )()
    ids = rng.integers(config.vocabulary, size=(rows, length), dtype=np.int32)
    tokens = encoder.Tokens(ids, 0 * ids, 0 * ids + np.arange(length, dtype=np.int32), 0 * ids + 1)
    return params, (tokens, rng.integers(length, size=(rows, 1, 2)))


def span_loss(params, batch, key):
    return span_head.model_loss(params, batch, key)[:, 0]


def fine_tune(params, data, rows: int, steps: int, **options):
    tables = [Table("encoder.embeddings.words", "0.ids")]
    return jaxnlp.fit(
        span_loss,
        params,
        optax.adamw(3e-5),
        data,
        batch_size=rows,
        steps=steps,
        tables=tables,
        **options,
    )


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
    config = dataclasses.replace(sizes.encoder, layers=2)

    def logits():
        params, (tokens, _) = transformer(config, 2, sizes.length)
        return jax.jit(span_head.apply_model)(params, tokens)

    yield "transformer logits", gap_to_cpu(logits)
    yield (
        "fine-tuning losses",
        gap_to_cpu(lambda: fine_tune(*transformer(config, 2, sizes.length), 2, 3).losses),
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


def torch_seconds(sizes: Sizes, dtype: str) -> tuple[float, float] | None:
    """Eager PyTorch with its own fused attention: a batch's inference, and a training step."""
    if not importlib.util.find_spec("torch"):
        return None
    import torch

    config, device = sizes.encoder, "cuda" if jax.default_backend() == "gpu" else "cpu"
    if jax.default_backend() == "tpu" or (device == "cuda" and not torch.cuda.is_available()):
        return None
    layer = partial(
        torch.nn.TransformerEncoderLayer,
        config.width,
        config.heads,
        config.feed_forward,
        activation="gelu",
        batch_first=True,
    )
    parts = [
        torch.nn.Embedding(config.vocabulary, config.width),
        *(layer() for _ in range(config.layers)),
    ]
    model = torch.nn.Sequential(*parts, torch.nn.Linear(config.width, 2)).to(device)
    ids = torch.randint(config.vocabulary, (sizes.rows, sizes.length), device=device)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-5, fused=True)

    def step():
        with torch.autocast(device, enabled=dtype != "float32", dtype=torch.bfloat16):
            loss = -model(ids).float().log_softmax(1)[:, 0].mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    training = timed(step, 5, warm_up=True)[1]
    model.eval().to(getattr(torch, dtype))
    with torch.inference_mode():
        return timed(lambda: model(ids).cpu(), 5, warm_up=True)[1], training


def transformer_speeds(sizes: Sizes) -> Iterator[list[str]]:
    platform = jax.default_backend()
    dtype = "float32" if platform == "cpu" else "bfloat16"
    peer = torch_seconds(sizes, dtype) or (None, None)
    variants = {"": sizes.encoder}
    if platform == "gpu":
        variants[", fused"] = dataclasses.replace(
            sizes.encoder, fused_attention=True, attention_dropout=0
        )
    for name, config in variants.items():
        params, data = transformer(config, sizes.rows, sizes.length)
        cast, apply, clock = (
            jax.tree.map(lambda p: p.astype(dtype), params),
            jax.jit(span_head.apply_model),
            StepClock(),
        )
        reading = timed(lambda: np.asarray(apply(cast, data[0])), 5, warm_up=True)[1]  # noqa: B023
        fine_tune(
            params,
            data,
            sizes.rows,
            24,
            compute_dtype=dtype,
            steps_per_dispatch=2,
            callbacks=[clock],
        )
        for job, ours, theirs in zip(
            ("inference", "fine-tuning"), (reading, clock.seconds), peer, strict=True
        ):
            against = (
                f"PyTorch: {sizes.rows / theirs:,.0f} ({theirs / ours:.2f}x)" if theirs else ""
            )
            yield [
                f"transformer {job}, {dtype}{name}",
                f"{sizes.rows / ours:,.0f} windows a second",
                against,
            ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    sizes = SMALL if parser.parse_args().small else FULL
    print(f"{jax.devices()[0].device_kind}; {describe_machine()}\n", flush=True)
    with jax.default_device(jax.devices()[0]):
        rows = [[name, f"{gap:.1e}", gap < TOLERANCE] for name, gap in checks(sizes)]
        for name, cases in CASES.items():
            rows.append(
                [
                    f"gradients: {name}",
                    "",
                    all(c.check().ok for c in cases(np.random.default_rng(0))),
                ]
            )
        print(markdown_table(["Check", "Difference from the CPU", "Passes"], rows), flush=True)
        print(f"\n{markdown_table(['Job', 'Speed', 'Against'], [])}")
        for speeds in (classifier_speeds, word2vec_speeds, transformer_speeds):
            for row in speeds(sizes):
                print(f"| {' | '.join(row)} |", flush=True)
    return int(not all(row[-1] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
