from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from jaxnlp import embed
from jaxnlp.errors import JaxnlpError

pytestmark = pytest.mark.slow


def clusters(spread):
    """Six groups of 15 words. A word's first letter names its group."""
    rng = np.random.default_rng(0)
    words = [f"{letter}{'Wy' * (i % 6)}{i}" for letter in "abcdef" for i in range(15)]
    matrix = np.repeat(np.eye(6, 20), 15, axis=0) + rng.normal(0, spread, (90, 20))
    return embed.Vectors.from_arrays(words, matrix)


def labels_of(figure):
    return {text.get_text(): text for text in figure.axes[0].texts}


@pytest.mark.parametrize(("spread", "projection"), [(0.1, None), (0.1, "pca"), (0, "pca")])
def test_no_label_overlaps_another_or_leaves_the_picture(spread, projection):
    figure = clusters(spread).plot(projection=projection)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in labels_of(figure).values()]
    assert len(boxes) == 90
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.axes[0].bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_many_words_keep_their_neighbours_where_two_components_cannot():
    points = clusters(0.1).plot().axes[0].collections[0].get_offsets().data
    nearest = np.linalg.norm(points[:, None] - points, axis=-1).argsort(1)[:, 1:6]
    assert (nearest // 15 == np.arange(90)[:, None] // 15).all()


def test_the_words_asked_for_stand_out_and_their_neighbours_take_their_colour():
    labels = labels_of(clusters(0.1).plot(["a0", "b0"], around=4))
    assert [word for word, text in labels.items() if text.get_weight() == "bold"] == ["a0", "b0"]
    colours = {(word[0], text.get_color()) for word, text in labels.items()}
    assert (len(labels), len(colours), len({colour for _, colour in colours})) == (10, 2, 2)


def test_named_groups_have_colours_and_a_legend():
    figure = clusters(0.1).plot({"_first": ["a0", "b0"], "$second$": ["c0"], "": ["d0"]})
    a, b, c, d = (text.get_color() for text in labels_of(figure).values())
    assert a == b != c != d
    assert [text.get_text() for text in figure.axes[0].get_legend().texts][:2] == [
        "_first",
        "$second$",
    ]


def test_the_map_keeps_words_as_text_and_like_words_close(tmp_path):
    words = ["<b>&", r"$\frac$", "北京", "x\x1b"]
    vectors = embed.Vectors.from_arrays(words, [[1, 0, 0], [1, 0.1, 0], [0, 0, 1], [0, 1, 0]])
    points = vectors.plot(words, tmp_path / "map.svg").axes[0].collections[0].get_offsets()
    texts = [element.text for element in ElementTree.parse(tmp_path / "map.svg").iter()]
    assert set(words[:3]) < set(texts)
    assert np.linalg.norm(points[0] - points[1]) < 0.1 * np.linalg.norm(points[0] - points[2])
    vectors.plot(words[:2], tmp_path / "map.PNG")
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(JaxnlpError, match=r"\.png, \.svg"):
        vectors.plot(path=tmp_path / "map.doc")
