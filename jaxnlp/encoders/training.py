"""`encoders.train`: fine-tunes a sentence encoder on pairs of texts, through `fit`."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.devices import on_one_device, require_not_forked
from jaxnlp.encoders.batches import as_pairs, label_batches, pair_batches
from jaxnlp.encoders.fine_tuning import adamw, for_training, with_dropout, word_table
from jaxnlp.encoders.sentences import DEFAULT_MODEL, SentenceEncoder, as_encoder
from jaxnlp.errors import require_number
from jaxnlp.files.streams import PathLike
from jaxnlp.models import sentence
from jaxnlp.models.sentence import SentenceModel
from jaxnlp.text.inputs import as_texts
from jaxnlp.training import Callback, ProgressBar, Result, Validation, fit


def train(
    pairs: Iterable[Sequence[str]],
    *,
    model: PathLike | SentenceEncoder = DEFAULT_MODEL,
    epochs: int = 1,
    batch_size: int = 32,
    learning_rate: float = 2e-5,
    dropout: float | None = None,
    validation: Iterable[Sequence[str]] | None = None,
    sparse_embeddings: bool = True,
    optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
) -> SentenceEncoder:
    """Fine-tunes an encoder so that each pair's texts get near vectors, and returns the new one.

    Each first text learns to pick its own second text from all those in its batch.

    Args:
        pairs: Each is a text and one that means the same, or a question and its answer.
        model: A name or folder as for `load`, or a loaded encoder, which stays as it is.
        epochs: Passes over the pairs.
        batch_size: The pairs in a step. More give each text more rivals to tell its partner from.
        learning_rate: Its peak.
        dropout: Replaces the checkpoint's rates; 0 switches it off.
        validation: Pairs whose loss is recorded after each epoch.
        sparse_embeddings: Update only the rows of the tokens in each batch. That is much faster
            for a large vocabulary; the other rows get no momentum or decay.
        optimizer: By default AdamW with clipping, a warm-up and a linear decay.
        seed: For the order and dropout.
        callbacks: As for `fit`.
        compute_dtype: As for `fit`.
        mesh: As for `fit`.
    """
    require_not_forked()
    require_number("learning_rate", learning_rate, positive=True)
    pairs, held = as_pairs(pairs), None if validation is None else as_pairs(validation)
    encoder = as_encoder(model)
    source = pair_batches(encoder, pairs, batch_size=batch_size, epochs=epochs, seed=seed)
    if held:
        held_source = pair_batches(encoder, held, batch_size=batch_size)
        callbacks = [Validation(_loss_without_dropout, held_source, mesh=mesh), *callbacks]
    result = fit(
        sentence.ranking_loss,
        SentenceModel(with_dropout(encoder.params, dropout), encoder.pooling),
        optimizer or adamw(learning_rate, epochs * len(source)),
        source,
        epochs=epochs,
        key=seed,
        callbacks=callbacks,
        steps_per_dispatch=4,
        tables=[word_table("0.tokens.ids", verify=optimizer is not None)]
        if sparse_embeddings
        else [],
        compute_dtype=compute_dtype,
        mesh=mesh,
    )
    return _trained(encoder, result)


def tune(
    encoder: SentenceEncoder,
    texts: Iterable[str],
    labels: np.ndarray,
    *,
    steps: int | None = None,
    batch_size: int = 64,
    learning_rate: float = 2e-4,
    remat: bool = False,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    mesh: Mesh | None = None,
) -> SentenceEncoder:
    """Fine-tunes an encoder so that texts of one label get near vectors; returns the new one."""
    require_not_forked()
    texts = as_texts(texts)
    per_epoch = -(-len(texts) // batch_size) or 1
    steps = max(12, 3 * per_epoch) if steps is None else steps
    epochs = -(-steps // per_epoch)
    source = label_batches(encoder, texts, labels, batch_size=batch_size, epochs=epochs, seed=seed)
    result = fit(
        sentence.gram_loss,
        SentenceModel(for_training(encoder.params, dropout=0, remat=remat), encoder.pooling),
        adamw(learning_rate, steps),
        source,
        steps=steps,
        key=seed,
        callbacks=[ProgressBar("Tuning the encoder"), *callbacks],
        steps_per_dispatch=1,
        tables=[word_table("0.tokens.ids", verify=False)],
        mesh=mesh,
    )
    return _trained(encoder, result)


def _trained(encoder: SentenceEncoder, result: Result) -> SentenceEncoder:
    """Returns the encoder with a run's parameters and history, and its own `Config`."""
    tuned = on_one_device(result.params)
    return dataclasses.replace(
        encoder,
        checkpoint=dataclasses.replace(encoder.checkpoint, history=result.history),
        params=tuned.encoder.replace(config=encoder.params.config),
        pooling=tuned.pooling,
    )


def _loss_without_dropout(params: SentenceModel, batch: Any, key: jax.Array) -> jax.Array:
    return sentence.ranking_loss(params, batch)
