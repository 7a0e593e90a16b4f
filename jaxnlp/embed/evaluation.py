"""Scores on analogy and word-similarity tests, by the same rules as gensim's.

Letter case is ignored, and a word stands for its commonest form. Items with a word that has no
vector are left out, so every score comes with its coverage.
"""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

import numpy as np

from jaxnlp.embed.search import unit_rows
from jaxnlp.errors import notify, some_of
from jaxnlp.files.streams import PathLike
from jaxnlp.files.vectors.evaluation_sets import Analogy, WordPair, read_word_test
from jaxnlp.threads import in_threads

_WORDS_AT_ONCE, _SCORES_AT_ONCE, _QUESTIONS_AT_ONCE = 8192, 1 << 24, 16

# Words to their vectors [words, dim], and whether each has one.
Lookup: TypeAlias = Callable[[list[str]], tuple[np.ndarray, np.ndarray]]


class _Scores:
    covered: int
    total: int

    @property
    def coverage(self) -> float:
        """The share of the items whose words all have vectors."""
        return self.covered / self.total

    def _coverage_text(self) -> str:
        return f"coverage {self.coverage:.1%} ({self.covered:,} of {self.total:,})"


@dataclass(frozen=True)
class AnalogyScores(_Scores):
    """The result of an analogy test.

    Attributes:
        correct: The questions whose best answer is the right one.
        covered: The questions whose four words all have vectors; only these are asked.
        total: All the questions.
        sections: The same scores for each section of the file.
    """

    correct: int
    covered: int
    total: int
    sections: dict[str, "AnalogyScores"] = field(default_factory=dict, repr=False)

    @property
    def accuracy(self) -> float:
        """The share of the covered questions that are correct; NaN if there are none."""
        return self.correct / self.covered if self.covered else np.nan

    def to_dict(self) -> dict[str, Any]:
        """Returns the scores as a dict, ready for JSON."""
        sections = {name: scores.to_dict() for name, scores in self.sections.items()}
        return {
            "accuracy": self.accuracy,
            "coverage": self.coverage,
            **asdict(self),
            "sections": sections,
        }

    def __str__(self) -> str:
        return f"accuracy {self.accuracy:.4f}, {self._coverage_text()}"


@dataclass(frozen=True)
class PairScores(_Scores):
    """How the cosines of word pairs correlate with people's ratings.

    Attributes:
        spearman: The correlation of their ranks; NaN if too few pairs are covered.
        pearson: The correlation of their values; likewise.
        covered: The pairs whose two words have vectors; only these count.
        total: All the pairs.
    """

    spearman: float
    pearson: float
    covered: int
    total: int

    def to_dict(self) -> dict[str, Any]:
        """Returns the scores as a dict, ready for JSON."""
        return {**asdict(self), "coverage": self.coverage}

    def __str__(self) -> str:
        return f"Spearman {self.spearman:.4f}, Pearson {self.pearson:.4f}, {self._coverage_text()}"


def evaluate(
    path: PathLike, words: list[str], matrix: np.ndarray, lookup: Lookup | None
) -> AnalogyScores | PairScores:
    """Returns the scores of words and their vectors [words, dim] on a file of either test.

    `lookup` gives vectors to the test's other words. Those are never an analogy's answer.
    """
    analogies, pairs = read_word_test(path)
    items = [question.words for question in analogies] or [pair[:2] for pair in pairs]
    asked, answers = {word for item in items for word in item}, len(words)
    forms = _forms(words, asked)
    if lookup is not None and (unseen := sorted(asked - forms.keys())):
        vectors, has_vector = lookup(unseen)
        matrix = np.concatenate([matrix, vectors])
        forms |= {unseen[i]: [answers + i] for i in np.flatnonzero(has_vector).tolist()}
    scores = (
        _score_analogies(forms, matrix, answers, analogies)
        if analogies
        else _score_pairs(forms, matrix, pairs)
    )
    if not scores.covered:
        notify(f"{path}: every item has an unknown word; the first is read as {some_of(items[0])}")
    return scores


def _fold(word: str) -> str:
    """Returns what all the forms of a word share. Tests write a phrase as new_york."""
    return unicodedata.normalize("NFC", word.upper()).replace(" ", "_")


