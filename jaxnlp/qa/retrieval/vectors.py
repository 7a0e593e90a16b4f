"""Scores passages by meaning: the cosine of their vectors with the question's."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # searching by words needs no JAX, which is slow to import
    from jaxnlp.encoders.sentences import SentenceEncoder

_TEXTS_AT_ONCE = 512  # between two reports of progress
_QUESTIONS_AT_ONCE = 64  # which share one pass over the vectors


class VectorIndex:
    """A unit vector for each passage, [passages, width], and the encoder that made them.

    The encoder comes from a function, so that a saved index loads it only for its first question.
    """

    def __init__(self, vectors: np.ndarray, load_encoder: Callable[[], "SentenceEncoder"]) -> None:
        self.vectors, self._load_encoder = vectors, load_encoder

    @cached_property
    def encoder(self) -> "SentenceEncoder":
        """The encoder of the passages and the questions."""
        return self._load_encoder()

    @classmethod
    def build(
        cls,
        texts: Sequence[str],
        encoder: "SentenceEncoder",
        known: dict[str, np.ndarray],
        progress: Callable[[int, int], object],
    ) -> "VectorIndex":
        """Returns the index of some texts. Those that are `known` are not encoded again."""
        new = [text for text in dict.fromkeys(texts) if text not in known]
        prompt = _prompt(encoder, "document", "passage", "corpus")
        made: list[np.ndarray] = []
        progress(0, len(new))
        for block in encoder.encode_blocks(_blocks(new, _TEXTS_AT_ONCE), prompt=prompt):
            made.extend(_unit(block))
            progress(len(made), len(new))
        by_text = known | dict(zip(new, made, strict=True))
        vectors = np.array([by_text[text] for text in texts], np.float32)
        return cls(vectors.reshape(len(texts), encoder.width), lambda: encoder)

    def scores(self, questions: Sequence[str]) -> Iterator[np.ndarray]:
        """Yields each question's cosines with the passages, [passages]."""
        prompt = _prompt(self.encoder, "query")
        for block in self.encoder.encode_blocks(
            _blocks(questions, _QUESTIONS_AT_ONCE), prompt=prompt
        ):
            yield from _unit(block) @ self.vectors.T


def reading_whole_passages(encoder: "SentenceEncoder") -> "SentenceEncoder":
    """Returns the encoder with the most tokens that it has positions for; many stop at 128."""
    limit = encoder.params.config.positions - encoder.checkpoint.first_position
    settings = dataclasses.replace(encoder.settings, max_tokens=limit)
    return dataclasses.replace(encoder, settings=settings)


def give_same_vectors(first: "SentenceEncoder", second: "SentenceEncoder") -> bool:
    """Returns whether two encoders have the same parameters, pooling, prompts and length limit."""
    from jaxnlp.trees import checksum

    def identity(encoder: "SentenceEncoder") -> tuple[object, ...]:
        settings = encoder.width, encoder.prompts, encoder.settings.max_tokens
        return checksum(encoder.model), encoder.pooling.config, settings

    return first is second or identity(first) == identity(second)


def _prompt(encoder: "SentenceEncoder", *names: str) -> str | None:
    """Returns the first of these prompts that has any text, or "" if those that it has are empty.

    If the checkpoint names none of them, None stands for its default prompt.
    """
    named = [encoder.prompts[name] for name in names if name in encoder.prompts]
    return next(filter(None, named), "") if named else None


def _blocks(texts: Sequence[str], size: int) -> list[Sequence[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
