"""Files of analogies, and of word pairs with similarity ratings.

The layout is worked out from whole columns, and every line must then fit it.
"""

import csv
import math
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from jaxnlp.errors import FileError, notify, some_of
from jaxnlp.files.streams import PathLike, input_file

_TITLE_LINES, _LONGEST_LINE = 10, 10_000
_DASHES = re.compile(r"\s(--|::?)\s")  # as in "cat -- dog" and "cat : cats :: dog : dogs"
_RATING_NAME = re.compile(r"mean|av(era)?g|gold|score|rating|sim|media|promedio", re.IGNORECASE)
_WORD_NAME = re.compile(r"(word|term|palabra)?[ _]?([1-4a-d])")
_LAYOUT = "each line must hold two words and a rating, or the four words of an analogy"


class Analogy(NamedTuple):
    """A question of four words: the first is to the second as the third is to the fourth."""

    section: str
    words: tuple[str, ...]


class WordPair(NamedTuple):
    """Two words, and how similar people found them."""

    first: str
    second: str
    rating: float


class _Row(NamedTuple):
    number: int
    line: str
    fields: list[str]
    section: str | None  # None above the first ": section" line

    def field(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def read_word_test(path: PathLike) -> tuple[list[Analogy], list[WordPair]]:
    """Reads a test of word vectors, and returns its analogies and its pairs; one list is empty.

    Fields are parted by tabs, semicolons, commas or spaces. Titles, a header, comments, row
    numbers and columns of categories are passed over.

    >>> _ = open("pairs.csv", "w").write("Word 1,Word 2,Mean\\ncat,dog,8\\ncat,bus,1\\n")
    >>> read_word_test("pairs.csv")[1][0]
    WordPair(first='cat', second='dog', rating=8.0)
    """
    name, rows = _read_rows(path)
    words, numbers = _column_kinds(rows)
    ratings = [column for column in numbers if sum(each < column for each in words) >= 2]
    if not ratings and len(words) >= 4:
        rows, columns = _items(name, rows, _word_columns(name, rows, words, 4), None)
        return [Analogy(row.section or "", tuple(map(row.field, columns))) for row in rows], []
    if ratings:
        words = [column for column in words if column < ratings[0]]
    elif len(numbers) == 1:
        ratings = numbers  # it stands before the words
    if not ratings or len(words) < 2:
        raise _no_items(name)
    rating = _rating_column(name, rows, ratings)
    rows, (first, second) = _items(name, rows, _word_columns(name, rows, words, 2), rating)
    return [], [
        WordPair(row.fields[first], row.fields[second], _number(row.fields[rating])) for row in rows
    ]


def _read_rows(path: PathLike) -> tuple[str, list[_Row]]:
    """Returns the file's name, and its lines other than blank ones, comments and sections."""
    rows, section = [], None
    with input_file(path) as source:
        if not source.is_text():
            raise FileError(f"{source.name} is not plain text; save it as CSV")
        for number, line in enumerate(source.lines(), start=1):
            if (bare := line.strip().strip('"')).startswith(":"):
                section = bare.strip(': \t,;"')
            elif bare.strip(',;`"\t ') and not bare.startswith("#"):
                rows.append(_Row(number, line.strip(), _fields(line[:_LONGEST_LINE]), section))
    return source.name, rows


def _fields(line: str) -> list[str]:
    separator = next((s for s in "\t;" if s in line.strip()), "," if line.count(",") > 1 else None)
    if separator is None:
        return [field.strip('"') for field in _DASHES.sub(" ", line).split()]
    fields = next(csv.reader([line.strip(" \r\n")], delimiter=separator, skipinitialspace=True))
    fields = [field.strip() for field in fields]
    filled = list(filter(None, fields))
    # In a wider table an empty cell keeps its place, or a missing rating would become the next.
    return filled if len(filled) <= 3 else fields


def _number(field: str) -> float:
    """Returns the finite number that a field spells, or NaN."""
    try:
        number = float(unicodedata.normalize("NFKC", field).replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _kind(field: str) -> str:
    if not field:
        return "empty"
    return "word" if math.isnan(_number(field)) else "number"


def _usual_width(rows: list[_Row]) -> int:
    """Returns the commonest number of fields, among the lines that have enough for an item."""
    widths = Counter(len(row.fields) for row in rows if len(row.fields) >= 3)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _column_kinds(rows: list[_Row]) -> tuple[list[int], list[int]]:
    """Returns the columns that mostly hold words, and those of numbers other than row numbers."""
    columns = range(_usual_width(rows))
    usual = [row for row in rows if len(row.fields) == len(columns)]
    sample = usual[:: len(usual) // 500 + 1]
    counts = [Counter(_kind(row.field(column)) for row in sample) for column in columns]
    # A tie is between a header and a single item, or a whole line and one that lacks a field.
    kinds = [max(("number", "word", "empty"), key=each.__getitem__) for each in counts]
    words = [column for column in columns if kinds[column] == "word"]
    numbers = [column for column in columns if kinds[column] == "number"]
    last = [_number(row.field(numbers[0])) for row in usual[-3:]] if numbers else []
    if len(last) == 3 and words and numbers[0] < words[0] and last[0] + 2 == last[1] + 1 == last[2]:
        del numbers[0]
    return words, numbers


def _word_columns(name: str, rows: list[_Row], candidates: list[int], count: int) -> list[int]:
    """Returns the columns of the test's words: as a header names them, or else the most varied."""
    for row in rows[:_TITLE_LINES]:
        named = [column for column in candidates if _WORD_NAME.fullmatch(row.field(column).lower())]
        if len(named) == count and _named_order(row, named):
            return named
    variety = {column: len({row.field(column) for row in rows}) for column in candidates}
    ranked = sorted(candidates, key=variety.__getitem__, reverse=True)
    chosen = sorted(ranked[:count])
    if len(ranked) > count:
        if variety[ranked[count]] == variety[ranked[count - 1]]:
            raise FileError(
                f"{name} has {len(ranked)} columns of words, and which {count} to use is unclear: "
                f"{_LAYOUT}; delete the other columns"
            )
        if chosen != candidates[:count]:
            notify(f"{name}: the words are taken from columns {[each + 1 for each in chosen]}")
    return chosen


def _rating_column(name: str, rows: list[_Row], candidates: list[int]) -> int:
    """Returns the first column that the header calls a score or a mean, or else the first."""
    named = [
        column
        for column in candidates
        for row in rows[:_TITLE_LINES]
        if _RATING_NAME.search(row.field(column))
    ]
    chosen = (named or candidates)[0]
    if len(candidates) > 1:
        notify(f"{name}: the ratings are taken from column {chosen + 1}")
    return chosen


def _items(
    name: str, rows: list[_Row], words: list[int], rating: int | None
) -> tuple[list[_Row], list[int]]:
    """Returns the rows below any header, which must all fit, and the word columns in its order."""
    width = _usual_width(rows)

    def fits(row: _Row) -> bool:
        if rating is not None and _kind(row.field(rating)) != "number":
            return False
        # After the last word, one field too many may be the rest of that word.
        ends_with_word = rating is None or rating < words[-1]
        return all(map(row.field, words)) and not (ends_with_word and any(row.fields[width:]))

    start, titles = 0, []
    for row in rows[:_TITLE_LINES]:
        if row.section is not None:
            break
        named = _named_order(row, words)
        if named or (rating is not None and _RATING_NAME.search(row.field(rating))):
            start, words = start + 1, named or words
            break
        if fits(row):
            break
        start += 1
        titles.append(row.line)
    if start == len(rows):
        raise _no_items(name)
    if titles:
        notify(f"{name}: passed over as titles or a header: {some_of(titles)}")
    for row in rows[start:]:
        if not fits(row):
            wanted = "four words" if rating is None else "two words and a rating"
            raise FileError(f"{name}, line {row.number}: not {wanted}: {row.line!r:.80}")
    return rows[start:], words


def _named_order(row: _Row, columns: list[int]) -> list[int] | None:
    """Returns the columns in the order of a header such as "word 2, word 1", or else None."""
    places = {}
    for column in columns:
        match = _WORD_NAME.fullmatch(row.field(column).lower())
        if not match or not (match[1] or len(columns) == 4):  # "a, b" may well be a pair
            return None
        places["1a2b3c4d".index(match[2]) // 2] = column
    order = list(range(len(columns)))
    return [places[place] for place in order] if sorted(places) == order else None


def _no_items(name: str) -> FileError:
    return FileError(f"{name} holds no analogies and no word pairs with ratings: {_LAYOUT}")
