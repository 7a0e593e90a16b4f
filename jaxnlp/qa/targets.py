"""Finds where each training answer lies: in its context, then in each window's tokens."""

import re
from collections.abc import Sequence

from jaxnlp.errors import JaxnlpError, notify, some_of
from jaxnlp.files.tables.questions import Question
from jaxnlp.qa.windows import Window

NO_ANSWER = 0, 0  # the start token stands for it


def locate(question: Question) -> tuple[int, int] | None:
    """Returns the span of the first answer found in the context, nearest to its stated start."""
    for i, answer in enumerate(question.answers):
        if not (text := answer.strip()):
            continue
        said = (question.starts[i] if i < len(question.starts) else 0) + answer.index(text)
        if said < 0 or not question.context.startswith(text, said):
            # JavaScript's annotation tools count in UTF-16 units.
            units = question.context.encode("utf-16-le", "surrogatepass")[: 2 * max(said, 0)]
            said_in_units = len(units.decode("utf-16-le", "surrogatepass"))
            starts = [m.start() for m in re.finditer(f"(?={re.escape(text)})", question.context)]
            if not starts:
                continue
            nearest = min(starts, key=lambda start: abs(start - said))
            said = said_in_units if said_in_units in starts else nearest
        return said, said + len(text)
    return None


def _in_window(window: Window, span: tuple[int, int]) -> tuple[int, int] | None:
    """Returns the first and last token of a span; None if the window holds only part of it."""
    starts, ends = window.offsets.T
    inside = ((ends > span[0]) & (starts < span[1])).nonzero()[0]
    if not len(inside):
        return NO_ANSWER
    text = window.passage.text
    # A tokenizer may leave an accent out of its offsets, so only letters count as cut off.
    if any(map(str.isalnum, text[span[0] : starts[0]] + text[ends[-1] : span[1]])):
        return None
    return window.context.start + int(inside[0]), window.context.start + int(inside[-1])


def label_windows(
    questions: Sequence[Question], groups: Sequence[Sequence[Window]]
) -> list[tuple[Window, tuple[int, int]]]:
    """Returns each window with its answer's first and last token.

    Windows that hold half an answer are left out. Moved and missing answers are reported.
    """
    examples, moved, rejected = [], [], []
    for number, (question, windows) in enumerate(zip(questions, groups, strict=True)):
        name = question.id or str(number)
        if not question.answers:
            examples += [(window, NO_ANSWER) for window in windows]
            continue
        span = locate(question)
        found = [_in_window(window, span) for window in windows] if span else []
        if not span or not set(found) - {None, NO_ANSWER}:
            rejected.append(name)
            continue
        stated = zip(question.starts, question.answers, strict=False)
        is_as_stated = any(start <= span[0] < span[1] <= start + len(a) for start, a in stated)
        if question.starts and not is_as_stated:
            moved.append(name)
        examples += [(window, place) for window, place in zip(windows, found, strict=True) if place]
    if moved:
        notify(f"moved {len(moved):,} answers to the nearest match of their text: {some_of(moved)}")
    if rejected:
        notify(
            f"left out {len(rejected):,} questions whose answer is not in their context, or "
            f"fits in no window: {some_of(rejected)}"
        )
    if not examples:
        raise JaxnlpError("no question is left to train on")
    return examples
