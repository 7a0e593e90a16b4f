"""Word vectors: training them with word2vec, asking them questions, and their file formats."""

from jaxnlp.embed.evaluation import AnalogyScores, PairScores
from jaxnlp.embed.training import train
from jaxnlp.embed.vectors import Vectors, load
from jaxnlp.embed.word_list import UnknownWordError

__all__ = ["AnalogyScores", "PairScores", "UnknownWordError", "Vectors", "load", "train"]
