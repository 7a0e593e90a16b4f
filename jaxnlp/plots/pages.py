"""HTML for reports and notebooks. Every value is escaped, so users' text stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

LONGEST_TEXT = 2000  # characters shown
_SPACED_LETTER = r"[^\W\u0e00-\u109f\u3000-\uffff]"  # of a script that has spaces between words
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("jaxnlp.plots"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"highlights": highlights, "confusions": confusions, "scaled": scaled}
    return environment


def fragment(name: str, **values: Any) -> str:
    """Returns a template filled with the values, as HTML whose styles affect nothing around it."""
    html = _templates().get_template(f"{name}.html").render(**values)
    return _UNSHOWABLE.sub("\ufffd", html.replace("\r", ""))


def whole_page(title: str, body: str) -> str:
    """Returns a whole HTML document around a `fragment`."""
    return _templates().get_template("page.html").render(title=title, body=Markup(body))


def highlights(text: str, words: Iterable[Any]) -> list[tuple[str, float]]:
    """Returns the text cut at white space, with a weight from -1 to 1 for each piece.

    Args:
        text: The text. Only its first `LONGEST_TEXT` characters are returned.
        words: Each has a `word`, which may be several, and a `value` that they share.
    """
    shown = unicodedata.normalize("NFC", text[:LONGEST_TEXT])
    weights = np.zeros(len(shown))
    for each in words:
        spans = [match.span(1) for match in re.finditer(_pattern(each.word), shown, re.IGNORECASE)]
        for start, end in spans:
            weights[start:end] += each.value / len(spans) / (end - start)
    pieces = [
        (match[0], 0.0 if match[0].isspace() else float(weights[slice(*match.span())].sum()))
        for match in re.finditer(r"\s+|\S{1,20}", shown)
    ]
    if len(text) > LONGEST_TEXT:
        pieces.append((" …", 0.0))
    largest = max((abs(weight) for _, weight in pieces), default=0) or 1
    return [(piece, weight / largest) for piece, weight in pieces]


def _pattern(ngram: str) -> str:
    """Returns a regular expression whose first group matches a word n-gram in a text."""
    words = ngram.removeprefix("␂ ").split(" ")
    pattern = "({})".format(r"\W{0,9}".join(map(re.escape, words)))
    if re.match(_SPACED_LETTER, words[0]):
        pattern = f"(?<!{_SPACED_LETTER}){pattern}"
    if re.match(_SPACED_LETTER, words[-1][-1:]):
        pattern = f"{pattern}(?!{_SPACED_LETTER})"
    if ngram.startswith("␂ "):  # it opens the text
        pattern = rf"^\W{{0,9}}{pattern}"
    return pattern


def confusions(matrix: np.ndarray) -> list[tuple[int, int, int, float]]:
    """Returns the row, column, count and share of the row of each filled cell, largest first."""
    rows, columns = matrix.nonzero()
    counts = matrix[rows, columns]
    cells = zip(
        rows.tolist(),
        columns.tolist(),
        counts.tolist(),
        (counts / matrix.sum(1)[rows]).tolist(),
        strict=True,
    )
    return sorted(cells, key=lambda cell: -cell[2])


def scaled(
    points: Sequence[Sequence[float]], right: float, top: float, bottom: float = 0
) -> list[tuple[float, float]]:
    """Returns points as places in a chart's area of 300 by 200, given the ends of its axes."""
    width, height = right or 1, top - bottom or 1
    return [(round(300 * x / width, 1), round(200 * (top - y) / height, 1)) for x, y in points]
