"""`classify.train`: texts to features, features to batches, batches through `fit`."""

import dataclasses
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh
from scipy.sparse import csr_array

from jaxnlp.classify import batches
from jaxnlp.classify.architectures import Architecture, Bag, as_architecture
from jaxnlp.classify.classifier import Classifier
from jaxnlp.classify.held_out import HeldOut, as_if_unseen
from jaxnlp.classify.labels import ClassWeight, LabelSet, as_examples
from jaxnlp.classify.objective import Loss
from jaxnlp.classify.padding import padded_classes, round_up, unpad
from jaxnlp.classify.plan import make_plan
from jaxnlp.classify.pretrained import PretrainedRows, WordVectors, with_vectors
from jaxnlp.classify.record import TrainingRecord
from jaxnlp.classify.splits import ValidationData, split_examples
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.text import Tfidf, TfidfConfig
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.training import Callback, Table, Validation, fit

STEPS_PER_DISPATCH = 16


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
    for name, count in (("epochs", epochs), ("batch_size", batch_size)):
        require_count(name, 1 if count is None else count)
    require_count("microbatches", microbatches)
    require_count("seed", seed, minimum=0)
    texts, labels = as_examples(texts, labels)
    label_set = LabelSet.learn(labels)
    split = split_examples(texts, labels, label_set, class_weight, validation, calibrate, seed)
    config = features or architecture.default_features(split.texts, len(label_set))
    tfidf, matrix, pretrained = _featurize(split.texts, config, vectors)

    l2 = getattr(architecture, "l2", 0)
    describe = partial(_describe, architecture, label_set, tfidf)
    plan = make_plan(matrix, split, l2, describe, epochs, batch_size, microbatches)
    loss, held_out = Loss(architecture, len(label_set)), None
    if split.validation:
        validating, held_out = _validation_callbacks(loss, tfidf, *split.validation, mesh)
        callbacks = [validating, *callbacks, held_out]
    elif late := plan.late_examples:
        rows = matrix[-late:] if pretrained else as_if_unseen(matrix, late, config.shares)
        held_out = HeldOut(loss, rows, split.targets[-late:], split.weights[-late:])
        held_out.joins_after(plan.early_steps, probe=matrix[:late])
        callbacks = [*callbacks, held_out]
        # A margin inflates the logits, so it is only for runs whose scale is then measured.
        # It would also make a text that has either label seem sure of the commoner one.
        if not (optimizer or label_set.is_multiple or split.has_conflicts()):
            loss = dataclasses.replace(loss, margin=architecture.margin)
    del matrix

    width = padded_classes(len(label_set))
    table = Table(architecture.table, "inputs.features", batches.NO_FEATURE, distinct=True)
    result = fit(
        loss,
        _first_params(architecture, len(tfidf), width, split.targets, pretrained, seed),
        optimizer or _default_optimizer(architecture, width, plan.steps),
        plan.source,
        epochs=plan.epochs,
        key=seed,
        callbacks=callbacks,
        microbatches=microbatches,
        steps_per_dispatch=STEPS_PER_DISPATCH,
        reduction="sum",
        # A lone batch touches every row, and a dense step allows optimizers such as L-BFGS.
        tables=[table] * (plan.steps_per_epoch > 1),
        compute_dtype=compute_dtype,
        mesh=mesh,
    )

    found, scale = held_out.calibration(label_set) if held_out else None, 1.0
    if found and calibrate:
        label_set, scale = dataclasses.replace(label_set, threshold=found.threshold), found.scale
    layers = unpad(architecture.layers(result.params), len(tfidf), len(label_set), scale)
    params = jax.device_put(architecture.from_layers(layers))
    record = TrainingRecord.of(result, len(split.texts), found)
    return Classifier(architecture, params, tfidf, label_set, record)


def _featurize(
    texts: list[str], config: TfidfConfig, vectors: WordVectors | None
) -> tuple[Tfidf, csr_array, PretrainedRows | None]:
    tfidf, matrix = Tfidf.fit_transform(texts, config)
    if vectors is None:
        return tfidf, matrix, None
    tfidf, pretrained = with_vectors(tfidf, vectors)
    return tfidf, tfidf.transform(texts), pretrained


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
