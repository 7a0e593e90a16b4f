"""Starting a bag model's table from word vectors."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from jaxnlp.errors import JaxnlpError
from jaxnlp.text import Tfidf
from jaxnlp.text.tokens import tokenize
from jaxnlp.text.unicode import normalize
from jaxnlp.text.vocabulary import Vocabulary

MOST_ADDED = 200_000  # the first words of the vectors, which are the commonest


@runtime_checkable
class WordVectors(Protocol):
    """Such as `embed.Vectors`."""

    @property
    def words(self) -> Sequence[str]: ...

    @property
    def matrix(self) -> np.ndarray: ...


class PretrainedRows(NamedTuple):
    columns: np.ndarray  # the features that have a vector
    vectors: np.ndarray


def with_vectors(tfidf: Tfidf, vectors: WordVectors) -> tuple[Tfidf, PretrainedRows]:
    """Adds the vectors' words to the features, so that words unseen in training count too."""
    if tfidf.config.words is None or tfidf.config.words.smallest > 1:
        raise JaxnlpError("word vectors need single words among the features")
    words = normalize(vectors.words, tfidf.config.lowercase)
    tokens = tokenize(words)
    single = np.flatnonzero(np.diff(tokens.offsets) == 1)
    names = tokens.spell(tokens.offsets[single], np.ones_like(single)).split("\n")[:-1]
    rows = dict(zip(names[::-1], single[::-1].tolist(), strict=True))  # the first spelling wins
    old, *others = tfidf.vocabularies
    if rows.keys().isdisjoint(old.names):
        raise JaxnlpError("none of the texts' words has a vector")
    all_names = list(dict.fromkeys([*old.names, *names[:MOST_ADDED]]))
    idf = np.insert(tfidf.idf, len(old), np.full(len(all_names) - len(old), tfidf.idf.max()))
    columns = [column for column, name in enumerate(all_names) if name in rows]
    grown = Tfidf(tfidf.config, (Vocabulary.from_names(old.ngrams, all_names), *others), idf)
    return grown, PretrainedRows(
        np.array(columns), vectors.matrix[[rows[all_names[c]] for c in columns]]
    )