def _forms(words: Sequence[str], wanted: set[str]) -> dict[str, list[int]]:
    """Returns the rows of each wanted word in any letter case, leaving out those with none."""
    folded = {word: _fold(word) for word in wanted}
    rows: dict[str, list[int]] = {form: [] for form in folded.values()}
    for row, form in enumerate(map(_fold, words)):
        if form in rows:
            rows[form].append(row)
    return {word: rows[form] for word, form in folded.items() if rows[form]}


def _score_pairs(
    forms: dict[str, list[int]], matrix: np.ndarray, pairs: Sequence[WordPair]
) -> PairScores:
    known = [pair for pair in pairs if pair.first in forms and pair.second in forms]
    first, second = (unit_rows(matrix[[forms[pair[:2][i]][0] for pair in known]]) for i in (0, 1))
    columns = (first * second).sum(-1), np.array([pair.rating for pair in known])
    correlations = _correlation(*map(_ranks, columns)), _correlation(*columns)
    return PairScores(*correlations, len(known), len(pairs))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Returns each value's rank. Ties share the mean of their ranks."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    varies = len(first) > 1 and np.ptp(first) > 0 and np.ptp(second) > 0
    return float(np.corrcoef(first, second)[0, 1]) if varies else np.nan


def _score_analogies(
    forms: dict[str, list[int]], matrix: np.ndarray, candidates: int, questions: Sequence[Analogy]
) -> AnalogyScores:
    """Returns the scores of the questions whose answer is among the first `candidates` rows."""
    covered = [q for q in questions if all(word in forms for word in q.words)]
    covered = [q for q in covered if forms[q.words[3]][0] < candidates]
    numbers = {word: i for i, word in enumerate(forms)}
    asked = np.array([[numbers[word] for word in q.words[:3]] for q in covered], np.intp)
    answers = _answer(matrix, candidates, list(forms.values()), asked).tolist() if covered else []
    tallies = {question.section: [0, 0, 0] for question in questions}
    for question in questions:
        tallies[question.section][2] += 1
    for question, answer in zip(covered, answers, strict=True):
        tallies[question.section][0] += answer in forms[question.words[3]]
        tallies[question.section][1] += 1
    sections = {name: AnalogyScores(c, n, total) for name, (c, n, total) in tallies.items()}
    correct = sum(scores.correct for scores in sections.values())
    return AnalogyScores(correct, len(covered), len(questions), sections)


def _answer(
    matrix: np.ndarray, candidates: int, forms: list[list[int]], asked: np.ndarray
) -> np.ndarray:
    """Returns for each (a, b, c) the row x of greatest cos(x, b) - cos(x, a) + cos(x, c).

    Thousands of questions share a few hundred words, so each cosine is computed only once.
    """
    queries = unit_rows(matrix[[rows[0] for rows in forms]])
    matrix = matrix[:candidates]
    owners = np.repeat(np.arange(len(forms)), list(map(len, forms)))
    own_rows = np.concatenate(forms)
    size = int(np.clip(_SCORES_AT_ONCE // len(forms), 1, _WORDS_AT_ONCE))

    def best_in_block(first: int) -> tuple[np.ndarray, np.ndarray]:
        plus = queries @ unit_rows(matrix[first : first + size]).T
        minus = -plus
        is_here = (own_rows >= first) & (own_rows < first + plus.shape[1])
        for cosines in (plus, minus):  # a question's own words cannot be its answer
            cosines[owners[is_here], own_rows[is_here] - first] = -np.inf
        rows, scores = np.empty(len(asked), np.intp), np.empty(len(asked))
        for start in range(0, len(asked), _QUESTIONS_AT_ONCE):
            part = slice(start, start + _QUESTIONS_AT_ONCE)
            a, b, c = asked[part].T
            total = minus[a]
            total += plus[b]
            total += plus[c]
            rows[part] = total.argmax(1)
            scores[part] = total[np.arange(len(total)), rows[part]]
        return rows + first, scores

    rows, scores = map(
        np.array, zip(*in_threads(best_in_block, range(0, len(matrix), size)), strict=True)
    )
    return np.where(np.isfinite(scores.max(0)), rows[scores.argmax(0), np.arange(len(asked))], -1)
