"""A classifier's folder; docs/formats.md describes it."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import jax

from jaxnlp.classify.architectures import ARCHITECTURES, Layered
from jaxnlp.classify.features import NgramsAndVectors, ngrams_of
from jaxnlp.classify.labels import LabelSet
from jaxnlp.classify.record import Calibration, TrainingRecord
from jaxnlp.classify.sentence_vectors import SentenceVectors
from jaxnlp.errors import require_number
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.model_folder import load_model, save_model
from jaxnlp.files.stored.tensors import read_float32, take_tensor
from jaxnlp.files.streams import PathLike
from jaxnlp.models.logistic import Linear
from jaxnlp.text import Tfidf, TfidfConfig
from jaxnlp.text.vocabulary import Vocabulary

KIND = "classifier"
VOCABULARY, WEIGHTS, TRAINING = "vocabulary.json", "weights.safetensors", "training.json"
ENCODER = "encoder"  # the subfolder


def save(
    folder: PathLike,
    architecture: Layered,
    params: Any,
    features: Tfidf | NgramsAndVectors,
    labels: LabelSet,
    training: TrainingRecord,
    reading: dict[str, Any],
) -> None:
    """Writes the parts of a classifier as a model folder."""
    tfidf = ngrams_of(features)
    tensors = {"idf": tfidf.idf}
    for i, layer in enumerate(jax.device_get(list(architecture.layers(params)))):
        tensors |= {f"layers.{i}.weight": layer.weight, f"layers.{i}.bias": layer.bias}
    settings: dict[str, Any] = {
        "model": {"name": architecture.name, **vars(architecture)},
        "features": dataclasses.asdict(tfidf.config),
        "labels": labels.names,
        "threshold": labels.threshold,
        "noise": labels.noise,
        "scale": labels.scale,
        "reading": reading,
    }
    files = {
        VOCABULARY: {each.ngrams.kind: each.names for each in tfidf.vocabularies},
        WEIGHTS: tensors,
        TRAINING: dataclasses.asdict(training),
    }
    if isinstance(features, NgramsAndVectors):
        encoder, vectors = features.encoder, features.vectors
        settings["encoder"] = {
            "name": encoder.checkpoint.name,
            "vector_scale": vectors.scale,
            "ngram_scale": features.ngram_scale,
        }
        tensors["center"] = vectors.center
        files |= {f"{ENCODER}/{name}": content for name, content in encoder.files().items()}
    save_model(folder, KIND, settings, files)


def load(
    folder: PathLike,
) -> tuple[Layered, Any, Tfidf | NgramsAndVectors, LabelSet, TrainingRecord, dict[str, Any]]:
    """Reads a model folder, and returns the parts in the order that `save` takes them."""
    with load_model(folder, KIND) as stored:
        options = dict(stored.settings["model"])
        architecture = ARCHITECTURES[options.pop("name")](**options)
        config = TfidfConfig.from_dict(stored.settings["features"])
        labels = _label_set(stored.settings)
        with ThreadPoolExecutor(1) as thread:
            verified = thread.submit(stored.tensors, WEIGHTS)  # while the names are indexed
            names = stored.json(VOCABULARY)
            vocabularies = tuple(
                Vocabulary.from_names(kind, names[kind.kind]) for kind in config.ngrams
            )
            tensors = verified.result()

        def tensor(name: str, *shape: int) -> Any:
            # A copy: the folder may be replaced while the model is in use.
            return read_float32(take_tensor(tensors, name, shape))

        features: Tfidf | NgramsAndVectors
        features = Tfidf(config, vocabularies, tensor("idf", sum(map(len, vocabularies))))
        if "encoder" in stored.settings:
            features = _with_encoder(features, stored, tensor)
        sizes = len(features), *architecture.widths(len(labels))
        layers = [
            Linear(tensor(f"layers.{i}.weight", *shape), tensor(f"layers.{i}.bias", shape[1]))
            for i, shape in enumerate(pairwise(sizes))
        ]
        if tensors:
            raise ValueError(f"the weights hold arrays that the model has no use for: {[*tensors]}")
        fields = stored.json(TRAINING)
        held_out = fields["held_out"] and Calibration(**fields["held_out"])
        training = TrainingRecord(**fields | {"held_out": held_out})
        reading = dict(stored.settings.get("reading", {}))
    return architecture, architecture.from_layers(layers), features, labels, training, reading


def _with_encoder(tfidf: Tfidf, stored: Folder, tensor: Callable[..., Any]) -> NgramsAndVectors:
    from jaxnlp.encoders.sentences import read_encoder_folder

    settings = stored.settings["encoder"]
    for name in ("vector_scale", "ngram_scale"):
        require_number(name, settings[name], positive=True)
    encoder = read_encoder_folder(stored.under(ENCODER), str(settings["name"]))
    vectors = SentenceVectors(encoder, tensor("center", encoder.width), settings["vector_scale"])
    return NgramsAndVectors(tfidf, vectors, settings["ngram_scale"])


def _label_set(settings: dict[str, Any]) -> LabelSet:
    names, threshold = settings["labels"], settings["threshold"]
    noise, scale = settings.get("noise", 0.0), settings.get("scale", 1.0)
    is_plain = isinstance(names, list) and all(isinstance(n, str | int | float) for n in names)
    if not is_plain or len(set(names)) < len(names):
        raise ValueError("the labels must be a list of different strings or numbers")
    if threshold is not None and not 0 < threshold <= 1:
        raise ValueError(f"the threshold {threshold} is not a probability")
    if not (0 <= noise < 1 and 0 < scale < float("inf")):
        raise ValueError(f"the noise {noise} or the scale {scale} is out of range")
    return LabelSet(tuple(names), threshold, noise, scale)
