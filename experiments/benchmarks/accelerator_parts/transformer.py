"""The transformer, as a reader and as a sentence encoder, beside the CPU and eager PyTorch."""

import dataclasses
import importlib.util
from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
import optax
from harness import timed

import jaxnlp
from accelerator_parts.common import Sizes, StepClock, gap, gap_to_cpu
from jaxnlp.devices import data_parallel, replicate
from jaxnlp.encoders import running
from jaxnlp.encoders.packing import Segment
from jaxnlp.encoders.sentences import pool_each_segment
from jaxnlp.models import encoder, pooling, span_head
from jaxnlp.training import Table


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


def short_texts(count: int, config: encoder.Config) -> list[Segment]:
    rng = np.random.default_rng(0)
    lengths = rng.integers(6, 30, count)
    ids = (rng.integers(config.vocabulary, size=length, dtype=np.int32) for length in lengths)
    return [Segment(each, np.zeros_like(each)) for each in ids]


def sentence_vectors(params: encoder.Encoder, texts: list[Segment]) -> np.ndarray:
    """What `SentenceEncoder.encode` does once it has tokenized, on all the devices."""
    head = jax.tree_util.Partial(pool_each_segment, pooling.Pooling((), pooling.Config()), 0)
    mesh, vectors = data_parallel(None), np.empty((len(texts), params.config.width), "f4")
    for row, pooled in running.run(replicate(params, mesh), head, texts, 0, mesh):
        vectors[row] = pooled[: len(row)]
    return vectors


def checks(sizes: Sizes) -> Iterator[tuple[str, float]]:
    config = dataclasses.replace(sizes.encoder, layers=2)

    def logits(dtype="float32", **changes):
        params, (tokens, _) = transformer(dataclasses.replace(config, **changes), 2, sizes.length)
        params = params.replace(encoder=running.cast(params.encoder, dtype))
        return jax.jit(span_head.apply_model)(params, tokens)

    def exported_logits():
        params, (tokens, _) = transformer(config, 2, sizes.length)
        function = jax.jit(lambda *arrays: span_head.apply_model(params, encoder.Tokens(*arrays)))
        shapes = jax.export.symbolic_args_specs(tuple(tokens), "batch, _")
        return jax.export.export(function)(*shapes).call(*tokens)

    def losses(**changes):
        model = transformer(dataclasses.replace(config, **changes), 2, sizes.length)
        return fine_tune(*model, 2, 3).losses

    def vectors():
        return sentence_vectors(transformer(config, 1, 1)[0].encoder, short_texts(20, config))

    yield "transformer logits", gap_to_cpu(logits)
    yield "exported with a symbolic batch", gap(exported_logits, logits)
    yield "fine-tuning losses", gap_to_cpu(losses)
    yield "rematerialised, against stored", gap(partial(losses, remat=True), losses)
    yield "sentence vectors", gap_to_cpu(vectors)
    if jax.default_backend() == "gpu":
        fused, plain = (partial(logits, "bfloat16", fused_attention=on) for on in (True, False))
        yield "fused attention, against plain, in bfloat16", gap(fused, plain)


def sentence_speeds(sizes: Sizes) -> Iterator[list[str]]:
    dtype = running.fastest_dtype()
    params = running.cast(transformer(sizes.sentence_encoder, 1, 1)[0].encoder, dtype)
    texts = short_texts(sizes.documents // 10, params.config)
    seconds = timed(partial(sentence_vectors, params, texts), 3, warm_up=True)[1]
    yield [f"sentence vectors, {dtype}", f"{len(texts) / seconds:,.0f} texts a second", ""]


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


def reader_speeds(sizes: Sizes) -> Iterator[list[str]]:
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
