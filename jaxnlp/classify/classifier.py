"""A trained classifier."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxnlp.classify import explanations, storage
from jaxnlp.classify.architectures import Architecture
from jaxnlp.classify.explanations import Contribution, Explanation
from jaxnlp.classify.inference import logits_of, logits_on_device, runs_on_host
from jaxnlp.classify.labels import Label, LabelSet, as_examples
from jaxnlp.classify.padding import pad_classes
from jaxnlp.classify.record import TrainingRecord
from jaxnlp.classify.report import Report, make_report
from jaxnlp.classify.scores import Evaluation, score
from jaxnlp.devices import usable_devices
from jaxnlp.errors import JaxnlpError, notify
from jaxnlp.files.streams import PathLike
from jaxnlp.models.sparse import SparseRows
from jaxnlp.text import Tfidf
from jaxnlp.text.inputs import as_texts, split_into_chunks
from jaxnlp.threads import in_threads
from jaxnlp.trees import require_same_shapes


@dataclass(frozen=True)
class Predictions:
    """What `Classifier.classify` gives. A text with no known n-gram gets a guess."""

    labels: list[Any]  # a label for each text, or a list for each
    probabilities: np.ndarray  # [texts, classes]
    known_ngrams: np.ndarray  # [texts]


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """Wherever a method takes texts, a bare string is one text.

    Attributes:
        architecture: The kind of model, with its options.
        params: A plain pytree, for `apply` in the module of `jaxnlp.models` of the same name.
        features: Turns texts into the model's inputs.
        label_set: The labels and their numbers.
        training: What was measured while it was trained.
        reading: How its training table was read, such as the columns; empty if there was none.
    """

    architecture: Architecture
    params: Any
    features: Tfidf
    label_set: LabelSet
    training: TrainingRecord
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        sizes = f"{len(self.label_set)} labels, {len(self.features):,} features"
        return f"<Classifier {self.architecture}, {sizes}>"

    @property
    def labels(self) -> list[Label]:
        """Those of the training data, sorted."""
        return list(self.label_set.names)

    def replace(self, *, params: Any) -> "Classifier":
        """The same classifier with other parameters, of the same shapes."""
        require_same_shapes(params, self.params, "params")
        return dataclasses.replace(self, params=jax.device_put(params))

    def featurize(self, texts: Iterable[str] | str) -> SparseRows:
        """The inputs for `apply`."""
        return SparseRows(*self.features.rows(as_texts(texts)))

    def logits(self, texts: Iterable[str] | str) -> tuple[np.ndarray, np.ndarray]:
        """The logits [texts, classes], and each text's number of known n-grams."""
        chunks = split_into_chunks(as_texts(texts))
        copies = self._copies_for_many if len(chunks) > 1 else []

        def run(number: int) -> tuple[np.ndarray, np.ndarray]:
            rows = self.features.rows_of_chunk(chunks[number])
            if copies:
                logits = logits_on_device(self.architecture, copies[number % len(copies)], rows)
            else:
                logits = logits_of(self.architecture, self.params, rows)
            return logits[:, : len(self.label_set)], rows.starts[1:] - rows.starts[:-1]

        logits, known = zip(*in_threads(run, range(len(chunks))), strict=True)
        return np.concatenate(logits), np.concatenate(known)

    @cached_property
    def _copies_for_many(self) -> list[Any]:
        """One on each device, padded to multiply faster. Only many texts repay their cost."""
        devices = usable_devices(local=True)
        if runs_on_host(self.architecture) and [each.platform for each in devices] == ["cpu"]:
            return []
        padded = self.architecture.from_layers(pad_classes(self.architecture.layers(self.params)))
        return [jax.device_put(padded, device) for device in devices]

    def _logits_with_notice(self, texts: Iterable[str] | str) -> np.ndarray:
        logits, known = self.logits(texts)
        if not known.all():
            notify(
                f"{np.sum(known == 0):,} of {len(known):,} texts have no known n-gram, so their "
                "labels are guesses; Classifier.classify tells which"
            )
        return logits

    def predict(self, texts: Iterable[str] | str) -> list[Any]:
        """A label for each text; a list for each, if the model was trained on lists."""
        return self.label_set.decode(self.label_set.decide(self._logits_with_notice(texts)))

    def predict_proba(self, texts: Iterable[str] | str) -> np.ndarray:
        """[texts, classes], in the order of `labels`."""
        return self.label_set.probabilities(self._logits_with_notice(texts))

    def classify(self, texts: Iterable[str] | str) -> Predictions:
        """Labels, probabilities and how much of each text was recognised, in one pass."""
        logits, known = self.logits(texts)
        labels = self.label_set
        return Predictions(
            labels.decode(labels.decide(logits)), labels.probabilities(logits), known
        )

    def evaluate(self, texts: Iterable[str], labels: Iterable[Any]) -> Evaluation:
        """Accuracy, F1, calibration and the confusion matrix on labelled texts."""
        texts, labels = as_examples(texts, labels)
        logits, known = self.logits(texts)
        probabilities, decisions = (
            self.label_set.probabilities(logits),
            self.label_set.decide(logits),
        )
        return score(probabilities, decisions, known, labels, self.label_set)

    def report(self, texts: Iterable[str], labels: Iterable[Any]) -> Report:
        """The scores with charts, the strongest n-grams and the most confident mistakes."""
        return make_report(self, *as_examples(texts, labels))

    def explain(
        self, text: str, *, label: Label | None = None, top: int | None = None
    ) -> Explanation:
        """What each n-gram adds to a label's score: the likeliest label's, unless one is named.

        `top` lists only so many, and gives the rest as a remainder.
        """
        if not isinstance(text, str):
            raise JaxnlpError(f"explain takes one string; got {type(text).__name__}")
        model = self.architecture, self.params, self.features, self.label_set
        return explanations.explain(*model, text, label, top)

    def top_ngrams(self, top: int = 10) -> dict[Label, list[Contribution]]:
        """Each label's strongest n-grams, by coefficient or by the product of the weight matrices.

        That product leaves the activations out, so for an MLP it is only a guide.
        """
        layers = self.architecture.layers(self.params)
        return explanations.top_ngrams(layers, self.features, self.label_set, top)

    def top_tfidf(self, texts: Iterable[str] | str, top: int = 10) -> list[Contribution]:
        """The n-grams of highest mean TF-IDF in some texts, such as those of one label."""
        rows = self.features.rows(as_texts(texts))
        totals = np.bincount(rows.columns, rows.values)
        columns = np.flatnonzero(totals)
        means = totals[columns] / max(1, len(rows.starts) - 1)
        return explanations.strongest(self.features, columns, means, top, by=means)

    def top_tfidf_by_label(
        self, texts: Iterable[str], labels: Iterable[Any], top: int = 10
    ) -> dict[Label, list[Contribution]]:
        """`top_tfidf` of each label's texts."""
        groups: dict[Label, list[str]] = {}
        for text, label in zip(*as_examples(texts, labels), strict=True):
            for name in label if isinstance(label, list) else [label]:
                groups.setdefault(name, []).append(text)
        return {name: self.top_tfidf(groups[name], top) for name in sorted(groups, key=str)}

    def save(self, folder: PathLike) -> None:
        """Writes a model folder, whole or not at all."""
        storage.save(
            folder,
            self.architecture,
            self.params,
            self.features,
            self.label_set,
            self.training,
            self.reading,
        )

    @classmethod
    def load(cls, folder: PathLike) -> "Classifier":
        """Opens a saved classifier."""
        return cls(*storage.load(folder))
