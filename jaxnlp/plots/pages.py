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
    """A template with its own styles, which reach nothing around it."""
    html = _templates().get_template(f"{name}.html").render(**values)
    return _UNSHOWABLE.sub("\ufffd", html.replace("\r", ""))


def whole_page(title: str, body: str) -> str:
    return _templates().get_template("page.html").render(title=title, body=Markup(body))


def highlights(text: str, contributions: Iterable[Any]) -> list[tuple[str, float]]:
    """The text in runs, each with a weight from -1 to 1 from the n-grams that cover it.

    Args:
        text: The text.
        contributions: Each has an `ngram`, its `kind` ("word" or "character") and a `value`.
    """
    shown = unicodedata.normalize("NFC", text[:LONGEST_TEXT])
    weights = np.zeros(len(shown))
    for each in contributions:
        spans = [
            match.span(1)
            for match in re.finditer(_pattern(each.ngram, each.kind), shown, re.IGNORECASE)
        ]
        for start, end in spans:
            weights[start:end] += each.value / len(spans) / (end - start)
    # One weight for each word is easier to read than one for each letter.
    runs = [
        (m[0], float(weights[slice(*m.span())].sum())) for m in re.finditer(r"\s+|\S{1,20}", shown)
    ]
    largest = max((abs(weight) for run, weight in runs if run.strip()), default=0) or 1
    ending = [(" …", 0.0)] * (len(text) > LONGEST_TEXT)
    return [(run, weight / largest * bool(run.strip())) for run, weight in runs] + ending


def _pattern(name: str, kind: str) -> str:
    if kind != "word":
        return "(?=({}))".format(r"\s+".join(map(re.escape, name.split(" "))))
    words = name.removeprefix("␂ ").split(" ")
    letter = r"[^\W\u0e00-\u109f\u3000-\uffff]"  # of a script with spaces
    before = f"(?<!{letter})" * bool(re.match(letter, words[0]))
    after = f"(?!{letter})" * bool(re.match(letter, words[-1][-1:]))
    start = r"^\W{0,9}" * name.startswith("␂ ")
    return "{}{}({}){}".format(start, before, r"\W{0,9}".join(map(re.escape, words)), after)


def confusions(matrix: np.ndarray) -> list[tuple[int, int, int, float]]:
    """Each cell that is not empty, the largest first: row, column, count and share of the row."""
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
    points: Sequence[Sequence[float]], right: float, top: float
) -> list[tuple[float, float]]:
    """Into the 300 by 200 plotting area of an SVG chart."""
    return [
        (round(300 * x / (right or 1), 1), round(200 - 200 * y / (top or 1), 1)) for x, y in points
    ]
