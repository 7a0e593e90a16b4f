"""`jaxnlp classify ...`"""

import dataclasses
from typing import Annotated, Any, TypeAlias

from cyclopts import App, Group, Parameter

from jaxnlp.cli.classify_options import Training
from jaxnlp.cli.inputs import text_source
from jaxnlp.cli.output import Json, show, show_json, tell
from jaxnlp.cli.running import Running
from jaxnlp.errors import JaxnlpError
from jaxnlp.files import LabelledTexts, LabelOptions, TableOptions, read_labelled
from jaxnlp.files.tables.output import OutputFormat, printable

app = App(name="classify", help="Train a text classifier, and use it.")

ENOUGH_TO_SCORE = 1000  # examples

_READING = Parameter(name="*", group=Group("Reading the file", sort_key=2))
Reading: TypeAlias = Annotated[TableOptions | None, _READING]
ReadingLabels: TypeAlias = Annotated[LabelOptions | None, _READING]


@app.command(sort_key=0)
def train(
    data: str,
    /,
    *,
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
        data: A table, a folder with a folder for each label, or - for standard input.
        out: The folder to save the model as.
        validation: A file of examples that are scored after each epoch and never trained on.
        patience: Stop when the validation accuracy has not risen for so many epochs.
    """
    from jaxnlp import classify
    from jaxnlp.training import EarlyStopping

    if patience is not None and validation is None:
        raise JaxnlpError("--patience needs --validation")
    with (running or Running()).session(out) as session:
        examples = read_labelled(data, reading)
        held = read_labelled(validation, reading) if validation else None
        arguments, callbacks = (training or Training()).arguments(examples), session.callbacks
        if patience is not None:
            callbacks.append(EarlyStopping(patience, monitor="validation_accuracy", mode="max"))
            arguments["epochs"] = arguments["epochs"] or 100
        model = classify.train(
            examples.texts,
            examples.labels,
            validation=held,
            callbacks=callbacks,
            **arguments,
            **session.options,
        )
        if not session.is_first:
            return
        model.save(out)
    sizes = {"labels": len(model.labels), "features": len(model.features)}
    tell(
        f"Saved {out}: {len(examples.texts):,} examples, {sizes['labels']:,} labels, "
        f"{sizes['features']:,} features"
    )
    measure = "micro_f1" if model.label_set.is_multiple else "accuracy"
    if held:
        score, count = getattr(model.evaluate(*held), measure), len(held.texts)
    elif model.training.held_out:
        score, count = model.training.held_out.score, model.training.held_out.examples
    else:
        score, count = _score_by_training_again(examples, measure, arguments)
    if json:
        show_json(
            {
                "examples": len(examples.texts),
                **sizes,
                "held_out": {measure: score, "examples": count},
            }
        )
    elif count:
        show(f"held-out {measure.replace('_f', ' F')} {score:.3f} on {count:,} examples")


def _score_by_training_again(
    examples: LabelledTexts, measure: str, arguments: dict[str, Any]
) -> tuple[float | None, int]:
    """For a run that held nothing out. One split is enough for a large set."""
    import jax

    from jaxnlp import classify

    count = len(examples.texts)
    try:
        with jax.default_device(jax.local_devices()[0]):  # other hosts take no part
            if count >= 5 * ENOUGH_TO_SCORE:
                again = classify.train(*examples, validation=ENOUGH_TO_SCORE / count, **arguments)
                assert again.training.held_out
                return again.training.held_out.score, again.training.held_out.examples
            scores = classify.cross_validate(*examples, folds=min(5, count), **arguments).pooled
    except JaxnlpError as error:
        tell(f"note: there are too few examples for a held-out score ({error})")
        return None, 0
    return getattr(scores, measure), scores.examples


@app.command(sort_key=1)
def predict(
    model: str,
    /,
    *texts: str,
    input: str | None = None,
    output: str | None = None,
    output_format: OutputFormat | None = None,
    top: int | None = None,
    threshold: float | None = None,
    json: Json = False,
    reading: Reading = None,
) -> None:
    """Label texts: one label a line, or with --output the whole table with columns added.

    Args:
        model: A saved model.
        texts: The texts. Without any and without --input, standard input is read.
        input: A table, a file with a text on each line, a folder, or - for standard input.
        output: A .csv, .tsv or .jsonl file, or - for standard output.
        output_format: Told from the output's name by default.
        top: Give this many of the likeliest labels.
        threshold: Give no label whose probability is below this.
    """
    from jaxnlp import classify
    from jaxnlp.classify.tables import Selection, label_rows, write_labelled
    from jaxnlp.files.tables.unlabelled import open_texts

    source = text_source(texts, input)
    classifier, selection = classify.load(model), Selection(top, threshold)
    with open_texts(source, reading) as (table, column):
        if output or output_format:
            write_labelled(classifier, table, column, selection, output or "-", output_format)
            return
        for _, choice in label_rows(classifier, table, column, selection):
            if json:
                show_json(choice.fields)
            else:
                print("\t".join(printable(str(label)) for label in choice.labels))


@app.command(sort_key=2)
def evaluate(
    model: str,
    data: str,
    /,
    *,
    report: str | None = None,
    json: Json = False,
    reading: ReadingLabels = None,
) -> None:
    """Score a model on labelled texts.

    Args:
        model: A saved model.
        data: Labelled texts that it was not trained on.
        report: An .html file to write, with charts, n-grams and the most confident mistakes.
    """
    from jaxnlp import classify

    if report is not None and not report.lower().endswith((".html", ".htm")):
        raise JaxnlpError(f"the report's name must end in .html; got {report}")
    classifier, examples = classify.load(model), read_labelled(data, reading)
    if report is None:
        scores = classifier.evaluate(*examples)
    else:
        page = classifier.report(*examples)
        page.save(report)
        tell(f"Wrote {report}")
        scores = page.scores
    show_json(scores.to_dict()) if json else show(scores)


@app.command(sort_key=3)
def cross_validate(
    data: str,
    /,
    *,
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

    examples = read_labelled(data, reading)
    arguments = (training or Training()).arguments(examples)
    result = classify.cross_validate(*examples, folds=folds, **arguments)
    by_fold = [fold.accuracy for fold in result.folds]
    show_json(result.pooled.to_dict() | {"fold_accuracies": by_fold}) if json else show(result)


@app.command(sort_key=4)
def explain(
    model: str,
    text: str | None = None,
    /,
    *,
    label: str | None = None,
    top: int = 10,
    tfidf: str | None = None,
    json: Json = False,
    reading: ReadingLabels = None,
) -> None:
    """Show why a text gets its label or, without a text, each label's strongest n-grams.

    Args:
        model: A saved model.
        text: The text, or - for standard input.
        label: The label to explain; the likeliest by default.
        top: How many n-grams to list.
        tfidf: Labelled texts; lists each label's n-grams of highest mean TF-IDF in them.
    """
    from jaxnlp import classify
    from jaxnlp.files.streams import input_file

    if text is not None and tfidf:
        raise JaxnlpError("give either a text or --tfidf FILE")
    classifier = classify.load(model)
    if text == "-":
        with input_file("-", reading.encoding if reading else None) as source:
            text = source.read_text()
    if text is not None:
        explanation = classifier.explain(text, label=label, top=top)
        show_json(dataclasses.asdict(explanation)) if json else show(explanation)
        return
    if tfidf:
        lists = classifier.top_tfidf_by_label(*read_labelled(tfidf, reading), top=top)
    else:
        lists = classifier.top_ngrams(top)
    if label is not None:
        chosen = classifier.labels[classifier.label_set.require(label)]
        lists = {chosen: lists.get(chosen, [])}
    if json:
        show_json({name: list(map(dataclasses.asdict, found)) for name, found in lists.items()})
    else:
        show("\n\n".join("\n".join(map(str, [name, *found])) for name, found in lists.items()))
