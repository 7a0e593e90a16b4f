"""Scoring and inspecting a classifier on tables, which are read as its training data was."""

import os
from collections.abc import Iterable

from jaxnlp.classify.classifier import Classifier
from jaxnlp.classify.evaluation.explanations import Contribution
from jaxnlp.classify.evaluation.scores import Evaluation
from jaxnlp.classify.labels import Label
from jaxnlp.errors import JaxnlpError
from jaxnlp.files import LabelOptions, read_labelled
from jaxnlp.files.stored.model_folder import model_files
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.labelled import as_paths
from jaxnlp.files.writing import require_separate


def evaluate_table(
    model: Classifier | PathLike,
    data: PathLike | Iterable[PathLike],
    options: LabelOptions | None = None,
    *,
    report: PathLike | None = None,
) -> Evaluation:
    """Returns a classifier's scores on labelled tables, read as its training data was.

    Args:
        model: A classifier, or the folder of one.
        data: What `read_labelled` takes.
        options: How to read the files, where they differ from the training data.
        report: An .html file to write, with the weakest labels, their mistakes and charts.
    """
    if report is not None and not os.fspath(report).lower().endswith((".html", ".htm")):
        raise JaxnlpError(f"the report's name must end in .html; got {report}")
    paths = as_paths(data)
    require_separate([report], paths)
    classifier = open_model(model, output=report)
    texts, labels = examples = read_labelled(paths, options, like=classifier.reading)
    if report is None:
        return classifier.evaluate(texts, labels)
    places = list(map(examples.describe_place, range(len(texts))))
    page = classifier.report(texts, labels, places=places)
    page.save(report)
    return page.scores


def list_ngrams(
    model: Classifier | PathLike,
    data: PathLike | None = None,
    options: LabelOptions | None = None,
    *,
    label: Label | None = None,
    top: int = 10,
) -> dict[Label, list[Contribution]]:
    """Returns each label's strongest n-grams, or those of highest mean TF-IDF in a table.

    Args:
        model: A classifier, or the folder of one.
        data: Labelled texts. Without them, the n-grams are ranked by the model's weights.
        options: How to read the file, where it differs from the training data.
        label: Return only this label's list.
        top: How many n-grams a list has.
    """
    classifier = open_model(model)
    if data is None:
        lists = classifier.top_ngrams(top)
    else:
        examples = read_labelled(data, options, like=classifier.reading)
        lists = classifier.top_tfidf_by_label(*examples, top=top)
    if label is None:
        return lists
    wanted, find = classifier.label_set.require(label), classifier.label_set.find
    found = next((each for name, each in lists.items() if find(name) == wanted), [])
    return {classifier.labels[wanted]: found}


def open_model(model: Classifier | PathLike, output: PathLike | None = None) -> Classifier:
    """Returns the classifier, or loads it after checking that `output` is none of its files."""
    if isinstance(model, Classifier):
        return model
    require_separate([output], model_files(model))
    return Classifier.load(model)
