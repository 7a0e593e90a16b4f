"""Fine-tunes a sentence encoder through `fit`: on pairs of texts, or on labelled texts."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxnlp.devices import AXIS, data_parallel, on_one_device, require_not_forked
from jaxnlp.encoders.batches import as_pairs, label_batches, pair_batches
from jaxnlp.encoders.fine_tuning import adamw, for_training, word_table
from jaxnlp.encoders.sentences import DEFAULT_MODEL, SentenceEncoder, as_encoder
from jaxnlp.errors import JaxnlpError, require_counts, require_number
from jaxnlp.files.streams import PathLike
from jaxnlp.models import sentence
from jaxnlp.models.sentence import SentenceModel, Texts
from jaxnlp.text.inputs import as_texts
from jaxnlp.training import Callback, ProgressBar, Result, Validation, fit
from jaxnlp.trees import PyTree

_TOKEN_IDS = "0.tokens.ids"  # their path in a batch
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 3, 5, 1000  # for `tune`
_MOMENTUM = 0.5  # for `tune`: with the usual 0.9, a short run needs twice the steps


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
    remat: bool = False,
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
        model: A name or folder as for `load`, "auto", or a loaded encoder, which is not changed.
        epochs: Passes over the pairs.
        batch_size: The pairs in a step. More give each text more rivals to tell its partner from.
        learning_rate: Its peak.
        dropout: Replaces the checkpoint's rates; 0 switches it off.
        validation: Pairs whose loss is recorded after each epoch.
        sparse_embeddings: Update only the rows of the tokens in each batch. That is much faster
            for a large vocabulary; the other rows get no momentum or decay.
        remat: Compute each layer again in the backward pass, which takes far less memory.
        optimizer: By default AdamW with clipping, a warm-up and a linear decay.
        seed: For the order and dropout.
        callbacks: As for `fit`.
        compute_dtype: As for `fit`.
        mesh: The devices that share each batch; by default all that JAX sees.
    """
    require_not_forked()
    require_number("learning_rate", learning_rate, positive=True)
    pairs, held = as_pairs(pairs), None if validation is None else as_pairs(validation)
    encoder = as_encoder(model, [text for pair in pairs for text in pair])
    mesh = data_parallel(mesh)
    source = pair_batches(encoder, pairs, batch_size=batch_size, epochs=epochs, seed=seed)
    if held:
        held_source = pair_batches(encoder, held, batch_size=batch_size)
        scoring = Validation(_split_rows(_loss_without_dropout, mesh), held_source, mesh=mesh)
        callbacks = [scoring, *callbacks]
    result = fit(
        _split_rows(sentence.ranking_loss, mesh),
        SentenceModel(for_training(encoder.params, dropout=dropout, remat=remat), encoder.pooling),
        optimizer or adamw(learning_rate, epochs * len(source)),
        source,
        epochs=epochs,
        key=seed,
        callbacks=callbacks,
        steps_per_dispatch=4,
        tables=[word_table(_TOKEN_IDS, verify=optimizer is not None)] if sparse_embeddings else [],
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
    learning_rate: float = 2.5e-4,
    blend: float = 0.8,
    max_tokens: int = 128,
    remat: bool = False,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    mesh: Mesh | None = None,
) -> SentenceEncoder:
    """Fine-tunes an encoder so that texts of one label get near vectors, and returns the new one.

    This is what `classify.train(fine_tune=True)` calls. The embedding tables stay as they are, and
    there is no dropout. On a terminal it shows a progress bar.

    Args:
        encoder: The encoder to start from, which is not changed.
        texts: The texts.
        labels: One for each text, [texts]; or booleans [texts, labels] for multi-label data.
        steps: By default 3 epochs' worth, but at least 5 and at most 1,000.
        batch_size: About how many texts make a step. Every two of them are compared.
        learning_rate: Its peak.
        blend: The share of the weights' change to keep, up to 1. Going part of the way back to
            the pretrained weights undoes overfitting (Wortsman and others, 2022).
        max_tokens: How much of each text is learnt from, which bounds a step's time and memory.
            The new encoder still reads as far as the old one.
        remat: As for `train`.
        seed: For the order.
        callbacks: As for `fit`.
        mesh: As for `train`.
    """
    require_not_forked()
    require_counts(batch_size=batch_size)
    require_number("learning_rate", learning_rate, positive=True)
    texts, mesh = as_texts(texts), data_parallel(mesh)
    batches = max(math.ceil(len(texts) / batch_size), 1)
    if steps is None:
        steps = min(max(_EPOCHS * batches, _FEWEST_STEPS), _MOST_STEPS)
    require_counts(steps=steps)
    if not 0 < blend <= 1:
        raise JaxnlpError(f"blend must be above 0 and at most 1; got {blend}")
    source = label_batches(
        encoder,
        texts,
        labels,
        batch_size=batch_size,
        epochs=math.ceil(steps / batches),
        max_tokens=max_tokens,
        seed=seed,
    )
    classes = np.shape(labels)[1] if np.ndim(labels) == 2 else len(np.unique(labels))
    result = fit(
        _split_rows(_contrastive_loss(classes), mesh),
        SentenceModel(for_training(encoder.params, dropout=0, remat=remat), encoder.pooling),
        adamw(learning_rate, steps, "encoder.embeddings", momentum=_MOMENTUM),
        source,
        steps=steps,
        key=seed,
        callbacks=[ProgressBar("Tuning the encoder"), *callbacks],
        steps_per_dispatch=1,
        tables=[word_table(_TOKEN_IDS, verify=False)],  # so that no step touches the whole table
        mesh=mesh,
    )
    tuned = _trained(encoder, result)
    old = on_one_device((encoder.params.layers, encoder.pooling))
    layers, pooling = _blend((tuned.params.layers, tuned.pooling), old, float(blend))
    return tuned.replace(params=tuned.params.replace(layers=layers), pooling=pooling)


@jax.jit
def _blend(new: PyTree, old: PyTree, share: float) -> PyTree:
    return jax.tree.map(lambda new, old: old + share * (new - old), new, old)


@lru_cache(maxsize=16)
def _contrastive_loss(classes: int) -> Callable[..., jax.Array]:
    """Returns the loss for so many classes. Cached, so that `fit` reuses its compiled step.

    To outweigh more rival classes in a softmax, a logit must grow as the logarithm of their number.
    """
    return partial(sentence.contrastive_loss, scale=2 * math.log(classes + 1))


@lru_cache(maxsize=16)
def _split_rows(loss: Callable[..., jax.Array], mesh: Mesh | None) -> Callable[..., jax.Array]:
    """Returns the loss with a batch's rows of tokens shared among the devices.

    `fit` splits a batch by example, but a packed row holds several. The pairs are still taken from
    the whole batch, so the number of devices changes no result.
    """
    if mesh is None:
        return loss

    def split(rows: jax.Array) -> jax.Array:
        rows = jnp.pad(rows, [(0, -len(rows) % mesh.size), (0, 0)])
        return jax.lax.with_sharding_constraint(rows, NamedSharding(mesh, PartitionSpec(AXIS)))

    def split_loss(params: SentenceModel, batch: tuple[Texts, Any], key: jax.Array) -> jax.Array:
        texts, alike = batch
        return loss(params, (texts._replace(tokens=jax.tree.map(split, texts.tokens)), alike), key)

    return split_loss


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
