"""The folder of a set of vectors; docs/formats.md describes it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxnlp.embed.word_list import WordList
from jaxnlp.files.stored.model_folder import load_model, save_model
from jaxnlp.files.stored.tensors import take_tensor
from jaxnlp.files.streams import PathLike
from jaxnlp.text.words import WordSplitter

KIND = "vectors"
VOCABULARY, WEIGHTS, TRAINING = "vocabulary.json", "weights.safetensors", "training.safetensors"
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


def save(folder: PathLike, word_list: WordList, table: np.ndarray, trained: Trained | None) -> None:
    """Saves words, their table [words + 1, dim] and any record of training as a model folder."""
    settings = {"dim": table.shape[1], "splitter": dataclasses.asdict(word_list.splitter)}
    files = {VOCABULARY: word_list.words, WEIGHTS: {"vectors": table}}
    if trained:
        settings |= {"training": trained.settings, "history": trained.history}
        files[TRAINING] = {"counts": trained.counts, "contexts": trained.contexts}
    save_model(folder, KIND, settings, files)


def load(folder: PathLike) -> tuple[WordList, np.ndarray, Trained | None]:
    """Opens a model folder, and returns what `save` took. The tables are mapped, not read."""
    with load_model(folder, KIND) as stored:
        settings, words = stored.settings, stored.json(VOCABULARY)
        if not (isinstance(words, list) and set(map(type, words)) == {str}):
            raise ValueError(f"{VOCABULARY} is not a list of words")
        shape = len(words) + 1, settings["dim"]
        verify = settings["files"][WEIGHTS]["bytes"] <= LARGEST_VERIFIED
        table = take_tensor(stored.tensors(WEIGHTS, verify=verify), "vectors", shape)
        trained = None
        if "training" in settings:
            tensors = stored.tensors(TRAINING, verify=verify)
            counts = tensors["counts"].reshape(len(words))
            contexts = take_tensor(tensors, "contexts", shape)
            trained = Trained(settings["training"], settings["history"], counts, contexts)
        splitter = WordSplitter(**{"whole_words": False, **settings["splitter"]})  # as in version 1
        return WordList(words, splitter), table, trained
