"""Turns windows' logits into answers.

One softmax runs over the tokens of all the windows together, so a short window gets no advantage.
If the model can tell that there is no answer, each window's logits are measured from its own
"no answer" logits, which then count once: windows about something else neither vote nor veto.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.files.documents.document import Document
from jaxnlp.qa.passages import Passage
from jaxnlp.qa.windows import Window
from jaxnlp.text.unicode import is_inside_word

_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')\]]*\s+(?=[^a-z\s])|[。！？]|\n\s*\n")
_SENTENCE_REACH = 300  # characters


@dataclass(frozen=True)
class Answer:
    """A stretch of the context: `context[start:end] == text`.

    If there is no answer, its text is "" and it is false.

    Attributes:
        text: The answer.
        score: Its probability; for no answer, the probability of that.
        start: Where it begins, in code points of the string that was given.
        end: Where it ends.
        source: The name of the document that it is in, if there were several.
        context: That string; for a PDF, Word or HTML file, the text that was taken from it.
        document: The context with its pages and headings.
    """

    text: str
    score: float
    start: int = 0
    end: int = 0
    source: str | None = None
    context: str = field(default="", repr=False, compare=False)
    document: Document | None = field(default=None, repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.text)

    @property
    def page(self) -> int | None:
        """In a PDF file, the page that it is on, from 1."""
        return self._document.page_at(self.start)

    @property
    def line(self) -> int | None:
        """The line on which it begins, from 1; in Word, the paragraph; None in a PDF file."""
        return self._document.line_at(self.start)

    @property
    def heading(self) -> str | None:
        """The headings that it stands under, such as "Care > Washing"."""
        return self._document.heading_at(self.start)

    @property
    def place(self) -> str:
        """Where it is, in words: `manual.pdf, page 3, under "Care"`."""
        return self._document.describe(self.start, self.heading)

    @property
    def _document(self) -> Document:
        return self.document or Document(self.context, self.source)

    def to_dict(self) -> dict[str, Any]:
        """Returns its text, score and place, as plain values for JSON."""
        own = {"text": self.text, "score": self.score, "start": self.start, "end": self.end}
        place = "source", "page", "line", "heading"
        return own | {name: getattr(self, name) if self else None for name in place}

    def in_sentence(self) -> tuple[str, str, str]:
        """Returns what precedes the answer in its sentence, the answer, and what follows it.

        >>> Answer("Ana", 0.9, 16, 19, context="It rained. Then Ana won. Bo left.").in_sentence()
        ('Then ', 'Ana', ' won.')
        """
        before = self.context[max(0, self.start - _SENTENCE_REACH) : self.start]
        after = self.context[self.end : self.end + _SENTENCE_REACH]
        opening = [match.end() for match in _SENTENCE_END.finditer(before + self.text[:1])]
        closing = _SENTENCE_END.search(after)
        start, end = max(opening, default=0), closing.end() if closing else None
        return before[start:].lstrip(), self.text, after[:end].rstrip()


class _Span(NamedTuple):
    score: float  # of its start and its end, added
    place: Passage


def decode(
    windows: Sequence[Window], logits: Sequence[np.ndarray], k: int, longest: int, no_answer: bool
) -> list[Answer]:
    """Returns the k likeliest answers to one question, the best first. No two overlap.

    Args:
        windows: The question's windows.
        logits: Each window's start and end logits, [tokens, 2].
        k: How many answers.
        longest: The most tokens in an answer.
        no_answer: Whether "no answer" competes with the spans.
    """
    require_count("k", k)
    if [np.shape(each) for each in logits] != [(len(window), 2) for window in windows]:
        raise JaxnlpError("there must be logits of shape [tokens, 2] for each window")
    scores = []
    for window, found in zip(windows, logits, strict=True):
        found = np.asarray(found, np.float64)
        if np.isnan(found).any():
            raise JaxnlpError("the model's logits are NaN; its weights are damaged")
        scores.append(found[window.context] - (found[0] if no_answer else 0))
    spans = list(islice(_spans_best_first(windows, scores, longest), k))
    if not spans:
        return [Answer("", 1.0)]
    if no_answer:
        spans = sorted([_Span(0.0, Passage.whole("")), *spans], key=lambda span: -span.score)[:k]
    answers, log_total = [], _log_total(windows, scores, no_answer)
    for score, place in spans:
        probability = min(1.0, float(np.exp(score - log_total)))
        where = place.start, place.end, place.source, place.text, place.document
        answers.append(Answer(str(place), probability, *where))
    return answers


def _log_total(windows: Sequence[Window], scores: Sequence[np.ndarray], no_answer: bool) -> float:
    """Returns the log of the two softmaxes' denominators. A token counts once, at its best."""
    sizes = {window.passage: 0 for window in windows}
    for window in windows:
        sizes[window.passage] = max(sizes[window.passage], window.first + len(window.offsets))
    tokens = {passage: np.full((size, 2), -np.inf) for passage, size in sizes.items()}
    for window, found in zip(windows, scores, strict=True):
        seen = tokens[window.passage][window.first : window.first + len(found)]
        np.maximum(seen, found, out=seen)
    everything = np.concatenate([np.zeros((int(no_answer), 2)), *tokens.values()])
    return float(np.logaddexp.reduce(everything).sum())


