"""TF-IDF over word and character n-grams, as sparse rows.

    weight = tf * (ln((N + 1) / (df + 1)) + 1)

Each kind of n-gram is scaled to the same length, and the whole row to length 1. With `by_label`,
`label_weights.py` replaces the second factor, and the kinds keep the lengths that it gives them.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxnlp.errors import JaxnlpError, require_count, require_number
from jaxnlp.text.inputs import as_texts, split_into_chunks
from jaxnlp.text.key_index import MISSING
from jaxnlp.text.label_weights import label_weights
from jaxnlp.text.ngrams import Characters, Ngrams, Units, Words
from jaxnlp.text.rows import Rows, RowStore, concatenate
from jaxnlp.text.unicode import Joined, join, normalize, unspaced_shares
from jaxnlp.text.vocabulary import Candidates, Vocabulary
from jaxnlp.threads import in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_CHUNKS_KEPT = 64  # tokenised in memory while the vocabulary is learnt


@dataclass(frozen=True)
class TfidfConfig:
    """Which n-grams become features, and how they are weighted.

    Attributes:
        words: The word n-grams, or None for none.
        characters: The character n-grams, or None for none.
        lowercase: Whether to ignore letter case.
        sublinear: Whether tf is 1 + ln(count) instead of the count.
        shares: Weigh each n-gram by its share of the text, with no idf, so that a row adds up to 1.
        min_df: The fewest texts that an n-gram must occur in.
        max_df: The largest share of the texts that it may occur in.
        max_features: Keeps this many n-grams at most, those that occur in the most texts.
        by_label: Weigh each n-gram by how well it tells the labels apart, in place of its idf.
            `max_features` then prefers weighty ones that recur within a label.
    """

    words: Words | None = dataclasses.field(default_factory=Words)
    characters: Characters | None = dataclasses.field(default_factory=Characters)
    lowercase: bool = True
    sublinear: bool = True
    shares: bool = False
    min_df: int = 1
    max_df: float = 1.0
    max_features: int | None = 1 << 18
    by_label: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.words, Words | None):
            raise JaxnlpError(f"words must be such as Words(1, 2), or None; got {self.words!r}")
        if not isinstance(self.characters, Characters | None):
            raise JaxnlpError(
                f"characters must be such as Characters(3, 5), or None; got {self.characters!r}"
            )
        if not self.ngrams:
            raise JaxnlpError("there must be word n-grams, character n-grams or both")
        require_count("min_df", self.min_df)
        require_number("max_df", self.max_df, positive=True)
        if self.max_df > 1:
            raise JaxnlpError(f"max_df is a share of the texts, at most 1; got {self.max_df}")
        if self.max_features is not None:
            require_count("max_features", self.max_features)

    @property
    def ngrams(self) -> list[Ngrams]:
        """The kinds of n-gram in use, words first."""
        return [kind for kind in (self.words, self.characters) if kind is not None]

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "TfidfConfig":
        """Returns the config that `dataclasses.asdict` turned into these fields."""
        words, characters = fields["words"], fields["characters"]
        kinds: dict[str, Any] = {"words": words and Words(**words)}
        kinds["characters"] = characters and Characters(**characters)
        return cls(**fields | kinds)

    def normalized(self, texts: Sequence[str]) -> Joined:
        """Returns the texts as the n-grams are cut from them."""
        return join(normalize(texts, self.lowercase))

    def units(self, texts: Sequence[str]) -> list[Units]:
        """Returns the texts as words or characters, for each kind of n-gram."""
        joined = self.normalized(texts)
        return [kind.units(joined) for kind in self.ngrams]


@dataclass(frozen=True, eq=False)
class Tfidf:
    """Fitted features. Word n-grams take the first columns, and character n-grams the rest.

    >>> tfidf, matrix = Tfidf.fit_transform(["a b", "b c"], TfidfConfig(Words(1, 1), None))
    >>> sorted(tfidf.names), matrix.shape
    (['a', 'b', 'c'], (2, 3))
    >>> tfidf.transform("c unknown").data.tolist()
    [1.0]
    """

    config: TfidfConfig
    vocabularies: tuple[Vocabulary, ...]
    idf: np.ndarray  # [features]

    def __len__(self) -> int:
        return len(self.idf)

    @cached_property
    def names(self) -> list[str]:
        """Each column's n-gram."""
        return [name for vocabulary in self.vocabularies for name in vocabulary.names]

    def kind(self, column: int) -> str:
        """Returns whether a column is a "word" or a "character" n-gram."""
        return self.vocabularies[int(column >= len(self.vocabularies[0]))].ngrams.kind

    @classmethod
    def fit(cls, texts: Iterable[str], config: TfidfConfig | None = None) -> "Tfidf":
        """Learns the vocabulary and idf from the texts, and returns the fitted features."""
        return cls.fit_transform(texts, config)[0]

    @classmethod
    def fit_transform(
        cls,
        texts: Iterable[str],
        config: TfidfConfig | None = None,
        *,
        targets: "csr_array | None" = None,
    ) -> tuple["Tfidf", "csr_array"]:
        """Learns the vocabulary and idf, and returns the fitted features and the texts' rows.

        Args:
            texts: The training texts.
            config: Which n-grams to use.
            targets: For `by_label`, a SciPy matrix [texts, labels] with 1 for each text's labels.
        """
        texts, config = as_texts(texts), config or TfidfConfig()
        if not texts:
            raise JaxnlpError("there are no texts to learn features from")
        if config.by_label and targets is None:
            raise JaxnlpError("by_label needs the labels: call fit_transform with targets=")
        vocabularies, weights, counts = _learn_vocabularies(texts, config, targets)
        tfidf = cls(config, vocabularies, weights.astype(np.float32))
        counts.change_each(tfidf._weigh)
        return tfidf, counts.all_rows().as_matrix(len(tfidf))

    def transform(self, texts: Iterable[str] | str) -> "csr_array":
        """Returns the rows [texts, features]. N-grams outside the vocabulary are passed over."""
        chunks = split_into_chunks(as_texts(texts))
        return concatenate(in_threads(self.rows_of_chunk, chunks)).as_matrix(len(self))

    def rows_of_chunk(self, texts: Sequence[str]) -> Rows:
        """Returns the rows of a few texts, on the calling thread."""
        units = self.config.units(texts)
        places = [
            each.index.find(part.ngram_keys(each.ngrams.smallest, each.ngrams.largest))
            for each, part in zip(self.vocabularies, units, strict=True)
        ]
        return self._weigh(_count(units, places, [len(each) for each in self.vocabularies]))

    def _weigh(self, counts: Rows) -> Rows:
        """Returns a weighted row for each text, from a row of counts for each text and kind."""
        kinds = len(self.vocabularies)
        if self.config.by_label:
            counts, kinds = counts._replace(starts=counts.starts[::kinds]), 1
        values = counts.values
        if self.config.sublinear:
            values = np.log(values) + np.float32(1)
        values = values * self.idf.take(counts.columns, mode="wrap")
        lengths = counts.starts[1:] - counts.starts[:-1]
        has_any = lengths > 0
        kinds_present = np.repeat(has_any.reshape(-1, kinds).sum(1, dtype=np.float32), kinds)
        power = 1 if self.config.shares else 2
        totals = np.add.reduceat(values**power, counts.starts[:-1][has_any])
        values /= np.repeat((totals * kinds_present[has_any]) ** (1 / power), lengths[has_any])
        return Rows(values, counts.columns, counts.starts[::kinds])


