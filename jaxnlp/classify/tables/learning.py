"""Training a classifier on tables, with a score on texts that it has not seen."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from jaxnlp.classify.classifier import Classifier
from jaxnlp.classify.training.cross_validation import cross_validate
from jaxnlp.classify.training.train import train
from jaxnlp.errors import JaxnlpError, notify, option
from jaxnlp.files import LabelledTexts, LabelOptions, read_labelled
from jaxnlp.files.stored.model_folder import model_files, require_replaceable
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.labelled import as_paths
from jaxnlp.files.writing import require_separate
from jaxnlp.training import Callback, EarlyStopping

ENOUGH_TO_SCORE = 1000  # examples
FEWEST_FOR_ONE_SPLIT = 100  # with fewer examples, a score from a part of them is mostly chance
FOLDS = 5
PATIENT_EPOCHS = 100  # the most that a run with `patience` takes by default


@dataclasses.dataclass(frozen=True)
class TrainedTable:
    """A classifier that was trained on a table, with its score on texts that it had not seen.

    Attributes:
        model: The classifier, which remembers how the table was read.
        examples: What was read.
        measure: "accuracy", or "micro_f1" if a text may have several labels.
        score: That measure, or None if there were too few examples to hold any out.
        scored: How many examples it was measured on.
    """

    model: Classifier
    examples: LabelledTexts = dataclasses.field(repr=False)
    measure: str
    score: float | None
    scored: int


def train_table(
    data: PathLike | Iterable[PathLike] | LabelledTexts,
    options: LabelOptions | None = None,
    *,
    out: PathLike | None = None,
    validation: PathLike | None = None,
    patience: int | None = None,
    weight_column: str | None = None,
    on_read: Callable[[LabelledTexts], object] | None = None,
    callbacks: Sequence[Callback] = (),
    **training: Any,
) -> TrainedTable:
    """Trains a classifier on one table or several, and returns it with a held-out score.

    Args:
        data: What `read_labelled` takes, or what it returned.
        options: How to read the files, where they do not make that plain.
        out: A folder to save the model as, which is checked before training.
        validation: A file of examples that are scored after each epoch and never trained on.
        patience: Stop when the validation accuracy has not risen for so many epochs.
        weight_column: The column that holds each row's `sample_weight`.
        on_read: Is given the examples before training starts, as for printing their `summary()`.
        callbacks: As for `train`.
        **training: Further keywords for `train`, such as `encoder` and `fine_tune`.

    >>> from pathlib import Path
    >>> rows = "".join(f"{i},good {i},pos\\n{i},bad {i},neg\\n" for i in range(5))
    >>> _ = Path("notes.csv").write_text("shop,note,mood\\n" + rows)
    >>> trained = train_table("notes.csv", LabelOptions(text_column="note", label_column="mood"))
    >>> trained.model.predict("good"), trained.measure, trained.scored
    (['pos'], 'accuracy', 10)
    """
    if patience is not None and validation is None:
        raise JaxnlpError(f"{option('patience')} needs {option('validation')}")
    if weight_column is not None and isinstance(data, LabelledTexts):
        raise JaxnlpError("these examples are already read; give weight_column to read_labelled")
    paths = [] if isinstance(data, LabelledTexts) else as_paths(data)
    if out is not None:
        require_replaceable(out)
        require_separate(model_files(out), [*paths, validation])
        require_separate([out], [encoder_folder(training)])
    if isinstance(data, LabelledTexts):
        examples = data
    else:
        examples = read_labelled(paths, options, weight_column=weight_column)
    if on_read:
        on_read(examples)
    held = read_labelled(validation, options, like=examples.reading) if validation else None
    if held and (seen := sum(map(set(examples.texts).__contains__, held.texts))):
        notify(
            f"{seen:,} of the {len(held.texts):,} validation texts are also training texts, "
            "which flatters the score"
        )
    training = with_weights(training, examples)
    if training.get("encoder") is not None:  # chosen and loaded once, if the score takes more runs
        from jaxnlp.encoders.sentences import as_encoder

        training["encoder"] = as_encoder(training["encoder"], examples.texts)
    if patience is not None:
        stopping = EarlyStopping(patience, monitor="validation_accuracy", mode="max")
        callbacks = [*callbacks, stopping]
        if training.get("epochs") is None:
            training["epochs"] = PATIENT_EPOCHS

    model = train(examples.texts, examples.labels, validation=held, callbacks=callbacks, **training)
    model = dataclasses.replace(model, reading=dict(examples.reading))
    measure = "micro_f1" if model.label_set.is_multiple else "accuracy"
    if jax.process_index() > 0:  # of several hosts, the first saves and scores
        return TrainedTable(model, examples, measure, None, 0)
    if out is not None:
        model.save(out)
    # Tuning an encoder for every fold would take several times as long as the training itself.
    is_one_split_enough = len(examples.texts) >= FEWEST_FOR_ONE_SPLIT or training.get("fine_tune")
    if held:
        score, scored = getattr(model.evaluate(held.texts, held.labels), measure), len(held.texts)
    elif model.training.held_out and is_one_split_enough:
        score, scored = model.training.held_out.score, model.training.held_out.examples
    else:
        score, scored = _score_by_training_again(examples, measure, training)
    return TrainedTable(model, examples, measure, score, scored)


def with_weights(training: dict[str, Any], examples: LabelledTexts) -> dict[str, Any]:
    """Returns the keywords for `train`, with any weights that were read as `sample_weight`."""
    if examples.weights is None:
        return training
    if training.get("sample_weight") is not None:
        raise JaxnlpError("give either weight_column or sample_weight")
    return training | {"sample_weight": examples.weights}


def encoder_folder(training: dict[str, Any]) -> PathLike | None:
    """Returns the name or folder of the encoder that these keywords for `train` would load."""
    encoder = training.get("encoder")
    return encoder if isinstance(encoder, str | os.PathLike) else None


def _score_by_training_again(
    examples: LabelledTexts, measure: str, training: dict[str, Any]
) -> tuple[float | None, int]:
    """Returns a score and its number of examples, for a run that held too little out."""
    texts, labels = examples
    training = {key: value for key, value in training.items() if key != "mesh"}
    try:
        with jax.default_device(jax.local_devices()[0]):  # other hosts take no part
            if len(texts) >= FOLDS * ENOUGH_TO_SCORE:  # then one split is enough
                again = train(texts, labels, validation=ENOUGH_TO_SCORE / len(texts), **training)
                assert again.training.held_out
                return again.training.held_out.score, again.training.held_out.examples
            scores = cross_validate(texts, labels, folds=min(FOLDS, len(texts)), **training).pooled
    except JaxnlpError as error:
        notify(f"there are too few examples for a held-out score ({error})")
        return None, 0
    return getattr(scores, measure), scores.examples
