"""Turns windows' logits into answers.

One softmax runs over the tokens of all the windows together, so a short window gets no advantage.
If the model can tell that there is no answer, each window's logits are measured from its own
"no answer" logits, which then count once: windows about something else neither vote nor veto.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.qa.windows import Passage, Window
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
        context: That string.
    """

    text: str
    score: float
    start: int = 0
    end: int = 0
    source: str | None = None
    context: str = field(default="", repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.text)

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


def decode(
    windows: Sequence[Window], logits: Sequence[np.ndarray], k: int, longest: int, no_answer: bool
) -> list[Answer]:
    """Returns the k likeliest different answers to one question, the best first.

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
    candidates = [
        c for pair in zip(windows, scores, strict=True) for c in _best_spans(*pair, k, longest)
    ]
    if not candidates:
        return [Answer("", 1.0)]
    log_total = _log_total(windows, scores, no_answer)
    best: dict[tuple[Passage, int, int] | None, float] = {None: 0.0} if no_answer else {}
    for span, score in candidates:  # two windows that see one span do not add up
        best[span] = max(score, best.get(span, -np.inf))
    answers = []
    for span_or_none in sorted(best, key=best.__getitem__, reverse=True)[:k]:
        probability = min(1.0, float(np.exp(best[span_or_none] - log_total)))
        passage, start, end = span_or_none or (Passage.whole(""), 0, 0)
        answers.append(
            Answer(passage.text[start:end], probability, start, end, passage.source, passage.text)
        )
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


def _best_spans(
    window: Window, scores: np.ndarray, k: int, longest: int
) -> list[tuple[tuple[Passage, int, int], float]]:
    """Returns a window's k best different spans, each with its summed start and end scores."""
    longest = min(longest, len(scores))
    ends = np.pad(scores[:, 1], (0, longest - 1), constant_values=-np.inf)
    totals = scores[:, :1] + np.lib.stride_tricks.sliding_window_view(ends, longest)
    found: dict[tuple[Passage, int, int], float] = {}
    while len(found) < k:
        first, extra = divmod(int(totals.argmax()), longest)
        if totals[first, extra] == -np.inf:
            break
        start, end = _tidy(
            window.passage, window.offsets[first, 0], window.offsets[first + extra, 1]
        )
        if start < end:
            found.setdefault((window.passage, start, end), float(totals[first, extra]))
        totals[first, extra] = -np.inf
    return list(found.items())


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
