"""A classifier's featurizer: n-grams that suit the texts or a user's own, and sentence vectors."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from scipy.sparse import csr_array, hstack

from jaxnlp.classify import recipe
from jaxnlp.classify.architectures import Architecture, Bag, Layered
from jaxnlp.classify.sentence_vectors import SentenceVectors
from jaxnlp.errors import JaxnlpError, notify, some_of
from jaxnlp.text import Characters, Tfidf, TfidfConfig, Words
from jaxnlp.text.inputs import as_texts
from jaxnlp.text.tokens import tokenize
from jaxnlp.text.unicode import join, normalize, unspaced_shares
from jaxnlp.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from jaxnlp.encoders import SentenceEncoder


@runtime_checkable
class Featurizer(Protocol):
    """What `train` needs of a featurizer of your own. scikit-learn's vectorizers qualify.

    Both methods return a SciPy or NumPy matrix [texts, features]. The default rates suit rows of
    about length 1. `train` fits a copy, which becomes the classifier's `features`.
    """

    def fit_transform(self, texts: list[str], /) -> Any:
        """Learns from the training texts, and returns their rows."""

    def transform(self, texts: list[str], /) -> Any:
        """Returns the rows of other texts. Several threads may call it at once."""


@runtime_checkable
class WordVectors(Protocol):
    """Pretrained vectors for a bag model, such as `embed.Vectors`."""

    @property
    def words(self) -> Sequence[str]:
        """The words, the commonest first."""

    @property
    def dim(self) -> int:
        """The size of a vector."""

    def lookup(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns some words' vectors [words, dim], and which of them have one."""


FeatureChoice: TypeAlias = TfidfConfig | Mapping[str, Any] | Featurizer | None


@dataclass(frozen=True, eq=False)
class NgramsAndVectors:
    """The features of a classifier with an encoder: a text's n-grams, and then its vector.

    Attributes:
        ngrams: The fitted `Tfidf`, or a featurizer of your own. It fills the first columns.
        vectors: What fills the last `encoder.width` columns.
        ngram_scale: Multiplies the n-grams' values.
    """

    ngrams: Any
    vectors: SentenceVectors
    ngram_scale: float

    def __len__(self) -> int:
        return len(self.ngrams) + self.encoder.width

    @property
    def encoder(self) -> "SentenceEncoder":
        """The sentence encoder, which is the tuned one after `fine_tune=True`."""
        return self.vectors.encoder

    def transform(self, texts: Iterable[str] | str) -> csr_array:
        """Returns the rows [texts, features]."""
        texts = as_texts(texts)
        return self.join(transform(self.ngrams, texts), self.vectors.transform(texts))

    def join(self, ngram_rows: csr_array, vectors: np.ndarray) -> csr_array:
        """Returns the rows [texts, features], from the outputs of `ngrams` and of `vectors`."""
        return hstack([ngram_rows * np.float32(self.ngram_scale), csr_array(vectors)], format="csr")


def ngrams_of(features: Any) -> Any:
    """Returns a fitted featurizer without its sentence vectors, if it has any."""
    return features.ngrams if isinstance(features, NgramsAndVectors) else features


class PretrainedRows(NamedTuple):
    """The features that have a pretrained vector, and those vectors."""

    columns: np.ndarray
    vectors: np.ndarray


def default_features(texts: Sequence[str], architecture: Architecture, classes: int) -> TfidfConfig:
    """Returns the n-grams that suit texts of this length and script."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    length = lengths.clip(max=recipe.MOST_TIMES_MEDIAN * np.median(lengths)).mean()
    is_short = bool(length <= recipe.SHORT_TEXT)
    has_pairs = length <= recipe.LONG_TEXT or unspaced_shares(texts)[0] > recipe.UNSPACED_SHARE
    width = architecture.widths(classes)[0] if isinstance(architecture, Layered) else classes
    is_bag = isinstance(architecture, Bag)
    return TfidfConfig(
        words=Words(1, 2 if has_pairs else 1, punctuation=is_short),
        characters=Characters(3, 3) if is_short else None,
        shares=is_bag,
        by_label=not is_bag,
        max_features=min(recipe.MOST_FEATURES, recipe.MOST_WEIGHTS // width),
    )


def learn_features(
    choice: FeatureChoice, texts: list[str], targets: csr_array, architecture: Architecture
) -> tuple[Any, csr_array]:
    """Fits the featurizer that `train(features=...)` stands for. Returns it and the texts' rows.

    `targets` [texts, labels] are the labels that it may learn from; a held-out text's row is empty.
    """
    if choice is None or isinstance(choice, Mapping):
        defaults = default_features(texts, architecture, targets.shape[1])
        if unknown := set(choice or {}) - set(vars(defaults)):
            raise JaxnlpError(f"features names {some_of(unknown)}, which TfidfConfig does not have")
        choice = dataclasses.replace(defaults, **(choice or {}))
    if isinstance(choice, TfidfConfig):
        return Tfidf.fit_transform(texts, choice, targets=targets)
    if isinstance(choice, type | Tfidf) or not isinstance(choice, Featurizer):
        raise JaxnlpError(
            "features must be a TfidfConfig, a dict of changes to the default one, or an instance "
            f"with the methods fit_transform and transform; got {type(choice).__name__}"
        )
    featurizer = copy.deepcopy(choice)
    return featurizer, _as_rows(featurizer.fit_transform(texts), len(texts))


def transform(features: Any, texts: Sequence[str]) -> csr_array:
    """Returns a fitted featurizer's rows [texts, features]."""
    if isinstance(features, Tfidf | NgramsAndVectors):
        return features.transform(texts)
    return _as_rows(features.transform(list(texts)), len(texts))


