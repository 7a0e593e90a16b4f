"""`classify.train`: texts to features, features to batches, batches through `fit`."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.classify import batches, calibration
from jaxnlp.classify.architectures import Architecture, Bag, as_architecture
from jaxnlp.classify.classifier import Classifier
from jaxnlp.classify.held_out import HeldOut, as_if_unseen
from jaxnlp.classify.labels import ClassWeight, LabelSet, as_examples, select
from jaxnlp.classify.objective import Loss, with_penalties
from jaxnlp.classify.padding import padded_classes, round_up, unpad
from jaxnlp.classify.pretrained import PretrainedRows, WordVectors, with_vectors
from jaxnlp.classify.record import TrainingRecord
from jaxnlp.classify.splits import hold_out
from jaxnlp.errors import JaxnlpError, notify, require_count, some_of
from jaxnlp.text import Tfidf, TfidfConfig
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.training import Callback, Table, Validation, fit

BATCH_SIZE = 192
FEWEST_EPOCHS, FEWEST_STEPS, FEWEST_BATCHES = 3, 100, 16
STEPS_PER_DISPATCH = 16

ValidationData: TypeAlias = float | tuple[Iterable[str], Iterable[Any]] | None


def train(
    texts: Iterable[str],
    labels: Iterable[Any],
    *,
    model: str | Architecture = "logistic",
    features: TfidfConfig | None = None,
    vectors: WordVectors | None = None,
    class_weight: ClassWeight = None,
    validation: ValidationData = None,
    calibrate: bool = True,
    epochs: int | None = None,
    batch_size: int | None = None,
    optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    microbatches: int = 1,
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
) -> Classifier:
    """Trains a classifier.

    Args:
        texts: Strings, such as a list or a pandas column.
        labels: A string or a number for each text, or a list of them for each.
        model: "logistic", "mlp" or "bag"; or with options `Logistic(...)`, `MLP(...)`, `Bag(...)`.
        features: By default words and word pairs, with character n-grams for short texts.
        vectors: Word vectors from `jaxnlp.embed`, for a bag model to start from.
        class_weight: "balanced", or a weight for some of the labels.
        validation: `(texts, labels)`, or a share of the examples to set aside. They are scored
            after each epoch and never trained on.
        calibrate: Whether to scale the probabilities to suit unseen texts: the validation data,
            or else a few examples that join the training only for its last third.
        epochs: By default 3, or more for a small set.
        batch_size: The mean number of texts in a microbatch.
        optimizer: It descends the sum of a batch's losses; row-wise Adagrad by default.
        seed: For the split, the order, the first weights and dropout.
        callbacks: As for `fit`. They see parameters padded with unused rows and classes.
        microbatches: As for `fit`.
        compute_dtype: As for `fit`.
        mesh: As for `fit`.
    """
    architecture = _architecture(model, vectors)
    require_count("seed", seed, minimum=0)
    for name, count in (("epochs", epochs), ("batch_size", batch_size)):
        require_count(name, 1 if count is None else count)
    require_count("microbatches", microbatches)
    rng = np.random.default_rng(seed)
    texts, labels = as_examples(texts, labels)
    label_set = LabelSet.learn(labels)
    targets, _ = label_set.encode(labels)
    order, late, unseen = _split(texts, targets, label_set, validation, calibrate, rng)
    texts, targets = select(texts, order), targets[order]
    weights = label_set.example_weights(targets, class_weight)
    weights /= weights.mean()

    config = features or architecture.default_features(texts, len(label_set))
    tfidf, matrix = Tfidf.fit_transform(texts, config)
    pretrained = None
    if vectors is not None:
        tfidf, pretrained = with_vectors(tfidf, vectors)
        matrix = tfidf.transform(texts)
    size = batch_size or int(np.clip(len(texts) // FEWEST_BATCHES, 8, BATCH_SIZE)) // microbatches
    source = batches.prepare(matrix, targets, weights, max(1, size), late)
    if l2 := getattr(architecture, "l2", 0):
        source = dataclasses.replace(
            source, microbatches=with_penalties(source.microbatches[np.arange(len(source))], l2)
        )
    steps_per_epoch = math.ceil(len(source) / microbatches)
    epochs = epochs or max(FEWEST_EPOCHS, math.ceil(FEWEST_STEPS / steps_per_epoch))
    # With a single epoch there is no later one to join, so every example is early.
    early_epochs = epochs - math.ceil(epochs / 3)
    late *= early_epochs > 0
    source = dataclasses.replace(
        source,
        early_epochs=early_epochs,
        describe=partial(_describe, architecture, label_set, tfidf),
    )

    loss = Loss(architecture, len(label_set))
    held_out = None
    if unseen:
        validating, held_out = _validation_callbacks(loss, tfidf, *unseen, mesh)
        callbacks = [validating, *callbacks, held_out]
    elif late:
        rows = matrix[-late:] if pretrained else as_if_unseen(matrix, late, config.shares)
        held_out = HeldOut(loss, rows, targets[-late:], weights[-late:])
        held_out.joins_after(early_epochs * steps_per_epoch, probe=matrix[:late])
        callbacks = [*callbacks, held_out]
    del matrix

    width = padded_classes(len(label_set))
    table = Table(architecture.table, "inputs.features", batches.NO_FEATURE, distinct=True)
    result = fit(
        loss,
        _first_params(architecture, len(tfidf), width, targets, pretrained, seed),
        optimizer or _default_optimizer(architecture, width, epochs * steps_per_epoch),
        source,
        epochs=epochs,
        key=seed,
        callbacks=callbacks,
        microbatches=microbatches,
        steps_per_dispatch=STEPS_PER_DISPATCH,
        reduction="sum",
        # A lone batch touches every row, and a dense step allows optimizers such as L-BFGS.
        tables=[table] * (steps_per_epoch > 1),
        compute_dtype=compute_dtype,
        mesh=mesh,
    )

    found = held_out.calibration(label_set) if held_out else None
    if found and calibrate:
        label_set = dataclasses.replace(label_set, threshold=found.threshold)
    scale = found.scale if found and calibrate else 1.0
    layers = unpad(architecture.layers(result.params), len(tfidf), len(label_set), scale)
    params = jax.device_put(architecture.from_layers(layers))
    record = TrainingRecord.of(result, len(texts), found)
    return Classifier(architecture, params, tfidf, label_set, record)


def _validation_callbacks(
    loss: Loss, tfidf: Tfidf, texts: list[str], targets: np.ndarray, mesh: Mesh | None
) -> tuple[Validation, HeldOut]:
    rows, weights = tfidf.transform(texts), np.ones(len(texts), np.float32)
    source = batches.prepare(rows, targets, weights, batch_size=1024)
    validating = Validation(dataclasses.replace(loss, is_training=False), source, mesh=mesh)
    return validating, HeldOut(loss, rows, targets, weights)


def _first_params(
    architecture: Architecture,
    features: int,
    width: int,
    targets: np.ndarray,
    pretrained: PretrainedRows | None,
    seed: int,
) -> Any:
    layers = architecture.start(round_up(features), width, seed)
    if targets.ndim == 2:
        # Most labels are absent from most texts. Learning that would use up Adagrad's long steps.
        present = (targets.sum(0) + 0.5) / (len(targets) + 1)
        bias = np.pad(np.log(present / (1 - present)), (0, width - len(present)))
        layers[-1] = layers[-1].replace(bias=bias.astype(np.float32))
    if pretrained:
        layers[0].weight[pretrained.columns] = pretrained.vectors
    return architecture.from_layers(layers)


def _architecture(model: str | Architecture, vectors: WordVectors | None) -> Architecture:
    architecture = as_architecture(model)
    if vectors is None:
        return architecture
    if not (isinstance(architecture, Bag) and isinstance(vectors, WordVectors)):
        raise JaxnlpError('vectors must come from jaxnlp.embed, and go with model="bag"')
    return Bag(vectors.matrix.shape[1], is_pretrained=True)


def _split(
    texts: list[str],
    targets: np.ndarray,
    labels: LabelSet,
    validation: ValidationData,
    calibrate: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, int, tuple[list[str], np.ndarray] | None]:
    """The shuffled training examples; how many at their end join late; the validation data."""
    if validation is None:
        early, late = hold_out(targets, calibration.held_out_count(len(texts)) * calibrate, rng)
        return np.concatenate([early, late]), len(late), None
    if isinstance(validation, float) and 0 < validation < 1:
        kept, held = hold_out(targets, math.ceil(validation * len(texts)), rng)
        held_texts, held_targets = select(texts, held), targets[held]
    elif isinstance(validation, tuple | list) and len(validation) == 2:
        kept, _ = hold_out(targets, 0, rng)
        held_texts, held_labels = as_examples(*validation)
        held_targets, unknown = labels.encode(held_labels)
        if unknown:
            notify(f"validation leaves out labels that training lacks: {some_of(unknown)}")
        if labels.is_multiple:
            held_targets = held_targets[:, : len(labels)]
        else:
            known = np.flatnonzero(held_targets < len(labels))
            held_texts, held_targets = select(held_texts, known), held_targets[known]
    else:
        raise JaxnlpError(
            f"validation must be (texts, labels) or a share between 0 and 1; got {validation!r:.60}"
        )
    if not held_texts:
        raise JaxnlpError("no validation example has a label that is also trained on")
    return kept, 0, (held_texts, held_targets)


def _describe(architecture: Architecture, labels: LabelSet, tfidf: Tfidf) -> dict[str, Any]:
    return {
        "the model": str(architecture),
        "the label set": labels.names,
        "the vocabulary": fingerprint(tfidf.names),
    }


@lru_cache(maxsize=16)
def _default_optimizer(
    architecture: Architecture, outputs: int, steps: int
) -> optax.GradientTransformation:
    """The same object each time, so that `fit` reuses its compiled step."""
    return architecture.optimizer(outputs, steps)
