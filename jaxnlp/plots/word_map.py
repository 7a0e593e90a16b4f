"""A map of words, with labels that do not overlap."""

import math
import unicodedata
import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from jaxnlp.errors import JaxnlpError, notify, require_choice
from jaxnlp.plots.label_places import place_labels
from jaxnlp.plots.projections import principal_components, tsne

MOST_WORDS, MOST_WORDS_FOR_PCA, LONGEST_LABEL = 2000, 20, 40
# Dark enough to read as text on white. An eleventh group takes the first colour again.
COLOURS = (
    *("#0b62a4", "#c2410c", "#15803d", "#a21caf", "#8a6d00"),
    *("#0e7490", "#be123c", "#5b21b6", "#6b4226", "#475569"),
)
PLAIN_COLOUR = "#1f2937"

# Lengths are in printer's points, 72 to the inch.
_SMALLEST_AREA, _BORDER, _LEGEND_WIDTH = np.array([600, 450]), 30, 130
_ROOM_FOR_A_LABEL = 7  # times its own area
_LONGEST_GAP = 7  # a label farther from its point gets a line to it


class Label(NamedTuple):
    """A word on the map. Those of one group share a colour."""

    word: str
    group: str | None = None
    is_bold: bool = False


def word_map(
    labels: Sequence[Label], vectors: np.ndarray, projection: str | None, has_legend: bool = False
) -> Figure:
    """Returns a figure with a point and a label for each word. It grows with their number.

    Args:
        labels: 2 to 2,000 words. Earlier ones get the better places.
        vectors: [words, dim].
        projection: "pca" or "tsne"; by default PCA for a few words.
        has_legend: Whether to list the groups' names.
    """
    if not 2 <= len(labels) <= MOST_WORDS:
        raise JaxnlpError(f"a map takes 2 to {MOST_WORDS:,} different words; got {len(labels):,}")
    flat, caption = _flatten(vectors, projection)
    texts = [_printable(label.word) for label in labels]
    fonts = [_font(label) for label in labels]
    sizes = np.array([_box_size(text, font) for text, font in zip(texts, fonts, strict=True)])
    area, points, corners = _lay_out(flat, sizes)

    groups = list(dict.fromkeys(label.group for label in labels if label.group is not None))
    colour_of = {group: COLOURS[i % len(COLOURS)] for i, group in enumerate(groups)}
    colours = [PLAIN_COLOUR if each.group is None else colour_of[each.group] for each in labels]
    figure, axes = _blank_figure(area, _LEGEND_WIDTH if has_legend else 0)
    axes.set_xlabel(caption, color="0.35", fontsize=9)
    dot_sizes = [42 if label.is_bold else 11 for label in labels]
    axes.scatter(points[:, 0], points[:, 1], s=dot_sizes, c=colours, lw=0)
    for text, font, colour, (x, y) in zip(texts, fonts, colours, corners + sizes / 2, strict=True):
        style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "parse_math": False}
        axes.text(x, y, text, fontproperties=font, color=colour, **style)
    ends = points.clip(corners, corners + sizes)
    far = np.flatnonzero(np.hypot(*(ends - points).T) > _LONGEST_GAP)
    lines = [(points[i], ends[i]) for i in far]
    axes.add_collection(LineCollection(lines, colors=[colours[i] for i in far], lw=0.4, alpha=0.5))
    if has_legend:
        _add_legend(axes, colour_of)
    return figure


def _flatten(vectors: np.ndarray, projection: str | None) -> tuple[np.ndarray, str]:
    """Returns points [words, 2], and a caption that says how to read them."""
    if projection == "tsne" or (projection is None and len(vectors) > MOST_WORDS_FOR_PCA):
        return tsne(vectors), "t-SNE: near words are alike; longer distances mean little"
    points, (first, second) = principal_components(vectors)
    return points, f"principal components: {first:.0%} of the variance across, {second:.0%} up"


def _printable(word: str) -> str:
    shown = word if len(word) <= LONGEST_LABEL else f"{word[: LONGEST_LABEL - 1]}…"
    return "".join(c if c.isprintable() else "\ufffd" for c in shown)


def _font(label: Label) -> FontProperties:
    return FontProperties(size=12, weight="bold") if label.is_bold else FontProperties(size=9)


def _box_size(text: str, font: FontProperties) -> tuple[int, int]:
    """Returns the width and the height that a label needs, with a little space around it."""
    with warnings.catch_warnings(action="ignore"):  # `render` reports missing characters
        width, height, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    # The font may lack Chinese characters, which a viewer's font draws a full square wide.
    squares = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    size = font.get_size_in_points()
    return math.ceil(1.04 * max(width, squares * size)) + 4, math.ceil(max(height, size)) + 3


def _lay_out(flat: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the size of an area in which all labels fit, the points, and the labels' corners."""
    spread = np.ptp(flat, axis=0)
    shares = np.divide(
        flat - flat.min(0), spread, out=np.full(flat.shape, 0.5), where=spread > 1e-6
    )
    growth = max(1, math.sqrt(_ROOM_FOR_A_LABEL * sizes.prod(1).sum() / _SMALLEST_AREA.prod()))
    while True:
        area = (growth * _SMALLEST_AREA).astype(int)
        points = (area * (0.08 + 0.84 * shares)).astype(int)
        if (corners := place_labels(points, sizes, tuple(area))) is not None:
            return area, points, corners
        growth *= 1.3


def _blank_figure(area: np.ndarray, beside: int) -> tuple[Figure, Axes]:
    """Returns a figure and axes whose unit is the printer's point."""
    whole = area + 2 * _BORDER + [beside, 0]
    figure = Figure(figsize=tuple(whole / 72))
    axes = figure.add_axes((*(_BORDER / whole), *(area / whole)), xticks=[], yticks=[])
    axes.set(xlim=(0, area[0]), ylim=(0, area[1]))
    axes.spines[:].set_color("0.8")
    return figure, axes


def _add_legend(axes: Axes, colour_of: dict[str, str]) -> None:
    dots = [Line2D([], [], color=colour, marker="o", ls="") for colour in colour_of.values()]
    names = list(map(_printable, colour_of))
    legend = axes.legend(dots, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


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
