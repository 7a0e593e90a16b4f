"""A trained classifier: a featurizer, a model and labels."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxnlp.classify import inference, storage
from jaxnlp.classify.architectures import Architecture, Layered
from jaxnlp.classify.evaluation import explanations
from jaxnlp.classify.evaluation.explanations import Contribution, Explanation
from jaxnlp.classify.evaluation.report import NGRAMS, Report, make_report
from jaxnlp.classify.evaluation.scores import Evaluation, score
from jaxnlp.classify.features import (
    NgramsAndVectors,
    count_known,
    ngrams_of,
    transform,
    transform_by_chunk,
)
from jaxnlp.classify.labels import Label, LabelSet, as_examples
from jaxnlp.classify.record import TrainingRecord
from jaxnlp.errors import JaxnlpError, notify
from jaxnlp.files.streams import PathLike
from jaxnlp.models.sparse import SparseRows
from jaxnlp.text import Tfidf
from jaxnlp.text.inputs import as_texts, split_into_chunks
from jaxnlp.threads import in_threads
from jaxnlp.trees import require_same_shapes


@dataclass(frozen=True)
class Predictions:
    """What `Classifier.classify` returns.

    Attributes:
        labels: A label for each text, or a list for each.
        probabilities: [texts, classes].
        known_ngrams: How many features each text has, [texts]; a sentence vector counts as one.
            With none, its label is a guess.
    """

    labels: list[Any]
    probabilities: np.ndarray
    known_ngrams: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """A trained classifier. Wherever a method takes texts, a bare string is one text.

    Attributes:
        architecture: The kind of model, with its options.
        params: A plain pytree, for `apply` in the module of `jaxnlp.models` of the same name.
        features: The fitted featurizer, which turns texts into the model's inputs.
        label_set: The labels, and how logits become probabilities and decisions.
        training: What was measured while it was trained.
        reading: How its training table was read, such as the columns; empty if there was none.

    >>> from jaxnlp import classify
    >>> classify.train(["great film", "awful film"], ["+", "-"]).save("model")
    >>> model = classify.load("model")
    >>> model.labels, model.predict("great"), model.predict_proba("great").shape
    (['+', '-'], ['+'], (1, 2))
    """

    architecture: Architecture
    params: Any
    features: Any
    label_set: LabelSet
    training: TrainingRecord
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Classifier {self.architecture}, {len(self.label_set)} labels, {self._inputs()}>"

    def _inputs(self) -> str:
        ngrams = ngrams_of(self.features)
        inputs = f"{len(ngrams):,} features" if isinstance(ngrams, Tfidf) else type(ngrams).__name__
        if isinstance(self.features, NgramsAndVectors):
            inputs += f" and the vectors of {self.features.encoder.checkpoint.name}"
        return inputs

    @property
    def labels(self) -> list[Label]:
        """The labels of the training data, sorted."""
        return list(self.label_set.names)

    def replace(self, *, params: Any = None, label_set: LabelSet | None = None) -> "Classifier":
        """Returns the classifier with other parameters or labels, of the same shapes and number."""
        params = self.params if params is None else params
        label_set = self.label_set if label_set is None else label_set
        require_same_shapes(params, self.params, "params")
        if len(label_set) != len(self.label_set):
            raise JaxnlpError(f"the model has {len(self.label_set)} labels, not {len(label_set)}")
        return dataclasses.replace(self, params=inference.on_device(params), label_set=label_set)

    def featurize(self, texts: Iterable[str] | str) -> SparseRows:
        """Returns the texts as the inputs for the model's `apply`."""
        rows = transform(self.features, as_texts(texts))
        return SparseRows(rows.data, rows.indices, rows.indptr)

    def logits(self, texts: Iterable[str] | str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the logits [texts, classes], and each text's number of known n-grams."""
        chunks = split_into_chunks(as_texts(texts))
        if not chunks[0]:
            return np.zeros((0, len(self.label_set)), np.float32), np.zeros(0, int)
        copies = self._copies_for_many_texts if len(chunks) > 1 else []
        rows_of_chunk = transform_by_chunk(self.features, chunks)

        def run(number: int) -> tuple[np.ndarray, np.ndarray]:
            rows = rows_of_chunk(number)
            if copies:
                params = copies[number % len(copies)]
                logits = inference.logits_on_device(self.architecture, params, rows)
            else:
                logits = inference.logits_of(self.architecture, self.params, rows)
            return logits[:, : len(self.label_set)], count_known(self.features, rows)

        logits, known = zip(*in_threads(run, range(len(chunks))), strict=True)
        return np.concatenate(logits), np.concatenate(known)

    @cached_property
    def _copies_for_many_texts(self) -> list[Any]:
        return inference.copies_for_many_texts(self.architecture, self.params)

    def _logits_with_notice(self, texts: Iterable[str] | str) -> np.ndarray:
        logits, known = self.logits(texts)
        if not known.all():
            notify(
                f"{np.sum(known == 0):,} of {len(known):,} texts have no known n-gram, so their "
                "labels are guesses; Classifier.classify tells which"
            )
        return logits

    def predict(self, texts: Iterable[str] | str) -> list[Any]:
        """Returns a label for each text; a list for each, if the model was trained on lists."""
        return self.label_set.decode(self.label_set.decide(self._logits_with_notice(texts)))

    def predict_proba(self, texts: Iterable[str] | str) -> np.ndarray:
        """Returns probabilities [texts, classes], in the order of `labels`."""
        return self.label_set.probabilities(self._logits_with_notice(texts))

    def classify(self, texts: Iterable[str] | str) -> Predictions:
        """Returns labels, probabilities and how much of each text was recognised, in one pass."""
        logits, known = self.logits(texts)
        labels = self.label_set
        return Predictions(
            labels.decode(labels.decide(logits)), labels.probabilities(logits), known
        )

    def evaluate(self, texts: Iterable[str], labels: Iterable[Any]) -> Evaluation:
        """Returns accuracy, F1, calibration and precision against coverage on labelled texts."""
        texts, labels = as_examples(texts, labels)
        logits, known = self.logits(texts)
        return score(*self._decide(logits), known, labels, self.label_set, texts)

    def _decide(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.label_set.probabilities(logits), self.label_set.decide(logits)

    def report(
        self, texts: Iterable[str], labels: Iterable[Any], *, places: Iterable[object] | None = None
    ) -> Report:
        """Returns a page of the weakest labels, their mistakes, thresholds and charts.

        `places` says where each text is, such as its row number. By default its index is shown.
        """
        texts, labels = as_examples(texts, labels)
        architecture, _ = self._built_in("a report")
        logits, known = self.logits(texts)
        return make_report(
            *self._decide(logits),
            known,
            labels,
            self.label_set,
            explain=lambda i, label, top: self.explain(texts[i], label=label, top=top),
            texts=texts,
            places=None if places is None else list(places),
            model=f"{architecture.name} model, {self._inputs()}",
            training=self.training,
            ngrams=self.top_ngrams(NGRAMS),
        )

    def explain(
        self, text: str, *, label: Label | None = None, top: int | None = None
    ) -> Explanation:
        """Returns what each word of a text adds to a label's score.

        Args:
            text: One string.
            label: The label to explain; by default the likeliest.
            top: List only so many words, and give the rest as a remainder.
        """
        if not isinstance(text, str):
            raise JaxnlpError(f"explain takes one string; got {type(text).__name__}")
        architecture, _ = self._built_in("an explanation")
        model = architecture, self.params, self.features, self.label_set
        return explanations.explain(*model, text, label, top)

    def top_ngrams(self, top: int = 10) -> dict[Label, list[Contribution]]:
        """Returns each label's strongest n-grams, by the product of the weight matrices.

        That product leaves the activations out, so for an MLP it is only a guide.
        """
        architecture, tfidf = self._built_in("top_ngrams")
        return explanations.top_ngrams(architecture.layers(self.params), tfidf, self.label_set, top)

    def top_tfidf(self, texts: Iterable[str] | str, top: int = 10) -> list[Contribution]:
        """Returns the n-grams of highest mean value in some texts, such as those of one label."""
        _, tfidf = self._built_in("top_tfidf")
        rows = tfidf.transform(texts)
        totals = np.bincount(rows.indices, rows.data)
        columns = np.flatnonzero(totals)
        means = totals[columns] / max(1, rows.shape[0])
        return explanations.strongest(tfidf, columns, means, top, by=means)

    def top_tfidf_by_label(
        self, texts: Iterable[str], labels: Iterable[Any], top: int = 10
    ) -> dict[Label, list[Contribution]]:
        """Returns `top_tfidf` of each label's texts."""
        groups: dict[Label, list[str]] = {}
        for text, label in zip(*as_examples(texts, labels), strict=True):
            for name in label if isinstance(label, list) else [label]:
                groups.setdefault(name, []).append(text)
        return {name: self.top_tfidf(groups[name], top) for name in sorted(groups, key=str)}

    def save(self, folder: PathLike) -> None:
        """Writes a model folder, whole or not at all. It includes any encoder, so it works offline.

        A folder holds no code, so a classifier with a featurizer, model or labels of your own is
        refused. `pickle` keeps such a one, for programs that can import those classes.
        """
        advice = "; a model folder holds no code, so keep this classifier with pickle"
        architecture, _ = self._built_in("saving", advice)
        if type(self.label_set) is not LabelSet:
            raise JaxnlpError(f"saving needs a plain LabelSet{advice}")
        parts = self.params, self.features, self.label_set, self.training, self.reading
        storage.save(folder, architecture, *parts)

    @classmethod
    def load(cls, folder: PathLike) -> "Classifier":
        """Opens a saved classifier, and returns it."""
        architecture, params, features, labels, training, reading = storage.load(folder)
        return cls(architecture, inference.on_device(params), features, labels, training, reading)

    def _built_in(self, job: str, advice: str = "") -> tuple[Layered, Tfidf]:
        """Returns the model and the n-grams, for a job that must know their insides."""
        ngrams = ngrams_of(self.features)
        if isinstance(self.architecture, Layered) and isinstance(ngrams, Tfidf):
            return self.architecture, ngrams
        raise JaxnlpError(f"{job} needs a built-in model and featurizer{advice}")


load = Classifier.load
