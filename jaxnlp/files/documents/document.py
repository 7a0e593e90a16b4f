"""A document's text, with what is needed to tell a person where a part of it is."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal

LONGEST_HEADING = 200  # characters
RAISED = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")  # for superscripts, or 10³ would read 103


@dataclass(frozen=True)
class Document:
    """A text, its name and its layout.

    Attributes:
        text: For plain text and Markdown, exactly what the file holds.
        name: The file's path, or the name that the caller gave.
        unit: What places in it are counted in.
        numbers: `(offset, number)` wherever a new page, line or paragraph begins, in order. If
            there are none, the text's own lines are counted.
        headings: `(offset, heading)` wherever a section begins, in order.

    >>> manual = Document("One. Two.", "a.pdf", "page", [(0, 1), (5, 2)], [(5, "Care")])
    >>> manual.page_at(2), manual.page_at(6), manual.heading_at(6)
    (1, 2, 'Care')
    """

    text: str = field(repr=False)
    name: str | None = None
    unit: Literal["page", "line", "paragraph"] = "line"
    numbers: Sequence[tuple[int, int]] = field(default=(), repr=False, compare=False)
    headings: Sequence[tuple[int, str]] = field(default=(), repr=False, compare=False)

    def page_at(self, offset: int) -> int | None:
        """Returns the page of a character, from 1; None unless the document has pages."""
        return self._number_at(offset) if self.unit == "page" else None

    def line_at(self, offset: int) -> int | None:
        """Returns the line (in Word, the paragraph) of a character, from 1; None in a PDF."""
        return None if self.unit == "page" else self._number_at(offset)

    def heading_at(self, offset: int) -> str | None:
        """Returns the headings above a character, such as "Care > Washing", if there are any."""
        count = bisect_right(self.headings, offset, key=itemgetter(0))
        return self.headings[count - 1][1] if count else None

    def describe(self, offset: int, heading: str | None) -> str:
        """Returns where a character is, in words."""
        place = f"{self.unit} {self._number_at(offset)}"
        return ", ".join(filter(None, [self.name, place, heading and f'under "{heading}"']))

    def _number_at(self, offset: int) -> int:
        if self.numbers:
            return self.numbers[max(bisect_right(self.numbers, offset, key=itemgetter(0)), 1) - 1][
                1
            ]
        feeds, returns, both = (self.text.count(end, 0, offset) for end in ("\n", "\r", "\r\n"))
        return 1 + feeds + returns - both


def nest_headings(headings: Iterable[tuple[int, int, str]]) -> list[tuple[int, str]]:
    """Turns each `(offset, level, title)` into `(offset, title with those above it)`.

    >>> nest_headings([(0, 1, "Care"), (9, 2, "Washing"), (30, 1, "Returns")])
    [(0, 'Care'), (9, 'Care > Washing'), (30, 'Returns')]
    """
    nested = []
    titles: dict[int, str] = {}
    for offset, level, title in sorted(headings, key=itemgetter(0)):
        if title := " ".join(title.split())[:LONGEST_HEADING]:
            titles = {above: each for above, each in titles.items() if above < level}
            titles[level] = title
            nested.append((offset, " > ".join(titles.values())[-2 * LONGEST_HEADING :]))
    return nested