def transform_by_chunk(
    features: Any, chunks: Sequence[Sequence[str]]
) -> Callable[[int], csr_array]:
    """Returns a function from a chunk's number to its rows, for several threads to call."""
    if isinstance(features, NgramsAndVectors):
        # The encoder keeps every core busy by itself, so it takes all the texts at once.
        vectors = features.vectors.transform(list(chain.from_iterable(chunks)))
        parts = np.split(vectors, np.cumsum(list(map(len, chunks))))
        ngram_rows = transform_by_chunk(features.ngrams, chunks)
        return lambda number: features.join(ngram_rows(number), parts[number])
    if isinstance(features, Tfidf):
        return lambda number: features.rows_of_chunk(chunks[number]).as_matrix(len(features))
    return lambda number: transform(features, chunks[number])


def count_known(features: Any, rows: csr_array) -> np.ndarray:
    """Returns how many features each row has. A sentence vector counts as one."""
    if not isinstance(features, NgramsAndVectors):
        return rows.indptr[1:] - rows.indptr[:-1]
    ngrams = np.diff(rows[:, : -features.encoder.width].indptr)
    return ngrams + (np.diff(rows.indptr) > ngrams)


def _as_rows(found: Any, texts: int) -> csr_array:
    if len(np.shape(found)) != 2 or np.shape(found)[0] != texts:
        raise JaxnlpError(f"for {texts:,} texts the featurizer gave the shape {np.shape(found)}")
    rows = csr_array(found if hasattr(found, "tocsr") else np.asarray(found), dtype=np.float32)
    if not np.isfinite(rows.data).all():
        raise JaxnlpError("the featurizer gave a value that is NaN or infinite")
    return rows


def cut_huge_texts(texts: list[str]) -> list[str]:
    """Returns the training texts with any that dwarfs the rest cut short, and says so."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    limit = max(recipe.HUGE_TEXT, int(recipe.HUGE_TIMES_MEDIAN * np.median(lengths)))
    huge = np.flatnonzero(lengths > limit)
    if not len(huge):
        return texts
    notify(
        f"texts far longer than the rest, of which training reads the first {limit:,} characters: "
        f"{len(huge):,} (the first has {lengths[huge[0]]:,}, and begins {texts[huge[0]][:30]!r})"
    )
    return [text[:limit] for text in texts]


def as_if_unseen(features: Any, matrix: csr_array, is_held: np.ndarray) -> csr_array:
    """Returns the held-out rows as they would be had their n-grams never entered the vocabulary.

    A row's length is shared among known n-grams only, so these rows would else be too faint.
    """
    rows = matrix[is_held]
    if isinstance(features, Tfidf):
        others = -np.bincount(rows.indices, minlength=len(features))
        np.add.at(others, matrix.indices, 1)  # `bincount` would copy them
        rows.data *= others[rows.indices] > 0
        owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        power = 1 if features.config.shares else 2
        rows.data /= (np.bincount(owners, rows.data**power) ** (1 / power)).clip(1e-9)[owners]
    return rows


def with_word_vectors(tfidf: Any, vectors: WordVectors) -> tuple[Tfidf, PretrainedRows]:
    """Returns features that also know the vectors' words, and the rows that have a vector."""
    if not (isinstance(tfidf, Tfidf) and tfidf.config.words and tfidf.config.words.smallest == 1):
        raise JaxnlpError("word vectors need single words among the features")
    words = normalize(vectors.words, tfidf.config.lowercase)
    tokens = tokenize(join(words))
    single = np.flatnonzero(np.diff(tokens.offsets) == 1)
    names = tokens.spell(tokens.offsets[single], np.ones_like(single)).split("\n")[:-1]
    rows = dict(zip(names[::-1], single[::-1].tolist(), strict=True))  # the first spelling wins
    old, *others = tfidf.vocabularies
    all_names = list(dict.fromkeys([*old.names, *names[: recipe.MOST_VECTORS_ADDED]]))
    idf = np.insert(tfidf.idf, len(old), np.full(len(all_names) - len(old), tfidf.idf.max()))
    # Subwords give any string a vector, but of several words only a phrase should have one.
    phrases = {word for word in words if " " in word}
    columns = np.flatnonzero([" " not in name or name in phrases for name in all_names])
    asked = [all_names[column] for column in columns.tolist()]
    matrix, found = vectors.lookup([vectors.words[rows[n]] if n in rows else n for n in asked])
    if not found[columns < len(old)].any():
        raise JaxnlpError("none of the texts' words has a vector")
    grown = Tfidf(tfidf.config, (Vocabulary.from_names(old.ngrams, all_names), *others), idf)
    return grown, PretrainedRows(columns[found], matrix[found])
