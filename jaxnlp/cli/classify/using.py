"""The commands that use a saved classifier."""

import dataclasses
from typing import Annotated

from cyclopts import Parameter

from jaxnlp.cli.inputs import Reading, ReadingLabels, text_source
from jaxnlp.cli.output import Json, show, show_json, tell
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.tables.output import OutputFormat, printable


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
        output: A .csv, .tsv, .jsonl or .xlsx file, or - for standard output.
        output_format: Told from the output's name by default.
        top: Give this many of the likeliest labels.
        threshold: Give no label whose probability is below this, and add the best guess.
    """
    from jaxnlp.classify import predict_rows, predict_table

    source = text_source(texts, input)
    if output or output_format:
        predict_table(
            model,
            source,
            output or "-",
            reading,
            top=top,
            threshold=threshold,
            output_format=output_format,
        )
        return
    for prediction in predict_rows(model, source, reading, top=top, threshold=threshold):
        if json:
            show_json(prediction.fields)
        else:
            print("\t".join(printable(str(label)) for label in prediction.labels))


def evaluate(
    model: str,
    /,
    *data: Annotated[str, Parameter(required=True)],
    precision: float | None = None,
    report: str | None = None,
    json: Json = False,
    reading: ReadingLabels = None,
) -> None:
    """Score a model on labelled texts, which are read as its training data was.

    Args:
        model: A saved model.
        data: Labelled texts that it was not trained on.
        precision: Find the threshold that reaches this precision on new texts, such as 0.95.
        report: An .html file to write, with the weakest labels, their mistakes and charts.
    """
    from jaxnlp.classify import evaluate_table
    from jaxnlp.classify.evaluation.coverage import require_precision

    if precision is not None:
        require_precision(precision)
    scores = evaluate_table(model, data, reading, report=report)
    if report:
        tell(f"Wrote {report}")
    if json:
        show_json(scores.to_dict(precision))
        return
    show(scores)
    if precision is not None:
        show(f"\n{scores.describe_threshold(precision)}")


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
        top: How many words or n-grams to list.
        tfidf: Labelled texts; lists each label's n-grams of highest mean TF-IDF in them.
    """
    from jaxnlp import classify
    from jaxnlp.classify import list_ngrams
    from jaxnlp.files.streams import input_file

    if text is not None and tfidf:
        raise JaxnlpError("give either a text or --tfidf FILE")
    classifier = classify.load(model)
    if text == "-":
        with input_file("-", reading.encoding if reading else None) as source:
            text = source.read_text()
    if text is not None:
        explanation = classifier.explain(text, label=label, top=top)
        if json:
            show_json(dataclasses.asdict(explanation))
        else:
            show(explanation)
        return
    lists = list_ngrams(classifier, tfidf, reading, label=label, top=top)
    if json:
        show_json({name: list(map(dataclasses.asdict, found)) for name, found in lists.items()})
    else:
        show("\n\n".join("\n".join(map(str, [name, *found])) for name, found in lists.items()))
