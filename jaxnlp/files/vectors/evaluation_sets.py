"""Files of analogies, and of word pairs with similarity ratings."""

import math
import re
import unicodedata
from typing import NamedTuple

from jaxnlp.errors import FileError
from jaxnlp.files.streams import PathLike, input_file

_TITLE_LINES = 10


class Analogy(NamedTuple):
    section: str
    words: tuple[str, ...]  # the first is to the second as the third is to the fourth


class WordPair(NamedTuple):
    first: str
    second: str
    rating: float


def read_word_test(path: PathLike) -> tuple[list[Analogy], list[WordPair]]:
    """One of the two lists is filled. Fields are parted by tabs, semicolons, commas or spaces."""
    with input_file(path) as source:
        lines = [(number, line.strip()) for number, line in enumerate(source.lines(), start=1)]
    lines = [(n, line) for n, line in lines if line.strip(",;`") and not line.startswith("#")]
    rows = [(number, line, _fields(line)) for number, line in lines]
    pairs = [_pair(fields) for _, _, fields in rows]
    if 2 * sum(map(bool, pairs)) >= len(rows) > 0:
        first = next(i for i, pair in enumerate(pairs) if pair)
        for i, (number, line, _) in enumerate(rows):
            if pairs[i] is None and not i < min(first, _TITLE_LINES):
                raise FileError(
                    f"{source.name}, line {number}: not two words and a rating: {line!r:.80}"
                )
        return [], list(filter(None, pairs))
    analogies, section = [], ""
    for number, line, fields in rows:
        if line.startswith(":"):
            section = line.strip(": \t,;")
        elif len(fields) == 4:
            analogies.append(Analogy(section, tuple(fields)))
        elif analogies or section or number > _TITLE_LINES:
            raise FileError(f"{source.name}, line {number}: not four words: {line!r:.80}")
    if not analogies:
        raise FileError(f"{source.name} holds no analogies and no word pairs with ratings")
    return analogies, []


def _fields(line: str) -> list[str]:
    separator = next((s for s in "\t;" if s in line), "," if line.count(",") > 1 else None)
    fields = (
        re.split(f'{separator}(?=[^"]*(?:"[^"]*"[^"]*)*$)', line[:1000])
        if separator
        else line.split()
    )
    return [field for field in (each.strip().strip('"') for each in fields) if field]


def _pair(fields: list[str]) -> WordPair | None:
    """Two words and the first number after them; a row number in front is passed over."""
    numbers = list(map(_number, fields))
    start = int(len(fields) > 3 and fields[0].isdecimal() and numbers[2] is None)
    rating = next((number for number in numbers[start + 2 :] if number is not None), None)
    return None if rating is None else WordPair(fields[start], fields[start + 1], rating)


def _number(field: str) -> float | None:
    try:
        number = float(unicodedata.normalize("NFKC", field).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
