"""Word vectors: training them with word2vec, asking them questions, and their file formats."""

from jaxnlp.embed.evaluation import AnalogyScores, PairScores
from jaxnlp.embed.loading import load
from jaxnlp.embed.phrases import find_phrases
from jaxnlp.embed.training import train
from jaxnlp.embed.vectors import Vectors
from jaxnlp.embed.word_list import UnknownWordError
from jaxnlp.text.phrases import Phrases
from jaxnlp.text.subwords import Subwords

__all__ = [
    "AnalogyScores",
    "PairScores",
    "Phrases",
    "Subwords",
    "UnknownWordError",
    "Vectors",
    "find_phrases",
    "load",
    "train",
]
