"""The commands that train classifiers."""

from typing import Annotated

from cyclopts import Parameter

from jaxnlp.cli.classify.options import Training
from jaxnlp.cli.inputs import ReadingLabels
from jaxnlp.cli.output import Json, show, show_json, tell
from jaxnlp.cli.running import Running
from jaxnlp.files import LabelledTexts, LabelOptions, read_labelled


def train(
    *data: Annotated[str, Parameter(required=True)],
    out: str,
    validation: str | None = None,
    patience: int | None = None,
    json: Json = False,
    training: Training | None = None,
    reading: ReadingLabels = None,
    running: Running | None = None,
) -> None:
    """Train on labelled texts, save the model and print a held-out score.

    Args:
        data: Tables, folders with a folder for each label, or - for standard input.
        out: The folder to save the model as.
        validation: A file of examples that are scored after each epoch and never trained on.
        patience: Stop when the validation accuracy has not risen for so many epochs.
    """
    from jaxnlp.classify.tables.learning import train_table

    training = training or Training()
    with (running or Running()).session(out, [*data, validation, training.vectors]) as session:
        examples = _read_and_summarize(data, reading)
        trained = train_table(
            examples,
            reading,
            out=out,
            validation=validation,
            patience=patience,
            callbacks=session.callbacks,
            **training.arguments(),
            **session.options,
        )
    if not session.is_first:
        return
    model, measure = trained.model, trained.measure
    sizes = {"examples": len(examples.texts), "labels": len(model.labels)}
    sizes["features"] = len(model.features)
    tell(f"Saved {out}: {', '.join(f'{size:,} {name}' for name, size in sizes.items())}")
    if json:
        show_json(sizes | {"held_out": {measure: trained.score, "examples": trained.scored}})
    elif trained.scored:
        name = measure.replace("_f1", " F1")
        show(f"held-out {name} {trained.score:.3f} on {trained.scored:,} examples")


def cross_validate(
    *data: Annotated[str, Parameter(required=True)],
    folds: int = 5,
    json: Json = False,
    training: Training | None = None,
    reading: ReadingLabels = None,
) -> None:
    """Score every text with a model trained on the other folds.

    Args:
        data: Labelled texts.
        folds: How many parts to split them into.
    """
    from jaxnlp import classify

    examples = _read_and_summarize(data, reading)
    arguments = (training or Training()).arguments()
    result = classify.cross_validate(examples.texts, examples.labels, folds=folds, **arguments)
    if json:
        by_fold = [fold.accuracy for fold in result.folds]
        show_json(result.pooled.to_dict() | {"fold_accuracies": by_fold})
    else:
        show(result)


def _read_and_summarize(data: tuple[str, ...], options: LabelOptions | None) -> LabelledTexts:
    examples = read_labelled(data, options)
    for line in examples.summary().split("\n"):
        tell(line)
    return examples
