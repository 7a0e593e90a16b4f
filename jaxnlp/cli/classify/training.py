"""The commands that train classifiers."""

from typing import Annotated

from cyclopts import Parameter

from jaxnlp.cli.classify.options import Training
from jaxnlp.cli.inputs import ReadingLabels
from jaxnlp.cli.output import Json, show, show_json, tell
from jaxnlp.cli.running import Running
from jaxnlp.files import LabelledTexts

ROWS_ON_SCREEN = 20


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
    from jaxnlp.classify import train_table

    training = training or Training()
    with (running or Running()).session(out, [*data, validation, *training.inputs()]) as session:
        trained = train_table(
            data,
            reading,
            out=out,
            validation=validation,
            patience=patience,
            on_read=_summarize,
            callbacks=session.callbacks,
            **training.arguments(),
            **session.options,
        )
    if not session.is_first:
        return
    model, measure = trained.model, trained.measure
    sizes = {"examples": len(trained.examples.texts), "labels": len(model.labels)}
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
    from jaxnlp.classify import audit_table
    from jaxnlp.training import ProgressBar

    result = audit_table(
        data,
        reading,
        folds=folds,
        on_read=_summarize,
        callbacks=[ProgressBar("Training a fold")],
        **(training or Training()).arguments(),
    ).cross_validation
    if json:
        by_fold = [fold.accuracy for fold in result.folds]
        show_json(result.pooled.to_dict() | {"fold_accuracies": by_fold})
    else:
        show(result)


def audit(
    *data: Annotated[str, Parameter(required=True)],
    output: str | None = None,
    top: int | None = None,
    folds: int = 5,
    json: Json = False,
    training: Training | None = None,
    reading: ReadingLabels = None,
) -> None:
    """List the rows whose label is probably wrong, the likeliest mistake first.

    Args:
        data: Labelled texts.
        output: A .xlsx, .csv, .tsv or .jsonl file for the list, or - for standard output.
        top: List only so many. By default a file or JSON gets all, and the screen the first 20.
        folds: How many models to train; each row is judged by one that did not see it.
    """
    from jaxnlp.classify import audit_table
    from jaxnlp.files.writing import require_separate
    from jaxnlp.training import ProgressBar

    training = training or Training()
    require_separate([output], training.inputs())
    found = audit_table(
        data,
        reading,
        output=output,
        top=top,
        folds=folds,
        on_read=_summarize,
        callbacks=[ProgressBar("Training a fold")],
        **training.arguments(),
    )
    tell(found.summary())
    if output and output != "-":
        tell(f"Wrote {output}")
    if json and output != "-":
        show_json(found.rows(top))
    elif not output and found.suspects:
        show(found.table(top or ROWS_ON_SCREEN))


def _summarize(examples: LabelledTexts) -> None:
    for line in examples.summary().split("\n"):
        tell(line)
