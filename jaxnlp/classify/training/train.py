"""`classify.train`: strings to features, features through `fit`, and then calibration."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.classify import recipe
from jaxnlp.classify.architectures import Architecture, Model, as_architecture
from jaxnlp.classify.classifier import Classifier
from jaxnlp.classify.features import (
    FeatureChoice,
    NgramsAndVectors,
    WordVectors,
    as_if_unseen,
    learn_features,
    transform,
    with_word_vectors,
)
from jaxnlp.classify.labels import ClassWeight
from jaxnlp.classify.record import TrainingRecord
from jaxnlp.classify.sentence_vectors import SentenceVectors
from jaxnlp.classify.training.advice import notify_of_few_examples, notify_of_lost_labels
from jaxnlp.classify.training.fitting import Featurized, FitOptions, finished, fit_model
from jaxnlp.classify.training.splits import Examples, Split, ValidationData, split_examples
from jaxnlp.devices import require_not_forked
from jaxnlp.errors import JaxnlpError, option
from jaxnlp.files.streams import PathLike
from jaxnlp.training import Callback

if TYPE_CHECKING:
    from jaxnlp.encoders import SentenceEncoder


def train(
    texts: Iterable[str],
    labels: Iterable[Any],
    *,
    model: str | Model = "logistic",
    features: FeatureChoice = None,
    encoder: "PathLike | SentenceEncoder | None" = None,
    fine_tune: bool = False,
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
        encoder: A pretrained sentence encoder, whose vectors go beside the n-grams: a name on the
            Hugging Face hub, a folder, a loaded one, or "auto" to choose by the texts' language.
        fine_tune: Whether to tune a copy of the encoder on the labels first. That is slower, and
            usually more accurate. No score or calibration comes from a text that it was tuned on.
        vectors: Word vectors from `jaxnlp.embed`, for a bag model to start from.
        class_weight: "balanced", or a weight for some of the labels.
        sample_weight: A weight for each text, of which only the ratios count. Zero leaves it out.
        validation: `(texts, labels)`, or a share of the examples to set aside. They are scored
            after each epoch and never trained on.
        calibrate: Whether to fit the probabilities to unseen texts: the validation data, or else
            some examples that join the training only for its later epochs.
        epochs: By default 3, or 6 with an encoder. A small set gets more, and logistic regression
            on a very large one 2.
        batch_size: The mean number of texts in a microbatch.
        optimizer: It descends the sum of a batch's losses; row-wise Adagrad by default.
        seed: For the split, the order, the first weights and dropout.
        callbacks: As for `fit`. They see the model's run and not the encoder's, with parameters
            that are padded with unused rows and classes.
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
    if fine_tune and encoder is None:
        raise JaxnlpError(
            f"{option('fine_tune', True)} needs an encoder, such as {option('encoder', 'auto')}"
        )
    architecture = as_architecture(model, None if vectors is None else vectors.dim)
    options = FitOptions(epochs, batch_size, optimizer, seed, microbatches, compute_dtype, mesh)

    given = Examples.checked(texts, labels, sample_weight, class_weight)
    # With a single epoch, held-out texts would have no later one to join.
    split = split_examples(given, validation, calibrate and epochs != 1, seed)
    if encoder is not None:
        from jaxnlp.encoders.sentences import as_encoder  # slow to import

        encoder = as_encoder(encoder, given.texts)

    def featurize(split: Split) -> Featurized:
        found = _with_ngrams(split, features, vectors, architecture)
        if encoder is None:
            return found
        if not fine_tune:
            return _with_sentence_vectors(found, split, encoder, recipe.NGRAM_LENGTH)
        per_label = len(given) / len(given.label_set)
        length = recipe.NGRAM_LENGTH * per_label / (per_label + recipe.EXAMPLES_FOR_HALF_LENGTH)
        return _with_sentence_vectors(found, split, _tuned(encoder, split, options), length)

    if fine_tune and split.is_held.mean() > recipe.MOST_UNTUNED_SHARE:
        # The encoder cannot spare so many texts. So a first model only supplies the calibration.
        _, held_out = fit_model(architecture, split, featurize(split), options)
        inputs = featurize(split := split.with_none_held())
        result, _ = fit_model(architecture, split, inputs, options, callbacks)
    else:
        inputs = featurize(split)
        result, held_out = fit_model(architecture, split, inputs, options, callbacks)

    label_set = given.label_set
    calibration = held_out.calibration() if held_out else None
    if calibration and calibrate:
        label_set = calibration.applied_to(label_set)
    if held_out and class_weight is None:
        notify_of_lost_labels(split.training, held_out.examples, label_set.decide(held_out.logits))
    if encoder is None and features is None:
        notify_of_few_examples(given, calibration)
    params, label_set = finished(architecture, result.params, inputs.rows.shape[1], label_set)
    record = TrainingRecord.of(result, len(split.training), calibration)
    return Classifier(architecture, params, inputs.featurizer, label_set, record)


def _with_ngrams(
    split: Split, choice: FeatureChoice, vectors: WordVectors | None, architecture: Architecture
) -> Featurized:
    """Fits the featurizer, which sees no held-out text's label, and applies it to the examples."""
    texts, labels = split.training.texts, split.training.labels_once(~split.is_held)
    featurizer, rows = learn_features(choice, texts, labels, architecture)
    pretrained = None
    if vectors is not None:
        featurizer, pretrained = with_word_vectors(featurizer, vectors)
        rows = transform(featurizer, texts)
    if split.validation:
        unseen_rows = transform(featurizer, split.validation.texts)
    elif pretrained:  # whose vocabulary hardly depends on the texts
        unseen_rows = rows[split.is_scored]
    else:
        unseen_rows = as_if_unseen(featurizer, rows, split.is_held)[split.is_scored[split.is_held]]
    return Featurized(featurizer, rows, unseen_rows, pretrained)


def _with_sentence_vectors(
    found: Featurized, split: Split, encoder: "SentenceEncoder", ngram_length: float
) -> Featurized:
    """Returns the features with the encoder's vectors beside them."""
    fitted, vectors = SentenceVectors.fit_transform(encoder, split.training.texts)
    unseen = vectors[split.is_scored]
    if split.validation:
        unseen = fitted.transform(split.validation.texts)
    both = NgramsAndVectors(found.featurizer, fitted, ngram_length)
    rows, unseen_rows = both.join(found.rows, vectors), both.join(found.unseen_rows, unseen)
    return Featurized(both, rows, unseen_rows, found.pretrained)


def _tuned(encoder: "SentenceEncoder", split: Split, options: FitOptions) -> "SentenceEncoder":
    """Returns the encoder tuned on the training examples, except those that are held out."""
    from jaxnlp.encoders import tune

    examples = split.training[np.flatnonzero(~split.is_held)]
    return tune(encoder, examples.texts, examples.labels, seed=options.seed, mesh=options.mesh)