def _spans_best_first(
    windows: Sequence[Window], scores: Sequence[np.ndarray], longest: int
) -> Iterator[_Span]:
    """Yields the best span, then the best that does not overlap it, and so on."""
    taken: list[Passage] = []
    best = [_best_span(*pair, longest, taken) for pair in zip(windows, scores, strict=True)]
    while span := max(filter(None, best), key=lambda span: span.score, default=None):
        yield span
        taken.append(span.place)
        for i, other in enumerate(best):
            if other and _overlap(other.place, span.place):
                best[i] = _best_span(windows[i], scores[i], longest, taken)


def _overlap(a: Passage, b: Passage) -> bool:
    return a.start < b.end and b.start < a.end and a.document == b.document


def _best_span(
    window: Window, scores: np.ndarray, longest: int, taken: Sequence[Passage]
) -> _Span | None:
    """Returns a window's best span that overlaps none of those taken, if there is one."""
    longest, passage = min(longest, len(scores)), window.passage
    lasts = np.arange(len(scores))[:, None] + np.arange(longest)  # [first token, further tokens]
    totals = scores[:, :1] + scores[:, 1].take(lasts, mode="clip")
    totals[lasts >= len(scores)] = -np.inf
    starts, ends = window.offsets[:, :1], window.offsets[:, 1].take(lasts, mode="clip")
    for place in taken:
        if _overlap(place, passage):
            totals[(starts < place.end) & (ends > place.start)] = -np.inf
    while totals.max() > -np.inf:
        first, further = divmod(int(totals.argmax()), longest)
        start, end = _tidy(passage, starts[first, 0], ends[first, further])
        place = Passage(passage.document, start, end)
        if start < end and not any(_overlap(place, other) for other in taken):
            return _Span(float(totals[first, further]), place)
        totals[first, further] = -np.inf
    return None


def _tidy(passage: Passage, start: int, end: int) -> tuple[int, int]:
    """Trims white space, then takes in the rest of any word or accented letter that was cut."""
    text, start, end = passage.text, int(start), int(end)
    raw = text[start:end]
    start, end = end - len(raw.lstrip()), start + len(raw.rstrip())
    if start >= end:
        return start, start

    def is_cut(place: int) -> bool:
        before, after = text[place - 1], text[place]
        is_attached = unicodedata.category(after)[0] == "M" or "\u200d" in (before, after)
        has_space = before.isspace() or after.isspace()
        return not has_space and (is_attached or is_inside_word(before, after))

    earliest, latest = max(passage.start, start - 30), min(passage.end, end + 30)
    while start > earliest and is_cut(start):
        start -= 1
    while end < latest and is_cut(end):
        end += 1
    return start, end
