"""A context of any length as overlapping windows, each with the question in front."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.models.encoder import Tokens
from jaxnlp.qa.tokenizer import Encoded, TextTokenizer


@dataclass(frozen=True)
class Passage:
    """The part of a text from `start` to `end`, and the text's name if it has one."""

    text: str
    start: int
    end: int
    source: str | None = None

    @classmethod
    def whole(cls, text: str, source: str | None = None) -> "Passage":
        return cls(text, 0, len(text), source)

    def __str__(self) -> str:
        return self.text[self.start : self.end]


@dataclass(frozen=True, eq=False)
class Window:
    """What the model reads at once.

    Attributes:
        ids: [tokens], of the question, a part of the context and the control tokens.
        types: [tokens] the token types.
        context: Which of the tokens are the context's.
        offsets: [context tokens, 2]: where each begins and ends in `passage.text`.
        first: How many of the passage's tokens come before these.
        passage: What it was cut from.
    """

    ids: np.ndarray
    types: np.ndarray
    context: slice
    offsets: np.ndarray
    first: int
    passage: Passage

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Windowing:
    """Sizes in tokens.

    Attributes:
        window: The most that the model reads at once, the question included.
        overlap: How much of the context each two neighbouring windows share.
        longest_answer: The longest answer.
    """

    window: int = 384
    overlap: int = 128
    longest_answer: int = 30

    def __post_init__(self) -> None:
        require_count("window", self.window)
        require_count("overlap", self.overlap, minimum=0)
        require_count("longest_answer", self.longest_answer)
        if not self.longest_answer - 1 <= self.overlap < self.window:
            raise JaxnlpError(
                f"overlap must be below the window's {self.window} tokens and at least "
                f"{self.longest_answer - 1}, so that an answer of longest_answer tokens lies whole "
                f"in some window; got {self.overlap}"
            )

    def split(
        self, tokenizer: TextTokenizer, questions: Sequence[str], passages: Sequence[Passage]
    ) -> list[list[Window]]:
        """The windows of each pair. A text that recurs is tokenised once."""
        for number, question in enumerate(questions):
            if not question.strip():
                raise JaxnlpError(
                    f"question {number} is empty" if number else "the question is empty"
                )
        distinct = list(dict.fromkeys(passages))
        encoded = tokenizer.encode(
            [*(question.strip() for question in questions), *map(str, distinct)]
        )
        contexts = dict(zip(distinct, encoded[len(questions) :], strict=True))
        return [
            self._cut(tokenizer, text, question.ids, passage, contexts[passage])
            for text, question, passage in zip(questions, encoded, passages, strict=False)
        ]

    def _cut(
        self,
        tokenizer: TextTokenizer,
        text: str,
        question: np.ndarray,
        passage: Passage,
        context: Encoded,
    ) -> list[Window]:
        frame, size = tokenizer.frame, len(context.ids)
        room = self.window - len(frame) - len(question)
        if room < size and room <= self.overlap:
            limit = self.window - len(frame) - min(size, self.overlap + 1)
            raise JaxnlpError(
                f"the question {text!r:.40} has {len(question)} tokens; with a window of "
                f"{self.window} and an overlap of {self.overlap}, the limit is {max(limit, 0)}"
            )
        start, windows = len(frame.before) + len(question) + len(frame.between), []
        for first in (
            range(0, size - self.overlap, room - self.overlap) if size > room else [0] * bool(size)
        ):
            part = slice(first, first + room)
            offsets = context.offsets[part] + passage.start
            ids, types = frame.join(question, context.ids[part])
            windows.append(
                Window(ids, types, slice(start, start + len(offsets)), offsets, first, passage)
            )
        return windows


def pack(lengths: Sequence[int], capacity: int, most: int) -> list[list[int]]:
    """Windows' numbers in rows of up to `capacity` tokens and `most` windows, by best fit."""
    rows: list[list[int]] = []
    with_room: list[list[int]] = [
        [] for _ in range(capacity + 1)
    ]  # rows by the room they have left
    for number, length in enumerate(lengths):
        room = next((room for room in range(length, capacity) if with_room[room]), capacity)
        if room == capacity:
            rows.append([])
        row = with_room[room].pop() if room < capacity else len(rows) - 1
        rows[row].append(number)
        if len(rows[row]) < most:
            with_room[room - length].append(row)
    return rows


def as_tokens(rows: Sequence[Sequence[Window]], length: int, first_position: int) -> Tokens:
    """Each row's windows end to end, as segments 1, 2 and so on, then padding."""
    tokens = Tokens(*np.zeros((4, len(rows), length), np.int32))
    for i, row in enumerate(rows):
        start = 0
        for segment, window in enumerate(row, start=1):
            part = i, slice(start, start + len(window))
            tokens.ids[part], tokens.types[part], tokens.segments[part] = (
                window.ids,
                window.types,
                segment,
            )
            tokens.positions[part] = np.arange(len(window)) + first_position
            start += len(window)
    return tokens
