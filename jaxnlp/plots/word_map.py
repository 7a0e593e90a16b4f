"""A labelled map of vectors, flattened onto their two principal components."""

import warnings
from collections.abc import Sequence
from io import BytesIO

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from jaxnlp.errors import JaxnlpError, notify, require_choice

MOST_WORDS = 2000
_INCHES, _FONT_POINTS = (9, 7), 9


def word_map(words: Sequence[str], vectors: np.ndarray) -> Figure:
    """Returns a figure that shows each word at its vector's first two principal components.

    Args:
        words: The labels; 2 to 2,000 of them.
        vectors: [words, dim].
    """
    if not 2 <= len(words) <= MOST_WORDS:
        raise JaxnlpError(f"a map takes 2 to {MOST_WORDS:,} different words; got {len(words):,}")
    centred = np.pad(vectors - vectors.mean(0), [(0, 0), (0, 1)])  # in case there is one dimension
    directions, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    points, shares = directions[:, :2] * sizes[:2], sizes**2 / (np.sum(sizes**2) or 1)
    figure = Figure(figsize=_INCHES, layout="constrained")
    axes = figure.subplots()
    axes.scatter(points[:, 0], points[:, 1], s=14)
    labels = ["".join(c if c.isprintable() else "\ufffd" for c in word[:40]) for word in words]
    for label, point, offset in zip(labels, points, _label_offsets(labels, points), strict=True):
        line = (
            {"arrowstyle": "-", "color": "0.7", "linewidth": 0.5}
            if abs(offset[1] - 2) > 12
            else None
        )
        axes.annotate(
            label,
            point,
            offset,
            textcoords="offset points",
            fontsize=_FONT_POINTS,
            parse_math=False,
            arrowprops=line,
        )
    axes.margins(0.1)
    axes.set_xlabel(f"first principal component ({shares[0]:.0%} of the variance)")
    axes.set_ylabel(f"second ({shares[1]:.0%})")
    return figure


def _label_offsets(labels: Sequence[str], points: np.ndarray) -> list[tuple[float, float]]:
    """Returns each label's offset in printer's points: to the first free place up or down."""
    spots = points / np.ptp(points, axis=0).clip(1e-9) * np.multiply(_INCHES, 72 * 0.77)
    boxes, offsets = np.zeros((0, 3)), []  # left, right and middle height
    for label, (x, y) in zip(labels, spots, strict=True):
        right = x + 0.6 * _FONT_POINTS * len(label) + 3
        beside = boxes[(boxes[:, 0] < right) & (boxes[:, 1] > x), 2]
        rises = 2 + _FONT_POINTS * np.array([0, -1, 1, -2, 2, -3, 3])
        rise = next((r for r in rises if (abs(beside - y - r) >= _FONT_POINTS).all()), 2)
        boxes = np.vstack([boxes, [x, right, y + rise]])
        offsets.append((3.0, float(rise)))
    return offsets


def render(figure: Figure, suffix: str) -> bytes:
    """Returns a figure as the bytes of a ".png" or ".svg" file.

    An SVG keeps its text as text, so the viewer's fonts draw any script.
    """
    require_choice("the picture's ending", suffix := suffix.lower(), (".png", ".svg"))
    image = BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none"}),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        figure.savefig(image, format=suffix[1:], dpi=130)
    if suffix == ".png" and any("Glyph" in str(each.message) for each in caught):
        notify("the font lacks some of these characters; an .svg picture shows them")
    return image.getvalue()
