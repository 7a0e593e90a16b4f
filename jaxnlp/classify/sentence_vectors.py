"""A pretrained encoder's sentence vectors as features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from jaxnlp.classify import recipe

if TYPE_CHECKING:  # slow to import, and most classifiers do without it
    from jaxnlp.encoders import SentenceEncoder


@dataclass(frozen=True, eq=False)
class SentenceVectors:
    """An encoder's vectors, centred and scaled so that any encoder trains at the same rates.

    Attributes:
        encoder: The encoder, which is the tuned one after `fine_tune=True`.
        center: The training texts' mean vector, [width], which is subtracted.
        scale: What the rest is multiplied by.
    """

    encoder: "SentenceEncoder"
    center: np.ndarray
    scale: float

    @classmethod
    def fit_transform(
        cls, encoder: "SentenceEncoder", texts: Sequence[str]
    ) -> tuple["SentenceVectors", np.ndarray]:
        """Learns the center and the scale. Returns the fitted object and the texts' vectors."""
        vectors = encoder.encode(texts)
        spread = float(np.sqrt(vectors.var(0).sum()))
        fitted = cls(encoder, vectors.mean(0), recipe.VECTOR_LENGTH / max(spread, 1e-3))
        return fitted, fitted._standardize(vectors, texts)

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the vectors [texts, width]. A blank text gets zeros, as it has no n-grams."""
        return self._standardize(self.encoder.encode(texts), texts)

    def _standardize(self, vectors: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        vectors = (vectors - self.center) * np.float32(self.scale)
        vectors[[not text.strip() for text in texts]] = 0
        return vectors
