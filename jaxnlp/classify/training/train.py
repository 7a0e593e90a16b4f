"""`classify.train`: strings to features, features through `fit`, and then calibration."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.classify import recipe
from jaxnlp.classify.architectures import Architecture, Layered, Model, OwnModel, as_architecture
from jaxnlp.classify.classifier import Classifier
from jaxnlp.classify.features import (
    FeatureChoice,
    PretrainedRows,
    WordVectors,
    as_if_unseen,
    learn_features,
    transform,
    with_vectors,
)
from jaxnlp.classify.labels import ClassWeight, LabelSet
from jaxnlp.classify.record import TrainingRecord
from jaxnlp.classify.training.batches import NO_FEATURE, Batches
from jaxnlp.classify.training.calibration import HeldOut, notify_of_lost_labels, validation_scores
from jaxnlp.classify.training.splits import Examples, ValidationData, split_examples
from jaxnlp.devices import require_not_forked
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.text import Tfidf
from jaxnlp.text.arrays import round_up
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.training import Callback, Table, fit
from jaxnlp.trees import checksum

_NEVER = -20.0  # the bias of a padding class, which leaves it no probability to speak of


def train(
    texts: Iterable[str],
    labels: Iterable[Any],
    *,
    model: str | Model = "logistic",
    features: FeatureChoice = None,
    vectors: WordVectors | None = None,
    class_weight: ClassWeight = None,
    sample_weight: Iterable[float] | None = None,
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
    """Trains a classifier on labelled texts, and returns it.

    Args:
        texts: Strings, such as a list or a pandas column.
        labels: A string or a number for each text, or a list of them for each.
        model: "logistic", "mlp" or "bag"; with options `Logistic(...)`, `MLP(...)` or `Bag(...)`;
            or a `Model` of your own.
        features: A `TfidfConfig`, a dict of changes to the default one, or a `Featurizer` of your
            own. By default words and word pairs, with character n-grams for short texts.
        vectors: Word vectors from `jaxnlp.embed`, for a bag model to start from.
        class_weight: "balanced", or a weight for some of the labels.
        sample_weight: A weight for each text, of which only the ratios count. Zero leaves it out.
        validation: `(texts, labels)`, or a share of the examples to set aside. They are scored
            after each epoch and never trained on.
        calibrate: Whether to fit the probabilities to unseen texts: the validation data, or else
            some examples that join the training only for its last third.
        epochs: By default 3, or more for a small set.
        batch_size: The mean number of texts in a microbatch.
        optimizer: It descends the sum of a batch's losses; row-wise Adagrad by default.
        seed: For the split, the order, the first weights and dropout.
        callbacks: As for `fit`. They see parameters padded with unused rows and classes.
        microbatches: As for `fit`.
        compute_dtype: As for `fit`.
        mesh: As for `fit`.

    >>> model = train(["great film", "awful film", "great food", "awful food"], ["+", "-"] * 2)
    >>> model.predict(["a great day", "an awful day"])
    ['+', '-']
    """
    require_not_forked()
    if not isinstance(vectors, WordVectors | None):
        raise JaxnlpError(f"vectors must come from jaxnlp.embed; got {type(vectors).__name__}")
    architecture = as_architecture(model, None if vectors is None else vectors.matrix.shape[1])
    for name, count in (("epochs", epochs), ("batch_size", batch_size)):
        require_count(name, 1 if count is None else count)
    require_count("microbatches", microbatches)

    # Strings to features. With a single epoch, held-out texts would have no later one to join.
    given = Examples.checked(texts, labels, sample_weight, class_weight)
    split = split_examples(given, validation, calibrate and epochs != 1, seed)
    examples, is_held = split.training, split.is_held
    featurizer, matrix = learn_features(
        features, examples.texts, examples.labels_once(~is_held), architecture
    )
    pretrained = None
    if vectors is not None:
        featurizer, pretrained = with_vectors(featurizer, vectors)
        matrix = transform(featurizer, examples.texts)

    # Features to batches.
    label_set, feature_count = examples.label_set, matrix.shape[1]
    outputs = architecture.padded_classes(len(label_set))
    usual_size = np.clip(
        len(examples) // recipe.FEWEST_BATCHES, recipe.SMALLEST_BATCH, recipe.BATCH_SIZE
    )
    size = batch_size or max(1, usual_size // microbatches)
    is_penalised = bool(getattr(architecture, "l2", 0))
    batches = Batches(matrix, examples.targets(outputs), examples.weights, size, is_penalised)
    batches.describe = partial(_describe, architecture, featurizer, given, is_held)
    steps_per_epoch = math.ceil(len(batches) / microbatches)
    epochs = epochs or max(recipe.FEWEST_EPOCHS, math.ceil(recipe.FEWEST_STEPS / steps_per_epoch))

    held_out = None
    if is_held.any():
        early_epochs = epochs - math.ceil(epochs * recipe.JOINING_SHARE)
        batches.hold_back(is_held, early_epochs)
        rows = matrix[is_held] if pretrained else as_if_unseen(featurizer, matrix, is_held)
        scored, rows = examples[np.flatnonzero(split.is_scored)], rows[split.is_scored[is_held]]
        held_out = HeldOut(architecture, scored, rows, step=early_epochs * steps_per_epoch)
    elif split.validation:
        rows = transform(featurizer, split.validation.texts)
        held_out = HeldOut(architecture, split.validation, rows, step=None)
        callbacks = [validation_scores(architecture, split.validation, rows, mesh), *callbacks]
    del matrix

    loss, default_optimizer = _loss_and_optimizer(architecture, outputs, epochs * steps_per_epoch)
    tables = []
    # A lone batch touches every row, and a dense step allows optimizers such as L-BFGS.
    if architecture.table is not None and steps_per_epoch > 1:
        verify = optimizer is not None or isinstance(architecture, OwnModel)
        tables = [Table(architecture.table, "0.features", NO_FEATURE, distinct=True, verify=verify)]
    result = fit(
        loss,
        _first_params(architecture, feature_count, outputs, examples, pretrained, seed),
        optimizer or default_optimizer,
        batches,
        epochs=epochs,
        key=seed,
        callbacks=[*callbacks, held_out] if held_out else callbacks,
        microbatches=microbatches,
        steps_per_dispatch=recipe.STEPS_PER_DISPATCH,
        reduction="sum",
        tables=tables,
        compute_dtype=compute_dtype,
        mesh=mesh,
    )

    calibration = held_out.calibration() if held_out else None
    if calibration and calibrate:
        label_set = calibration.applied_to(label_set)
    if held_out and class_weight is None:
        notify_of_lost_labels(examples, held_out.examples, label_set.decide(held_out.logits))
    params, label_set = _finished(architecture, result.params, feature_count, label_set)
    record = TrainingRecord.of(result, len(examples), calibration)
    return Classifier(architecture, params, featurizer, label_set, record)


@lru_cache(maxsize=16)
def _loss_and_optimizer(
    architecture: Architecture, outputs: int, steps: int
) -> tuple[Callable[..., jax.Array], optax.GradientTransformation]:
    """Returns the same two objects for equal arguments, so that `fit` reuses its compiled step."""
    return architecture.loss, architecture.optimizer(outputs, steps)


def _first_params(
    architecture: Architecture,
    features: int,
    outputs: int,
    examples: Examples,
    pretrained: PretrainedRows | None,
    seed: int,
) -> Any:
    """Returns the model's `init`. A built-in one gets unused rows, so that shapes recur."""
    # Unlike jax.random.key, this compiles nothing.
    bits = np.random.SeedSequence(seed).generate_state(2)
    key = jax.random.wrap_key_data(jax.device_put(bits), impl="threefry2x32")
    if not isinstance(architecture, Layered):
        return architecture.init(key, features, outputs)
    layers = list(architecture.layers(architecture.init(key, round_up(features), outputs)))
    bias, classes = np.array(layers[-1].bias), len(examples.label_set)
    bias[classes:] = _NEVER
    if examples.label_set.is_multiple:
        # Most labels are absent from most texts. Learning that would use up Adagrad's long steps.
        present = (examples.labels.sum(0) + 0.5) / (len(examples) + 1)
        bias[:classes] = np.log(present / (1 - present))
    layers[-1] = layers[-1].replace(bias=bias)
    if pretrained:
        layers[0] = layers[0].replace(weight=np.array(layers[0].weight))
        layers[0].weight[pretrained.columns] = pretrained.vectors
    return architecture.from_layers(layers)


