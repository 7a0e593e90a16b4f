"""A classifier's folder; docs/formats.md describes it."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import jax
import numpy as np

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
        with ThreadPoolExecutor(1) as thread:  # the names are indexed while the weights are read
            indexed = thread.submit(_read_vocabularies, stored, config)
            idf, vectors, layers = _read_weights(stored, architecture.widths(len(labels)))
            vocabularies = indexed.result()
        if (named := sum(map(len, vocabularies))) != len(idf):
            raise ValueError(f"it has {named:,} n-grams, but an idf for {len(idf):,}")
        features: Tfidf | NgramsAndVectors = Tfidf(config, vocabularies, idf)
        if vectors:
            features = NgramsAndVectors(
                features, vectors, stored.settings["encoder"]["ngram_scale"]
            )
        fields = stored.json(TRAINING)
        held_out = fields["held_out"] and Calibration(**fields["held_out"])
        training = TrainingRecord(**fields | {"held_out": held_out})
        reading = dict(stored.settings.get("reading", {}))
    return architecture, architecture.from_layers(layers), features, labels, training, reading


def _read_vocabularies(stored: Folder, config: TfidfConfig) -> tuple[Vocabulary, ...]:
    names = stored.json(VOCABULARY)
    return tuple(Vocabulary.from_names(kind, names[kind.kind]) for kind in config.ngrams)


def _read_weights(
    stored: Folder, widths: tuple[int, ...]
) -> tuple[np.ndarray, SentenceVectors | None, list[Linear]]:
    """Returns the n-grams' weights, any sentence vectors, and layers with so many outputs."""
    tensors = stored.tensors(WEIGHTS)

    def tensor(name: str, *shape: int) -> np.ndarray:
        # A copy: the folder may be replaced while the model is in use.
        return read_float32(take_tensor(tensors, name, shape))

    idf = tensor("idf", tensors["idf"].size)
    vectors = _read_sentence_vectors(stored, tensor) if "encoder" in stored.settings else None
    inputs = len(idf) + (vectors.encoder.width if vectors else 0)
    layers = [
        Linear(tensor(f"layers.{i}.weight", *shape), tensor(f"layers.{i}.bias", shape[1]))
        for i, shape in enumerate(pairwise((inputs, *widths)))
    ]
    if tensors:
        raise ValueError(f"the weights hold arrays that the model has no use for: {[*tensors]}")
    return idf, vectors, layers


def _read_sentence_vectors(stored: Folder, tensor: Callable[..., np.ndarray]) -> SentenceVectors:
    from jaxnlp.encoders.sentences import read_encoder_folder

    settings = stored.settings["encoder"]
    for name in ("vector_scale", "ngram_scale"):
        require_number(name, settings[name], positive=True)
    encoder = read_encoder_folder(stored.under(ENCODER), str(settings["name"]))
    return SentenceVectors(encoder, tensor("center", encoder.width), settings["vector_scale"])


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
