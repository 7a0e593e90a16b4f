"""The folder of a set of vectors; docs/formats.md describes it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnlp.embed.ngrams import NgramVectors
from jaxnlp.embed.word_list import WordList
from jaxnlp.files.stored.folder import StoredModel
from jaxnlp.files.stored.model_folder import load_model, save_model
from jaxnlp.files.stored.tensors import take_tensor
from jaxnlp.files.streams import PathLike
from jaxnlp.text.phrases import PhraseList
from jaxnlp.text.subwords import Subwords
from jaxnlp.text.words import WordSplitter

KIND = "vectors"
VOCABULARY, WEIGHTS, TRAINING = "vocabulary.json", "weights.safetensors", "training.safetensors"
PHRASES, NGRAMS = "phrases.json", "ngrams.safetensors"
LARGEST_VERIFIED = 64 << 20  # bytes; reading a larger table whole would defeat mapping it


@dataclass(frozen=True, eq=False)
class Trained:
    """How some vectors were trained, and what training them further needs.

    Attributes:
        settings: The method and the options, with the defaults filled in.
        history: A record for each epoch, with its mean loss.
        counts: How often each word was seen, [words].
        contexts: The second table of word2vec, [words + 1, dim].
    """

    settings: dict[str, Any]
    history: list[dict[str, float]]
    counts: np.ndarray
    contexts: np.ndarray


def save(
    folder: PathLike,
    word_list: WordList,
    table: np.ndarray,
    trained: Trained | None,
    ngrams: NgramVectors | None,
) -> None:
    """Saves the parts of `Vectors` as a model folder. The table is [words + 1, dim]."""
    settings = {"dim": table.shape[1], "splitter": dataclasses.asdict(word_list.splitter)}
    files: dict[str, Any] = {VOCABULARY: word_list.words, WEIGHTS: {"vectors": table}}
    if word_list.is_exact:
        settings["exact_queries"] = True
    if word_list.phrases:
        files[PHRASES] = word_list.phrases.pairs
    if ngrams:
        settings["subwords"] = dataclasses.asdict(ngrams.subwords)
        files[NGRAMS] = {"buckets": ngrams.buckets, "vectors": ngrams.rows}
    if trained:
        settings |= {"training": trained.settings, "history": trained.history}
        files[TRAINING] = {"counts": trained.counts, "contexts": trained.contexts}
    save_model(folder, KIND, settings, files)


def load(folder: PathLike) -> tuple[WordList, np.ndarray, Trained | None, NgramVectors | None]:
    """Opens a model folder, and returns what `save` took. The tables are mapped, not read."""
    with load_model(folder, KIND) as stored:
        settings, word_list = stored.settings, _word_list(stored)
        shape = len(word_list.words) + 1, settings["dim"]
        table = take_tensor(_tensors(stored, WEIGHTS), "vectors", shape)
        trained = None
        if "training" in settings:
            tensors = _tensors(stored, TRAINING)
            counts = tensors["counts"].reshape(len(word_list.words))
            contexts = take_tensor(tensors, "contexts", shape)
            trained = Trained(settings["training"], settings["history"], counts, contexts)
        return word_list, table, trained, _ngrams(stored) if "subwords" in settings else None


def _tensors(stored: StoredModel, name: str) -> dict[str, np.ndarray]:
    return stored.tensors(name, verify=stored.settings["files"][name]["bytes"] <= LARGEST_VERIFIED)


def _word_list(stored: StoredModel) -> WordList:
    settings, words = stored.settings, stored.json(VOCABULARY)
    if not (isinstance(words, list) and set(map(type, words)) == {str}):
        raise ValueError(f"{VOCABULARY} is not a list of words")
    pairs = stored.json(PHRASES) if PHRASES in settings["files"] else []
    if not all(isinstance(pair, list) and list(map(type, pair)) == [str, str] for pair in pairs):
        raise ValueError(f"{PHRASES} is not a list of pairs of words")
    splitter = WordSplitter(**{"whole_words": False, **settings["splitter"]})  # as in version 1
    phrases = PhraseList(list(map(tuple, pairs)))
    return WordList(words, splitter, phrases, bool(settings.get("exact_queries")))


def _ngrams(stored: StoredModel) -> NgramVectors:
    subwords, tensors = Subwords(**stored.settings["subwords"]), _tensors(stored, NGRAMS)
    buckets = tensors["buckets"].ravel()
    if buckets.dtype.kind != "i" or ((buckets < 0) | (buckets >= subwords.buckets)).any():
        raise ValueError(f"{NGRAMS} names a bucket that the model does not have")
    rows = take_tensor(tensors, "vectors", (len(buckets), stored.settings["dim"]))
    return NgramVectors(subwords, buckets, rows)
