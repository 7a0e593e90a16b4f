"""SQuAD's exact match and F1 (Rajpurkar and others, 2016 and 2018)."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from jaxnlp.files.tables.questions import Question
from jaxnlp.text.tokens import split_unspaced
from jaxnlp.text.unicode import unspaced_shares

_ARTICLES = re.compile(r"\b(a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@dataclass(frozen=True)
class Evaluation:
    """A reader's scores on some questions, from 0 to 100.

    Attributes:
        exact_match: The share of right answers; case, punctuation and articles do not count.
        f1: The mean overlap in words with the nearest right answer.
        questions: How many there were.
        parts: The same for "answerable" and "unanswerable" questions, if there are both.
        predictions: The answers given, in order.
    """

    exact_match: float
    f1: float
    questions: int
    parts: dict[str, "Evaluation"] = field(default_factory=dict)
    predictions: list[str] = field(default_factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the scores, without the predictions, as plain values for JSON."""
        own = {"exact_match": self.exact_match, "f1": self.f1, "questions": self.questions}
        return own | {name: part.to_dict() for name, part in self.parts.items()}

    def __str__(self) -> str:
        own = f"exact match {self.exact_match:.2f}, F1 {self.f1:.2f}"
        own += f" on {self.questions:,} questions"
        return "\n".join([own, *(f"  {name}: {part}" for name, part in self.parts.items())])


def _words(text: str, by_character: bool = False) -> list[str]:
    """Returns the words that are compared: in lower case, without punctuation or articles."""
    text = _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION))
    if not by_character:
        return text.split()
    return split_unspaced("".join(c for c in text if unicodedata.category(c)[0] != "P"))


def score_answer(prediction: str, answers: Sequence[str]) -> tuple[float, float]:
    """Returns the exact match and F1 from 0 to 1, each the best over the right answers."""
    results = []
    for answer in [answer for answer in answers if _words(answer)] or [""]:
        # In a script without spaces, words would give no credit for a partial match.
        by_character = not answer.isascii() and unspaced_shares([answer])[0] > 0.2
        ours, theirs = _words(prediction, by_character), _words(answer, by_character)
        shared = (Counter(ours) & Counter(theirs)).total()
        f1 = 2 * shared / (len(ours) + len(theirs)) if theirs else not ours
        results.append((ours == theirs, f1))
    matches, overlaps = zip(*results, strict=True)
    return float(max(matches)), float(max(overlaps))


def score(questions: Sequence[Question], predictions: list[str]) -> Evaluation:
    """Returns the `Evaluation` of any system's answers, one to a question; "" is no answer.

    >>> asked = Question("Who won?", "Ana Weber won.", ("Ana Weber",))
    >>> print(score([asked], ["Weber"]))
    exact match 0.00, F1 66.67 on 1 questions
    """
    results = [score_answer(p, q.answers) for q, p in zip(questions, predictions, strict=True)]

    def means(chosen: list[tuple[float, float]]) -> tuple[float, float, int]:
        return 100 * fmean(r[0] for r in chosen), 100 * fmean(r[1] for r in chosen), len(chosen)

    groups: dict[str, list[tuple[float, float]]] = {"answerable": [], "unanswerable": []}
    for question, result in zip(questions, results, strict=True):
        groups["answerable" if question.answers else "unanswerable"].append(result)
    parts = {}
    if all(groups.values()):
        parts = {name: Evaluation(*means(found)) for name, found in groups.items()}
    return Evaluation(*means(results), parts, predictions)