def _count(units: Sequence[Units], places: Sequence[np.ndarray], sizes: Sequence[int]) -> Rows:
    """Returns the n-grams' counts, with a row for each text and kind."""
    texts, bits = len(units[0].offsets) - 1, sum(sizes).bit_length()
    text_codes: np.ndarray = np.arange(texts + 1) << bits
    if text_codes[-1] < MISSING:
        text_codes = text_codes.astype(np.int32)  # which sorts twice as fast
    else:
        places = [np.where(found == MISSING, text_codes[-1], found) for found in places]
    row_codes = text_codes[:, None] + np.array([0, *sizes[:-1]], text_codes.dtype)
    codes = np.concatenate(
        [
            (found + np.repeat(first_codes, part.offsets[1:] - part.offsets[:-1])).ravel()
            for part, found, first_codes in zip(units, places, row_codes[:-1].T, strict=True)
        ]
    )
    # Unknown n-grams have codes past the last text's.
    return Rows.of_counts(codes, row_codes.ravel()[: texts * len(sizes) + 1], bits)


@dataclass(frozen=True)
class _CutWhenAsked:
    """Stands for a list of each chunk's units, which would take too much memory."""

    kind: Ngrams
    # Each is a `Joined` with its string as UTF-8, since one emoji would make a `str` four times
    # as large.
    chunks: Sequence[tuple[bytes, np.ndarray]]

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, number: int) -> Units:
        utf8, edges = self.chunks[number]
        return self.kind.units(Joined(utf8.decode("utf-8", "surrogatepass"), edges))


