"""Cuts a context of any length into overlapping windows, each with the question in front."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxnlp.encoders.packing import Segment
from jaxnlp.encoders.tokenizer import Encoded, TextTokenizer
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.qa.passages import Passage


@dataclass(frozen=True, eq=False)
class Window(Segment):
    """The tokens that the model reads at once: the question and a part of the context.

    Attributes:
        ids: The token ids, control tokens included, [tokens].
        types: The token types, [tokens].
        context: Which of the tokens are the context's.
        offsets: Where each of those begins and ends in `passage.text`, [context tokens, 2].
        first: How many of the passage's tokens come before these.
        passage: What it was cut from.
    """

    context: slice
    offsets: np.ndarray
    first: int
    passage: Passage


@dataclass(frozen=True)
class Windowing:
    """How contexts are cut into windows. The sizes are in tokens.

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
        """Returns each question's windows over its passage. A recurring one is tokenized once."""
        distinct = list(dict.fromkeys(passages))
        encoded = tokenizer.encode([*map(str.strip, questions), *map(str, distinct)])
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
        """Returns one pair's windows, given the question's text and both sides' tokens."""
        frame, size = tokenizer.frame, len(context.ids)
        room = self.window - len(frame) - len(question)
        if room < size and room <= self.overlap:
            limit = self.window - len(frame) - min(size, self.overlap + 1)
            raise JaxnlpError(
                f"the question {text!r:.40} has {len(question)} tokens; with a window of "
                f"{self.window} and an overlap of {self.overlap}, the limit is {max(limit, 0)}"
            )
        start, windows = len(frame.before) + len(question) + len(frame.between), []
        firsts = range(0, size - self.overlap, room - self.overlap) if size > room else [0]
        for first in firsts if size else ():
            part = slice(first, first + room)
            offsets = context.offsets[part] + passage.start
            ids, types = frame.join(question, context.ids[part])
            place = slice(start, start + len(offsets))
            windows.append(Window(ids, types, place, offsets, first, passage))
        return windows
