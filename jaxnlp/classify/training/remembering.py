"""An encoder that reads each text only once, however many models are trained on it."""

import dataclasses
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from jaxnlp.encoders.sentences import SentenceEncoder, as_encoder
from jaxnlp.files.streams import PathLike
from jaxnlp.text.inputs import as_texts


class RememberingEncoder(SentenceEncoder):
    """Keeps the vectors that it has made. A copy with other parameters starts with none."""

    @classmethod
    def of(cls, encoder: PathLike | SentenceEncoder, texts: Sequence[str]) -> "RememberingEncoder":
        """Returns such an encoder for what `train(texts, encoder=...)` would use."""
        loaded = as_encoder(encoder, texts)
        return cls(**{each.name: getattr(loaded, each.name) for each in dataclasses.fields(loaded)})

    @cached_property
    def _known(self) -> dict[tuple[str, str | None], np.ndarray]:
        return {}

    def encode(self, texts: Iterable[str] | str, *, prompt: str | None = None) -> np.ndarray:
        """Returns the vectors [texts, width], and computes only those that are new."""
        texts, known = as_texts(texts), self._known
        if new := [text for text in texts if (text, prompt) not in known]:
            vectors = super().encode(new, prompt=prompt)
            known.update(zip([(text, prompt) for text in new], vectors, strict=True))
        rows = [known[text, prompt] for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.width)