def _learn_vocabularies(
    texts: Sequence[str], config: TfidfConfig, targets: "csr_array | None"
) -> tuple[tuple[Vocabulary, ...], np.ndarray, RowStore]:
    """Returns the vocabularies, each feature's weight, and the texts' counts."""
    chunks = split_into_chunks(texts)
    by_kind: list[Any]
    if len(chunks) <= MOST_CHUNKS_KEPT:
        by_kind = list(zip(*in_threads(config.units, chunks), strict=True))
    else:
        joined = map(config.normalized, chunks)
        encoded = [(string.encode("utf-8", "surrogatepass"), edges) for string, edges in joined]
        by_kind = [_CutWhenAsked(kind, encoded) for kind in config.ngrams]
    shortlist = config.max_features if config.max_df == 1 else None
    candidates = [
        Candidates(kind, units, config.min_df, shortlist)
        for kind, units in zip(config.ngrams, by_kind, strict=True)
    ]
    sizes = [len(each.keys) for each in candidates]
    frequencies = np.zeros(sum(sizes), np.intp)

    def count(chunk: int) -> Rows:
        units = [each[chunk] for each in by_kind]
        places = [each.find(chunk, part) for each, part in zip(candidates, units, strict=True)]
        return _count(units, places, sizes)

    counts = RowStore(count, len(chunks), sum(each.occurrences for each in candidates))
    values, columns, starts = counts.all_rows()
    np.add.at(frequencies, columns, 1)
    weights, priority = np.log((len(texts) + 1) / (frequencies + 1)) + 1, frequencies
    if config.by_label:
        matrix = Rows(values, columns, starts[:: len(sizes)]).as_matrix(len(frequencies))
        is_word = np.concatenate([each.is_single_word() for each in candidates])
        if unspaced_shares(texts)[0] > 0.5:  # as in Chinese, where most tokens are parts of words
            is_word[:] = False
        weights, companions = label_weights(matrix, targets, is_word)
        priority = weights * companions + frequencies / len(texts)  # the commoner wins a tie
    elif config.shares:
        weights = np.ones(len(frequencies))
    is_kept = _within_limits(frequencies, priority, len(texts), config)
    vocabularies = tuple(
        each.select(is_kept[start:stop].nonzero()[0])
        for each, (start, stop) in zip(candidates, pairwise(np.cumsum([0, *sizes])), strict=True)
    )
    if not is_kept.all():
        renumbered = (np.cumsum(is_kept) - 1).astype(np.int32)

        def renumber(part: Rows) -> Rows:
            part = part.keep(is_kept.take(part.columns).nonzero()[0])
            return part._replace(columns=renumbered.take(part.columns))

        counts.change_each(renumber)
    return vocabularies, weights[is_kept], counts


def _within_limits(
    frequencies: np.ndarray, priority: np.ndarray, texts: int, config: TfidfConfig
) -> np.ndarray:
    """Returns which n-grams to keep: within the limits on frequency, those of highest priority."""
    is_kept = (frequencies >= config.min_df) & (frequencies <= config.max_df * texts)
    if not is_kept.any():
        raise JaxnlpError(
            "the texts give no n-grams: they are empty or too short for the n-gram sizes, or "
            f"min_df={config.min_df} and max_df={config.max_df} exclude them all"
        )
    if config.max_features is not None and is_kept.sum() > config.max_features:
        lowest = np.partition(priority[is_kept], -config.max_features)[-config.max_features]
        tied = (is_kept & (priority == lowest)).nonzero()[0]
        is_kept &= priority > lowest
        is_kept[tied[: config.max_features - is_kept.sum()]] = True
    return is_kept