def _finished(
    architecture: Architecture, params: Any, features: int, labels: LabelSet
) -> tuple[Any, LabelSet]:
    """Cuts a built-in model's padding off, and moves the labels' scale into its last layer."""
    if not isinstance(architecture, Layered):
        return jax.device_put(jax.device_get(params)), labels
    layers = jax.device_get(list(architecture.layers(params)))
    layers[0] = layers[0].replace(weight=layers[0].weight[:features])
    scale = np.float32(labels.scale)
    layers[-1] = jax.tree.map(lambda array: array[..., : len(labels)] * scale, layers[-1])
    return jax.device_put(architecture.from_layers(layers)), dataclasses.replace(labels, scale=1.0)


def _describe(
    architecture: Architecture, featurizer: Any, examples: Examples, is_held: np.ndarray
) -> dict[str, Any]:
    """Returns what a resumed run must share with the first."""
    is_tfidf = isinstance(featurizer, Tfidf)
    return {
        "the recipe": recipe.VERSION,
        "the model": str(architecture),
        "the label set": examples.label_set.names,
        "the vocabulary": fingerprint(featurizer.names) if is_tfidf else type(featurizer).__name__,
        "the texts": fingerprint(examples.texts),
        "the labels' and weights' checksum": checksum((examples.labels, examples.weights)),
        "the number of held-out texts": int(is_held.sum()),
    }
