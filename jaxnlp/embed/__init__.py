"""Word vectors: training them with word2vec, asking them questions, and their file formats."""

from typing import TYPE_CHECKING

from jaxnlp.lazy import on_first_use

if TYPE_CHECKING:
    from jaxnlp.embed.evaluation import AnalogyScores, PairScores
    from jaxnlp.embed.loading import load
    from jaxnlp.embed.phrases import find_phrases
    from jaxnlp.embed.training import train
    from jaxnlp.embed.vectors import Vectors
    from jaxnlp.embed.word_list import UnknownWordError
    from jaxnlp.text.phrases import Phrases
    from jaxnlp.text.subwords import Subwords

__getattr__, __dir__, __all__ = on_first_use(
    __name__,
    {
        ".evaluation": ["AnalogyScores", "PairScores"],
        ".loading": ["load"],
        ".phrases": ["find_phrases"],
        ".training": ["train"],
        ".vectors": ["Vectors"],
        ".word_list": ["UnknownWordError"],
        "jaxnlp.text.phrases": ["Phrases"],
        "jaxnlp.text.subwords": ["Subwords"],
    },
)
