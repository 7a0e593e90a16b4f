"""Lays tokenized texts end to end in rows, so that little of a batch is padding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from jaxnlp.models.encoder import Tokens

SEGMENTS_IN_ROW = 32  # at most; a head that gives one result for each needs a fixed number


@dataclass(frozen=True, eq=False)
class Segment:
    """The tokens that attend to each other: one text, or a pair, with its control tokens.

    Attributes:
        ids: The token ids, [tokens].
        types: The token types, [tokens].
    """

    ids: np.ndarray
    types: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)


def pack(lengths: Sequence[int], capacity: int, most: int) -> list[list[int]]:
    """Returns rows of segment numbers, each segment in turn put in the fullest row that has room.

    Args:
        lengths: The tokens in each segment.
        capacity: The most tokens in a row.
        most: The most segments in a row.

    >>> pack([5, 6, 2, 3], capacity=8, most=4)
    [[0, 3], [1, 2]]
    """
    rows: list[list[int]] = []
    by_room: list[list[int]] = [[] for _ in range(capacity + 1)]
    for number, length in enumerate(lengths):
        room = next((room for room in range(length, capacity) if by_room[room]), capacity)
        if room == capacity:
            rows.append([])
        row = by_room[room].pop() if room < capacity else len(rows) - 1
        rows[row].append(number)
        if len(rows[row]) < most:
            by_room[room - length].append(row)
    return rows


def pack_longest_first(
    segments: Sequence[Segment], chosen: Iterable[int], capacity: int
) -> list[list[int]]:
    """Returns rows of the chosen segments' numbers. This order leaves the least room unused."""
    order = sorted(chosen, key=lambda i: -len(segments[i]))
    rows = pack([len(segments[i]) for i in order], capacity, SEGMENTS_IN_ROW)
    return [[order[i] for i in row] for row in rows]


def as_tokens(
    rows: Sequence[Sequence[Segment]], length: int, first_position: int, height: int = 0
) -> Tokens:
    """Returns `Tokens` [rows, length]: each row's segments, numbered from 1, and then padding.

    Rows of padding are added until there are `height` rows.
    """
    tokens = Tokens(*np.zeros((4, max(len(rows), height), length), np.int32))
    for i, row in enumerate(rows):
        start = 0
        for number, segment in enumerate(row, start=1):
            part = i, slice(start, start + len(segment))
            tokens.ids[part], tokens.types[part] = segment.ids, segment.types
            tokens.positions[part] = np.arange(len(segment)) + first_position
            tokens.segments[part] = number
            start += len(segment)
    return tokens
