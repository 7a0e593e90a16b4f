"""Saves and opens an index's folder; docs/formats.md describes it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxnlp.errors import FileError, ModelError, notify
from jaxnlp.files.documents.document import Document
from jaxnlp.files.documents.folders import Sources, Stamp
from jaxnlp.files.stored.commit import MANIFEST
from jaxnlp.files.stored.folder import Folder
from jaxnlp.files.stored.model_folder import (
    FORMAT_VERSION,
    load_model,
    require_replaceable,
    save_model,
)
from jaxnlp.files.streams import PathLike, reason
from jaxnlp.files.writing import require_separate
from jaxnlp.qa.passages import Passages
from jaxnlp.qa.retrieval.vectors import VectorIndex
from jaxnlp.qa.retrieval.words import Postings, WordIndex
from jaxnlp.text.stems import Stems, language_code

if TYPE_CHECKING:  # searching by words needs no JAX, which is slow to import
    from jaxnlp.encoders.sentences import SentenceEncoder

KIND = "index"
_PASSAGES, _POSTINGS = "passages.safetensors", "postings.safetensors"
_VECTORS, _ENCODER = "vectors.safetensors", "encoder"
_DOCUMENTS_KEPT = 64  # decoded, of an open index


class Contents(NamedTuple):
    """What an index holds. `words` is None if they must be counted again."""

    passages: Passages
    sources: Sources
    language: str
    is_language_given: bool
    words: WordIndex | None
    vectors: VectorIndex | None


def _kind_and_version(folder: PathLike) -> tuple[str | None, int]:
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        manifest = Folder(Path(folder)).json(MANIFEST)
        return str(manifest["kind"]), int(manifest["format_version"])
    return None, 0


def is_index(path: PathLike) -> bool:
    """Returns whether a path is an index, even a damaged one, as opposed to documents."""
    return Path(path, _POSTINGS).is_file() or _kind_and_version(path)[0] == KIND


def require_savable(folder: PathLike, inputs: Sequence[PathLike]) -> None:
    """Raises a `FileError` unless an index of the inputs may be saved here."""
    require_separate([folder], inputs)
    require_replaceable(folder)
    kind, version = _kind_and_version(folder)
    if kind not in (None, KIND):
        raise FileError(f"{folder} holds a model of kind {kind!r}, so it is left alone")
    if version > FORMAT_VERSION:
        raise FileError(f"a newer jaxnlp made {folder}, so it is left alone")


def save(folder: PathLike, contents: Contents) -> None:
    """Writes an index, whole or not at all."""
    passages, sources, language, is_language_given, words, vectors = contents
    assert words is not None
    require_savable(folder, list(sources.roots.values()))
    layouts = (
        json.dumps([each.name, each.unit, each.numbers, each.headings])
        for each in passages.documents
    )
    texts, text_ends = _end_to_end([each.text for each in passages.documents])
    layout_bytes, layout_ends = _end_to_end(list(layouts))
    roots = {name: _seen_from(folder, place) for name, place in sources.roots.items()}
    files: dict[str, Any] = {
        _PASSAGES: {
            "spans": passages.spans,
            "texts": texts,
            "text_ends": text_ends,
            "layouts": layout_bytes,
            "layout_ends": layout_ends,
        },
        "stems.json": list(words.stems),
        _POSTINGS: words.postings._asdict(),
        "sources.json": vars(replace(sources, roots=roots)),
    }
    settings: dict[str, Any] = {"language": language, "language_given": is_language_given}
    settings |= {"stemmer": Stems.VERSION, "encoder": None}
    if vectors:
        settings["encoder"] = vectors.encoder.checkpoint.name
        files[_VECTORS] = {"vectors": vectors.vectors}
        files |= {f"{_ENCODER}/{name}": each for name, each in vectors.encoder.files().items()}
    save_model(folder, KIND, settings, files)


def _end_to_end(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the texts' bytes, and 0 followed by where each text ends."""
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])


def _seen_from(folder: PathLike, place: str) -> str:
    """Returns a path relative to the index, so that the two can be moved together."""
    with suppress(ValueError):  # on Windows, they may be on different drives
        return Path(os.path.relpath(place, os.path.realpath(folder))).as_posix()
    return place


def load(folder: PathLike) -> Contents:
    """Opens an index. Its arrays stay on the disk, and its texts and encoder load on first use."""
    with load_model(folder, KIND) as stored:
        language = language_code(stored.settings["language"])
        documents = _StoredDocuments(folder, arrays := stored.tensors(_PASSAGES))
        spans = arrays["spans"]
        _require_below("the passages' documents", spans[:, 0], len(documents))
        if spans.shape[1:] != (3,) or (np.diff(spans[:, 0]) < 0).any():
            raise ValueError("the passages are out of order")
        words = None
        if stored.settings["stemmer"] == Stems.VERSION:
            words = _read_words(stored, spans[:, 0], language)
        else:
            notify(f"another version of PyStemmer made {folder}; index again, and it opens faster")
        vectors = _read_vectors(stored, len(spans)) if stored.settings["encoder"] else None
        passages, is_given = Passages(documents, spans), bool(stored.settings["language_given"])
        return Contents(passages, _read_sources(stored), language, is_given, words, vectors)


def _read_words(stored: Folder, document_of: np.ndarray, language: str) -> WordIndex:
    stems, postings = stored.json("stems.json"), Postings(**stored.tensors(_POSTINGS))
    terms, starts, holders, weights = postings
    if terms.ndim != 1 or starts.shape != (len(terms) + 1,) or holders.shape != weights.shape:
        raise ValueError("the postings do not fit the terms")
    _require_below("the postings' starts", starts, len(holders) + 1)
    _require_below("the postings", holders, len(document_of) + document_of[-1] + 1)
    return WordIndex(stems, postings, document_of, language)


def _read_vectors(stored: Folder, count: int) -> VectorIndex:
    vectors = stored.tensors(_VECTORS)["vectors"]
    if vectors.ndim != 2 or len(vectors) != count:
        raise ValueError(f"there are {count:,} passages, but vectors of shape {vectors.shape}")

    def load_encoder() -> "SentenceEncoder":
        from jaxnlp.encoders.sentences import read_encoder_folder

        with _reported_as_damage(stored.folder):
            encoder = read_encoder_folder(stored.under(_ENCODER), stored.settings["encoder"])
            if encoder.width != vectors.shape[1]:
                raise ValueError("the vectors are not its encoder's")
        return encoder

    return VectorIndex(vectors, load_encoder)


def _read_sources(stored: Folder) -> Sources:
    sources, here = Sources(**stored.json("sources.json")), Path(os.path.realpath(stored.folder))
    roots = {name: os.path.normpath(here / place) for name, place in sources.roots.items()}
    stamps = {name: Stamp(*stamp) for name, stamp in sources.stamps.items()}
    return replace(sources, roots=roots, stamps=stamps)


@contextmanager
def _reported_as_damage(folder: PathLike) -> Iterator[None]:
    """Does for the parts that load later what `load_model` does for the others."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"the index {folder} is damaged: {reason(error)}") from error


def _require_below(what: str, numbers: np.ndarray, limit: int) -> None:
    is_list = numbers.ndim == 1 and numbers.dtype.kind == "i"
    if not is_list or (len(numbers) and not 0 <= numbers.min() <= numbers.max() < limit):
        raise ValueError(f"{what} are out of range")


class _StoredDocuments(Sequence[Document]):
    """The documents of an open index, each decoded when it is asked for."""

    def __init__(self, folder: PathLike, arrays: dict[str, np.ndarray]) -> None:
        self._folder, self._arrays, self._count = folder, arrays, len(arrays["text_ends"]) - 1
        self._decoded = lru_cache(_DOCUMENTS_KEPT)(self._decode)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._count)[index]
        return (
            list(map(self._decoded, chosen)) if isinstance(index, slice) else self._decoded(chosen)
        )

    def _decode(self, number: int) -> Document:
        def string(kind: str) -> str:
            start, end = self._arrays[f"{kind}_ends"][number : number + 2]
            return str(self._arrays[f"{kind}s"][start:end].data, "utf-8", "surrogatepass")

        with _reported_as_damage(self._folder):
            name, unit, numbers, headings = json.loads(string("layout"))
            return Document(string("text"), name, unit, numbers, headings)
