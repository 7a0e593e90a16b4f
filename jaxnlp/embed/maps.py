"""Which words a map shows, in which colours, and which of them stand out."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, get_args

import numpy as np

from jaxnlp.embed.search import unit_rows
from jaxnlp.errors import require_choice, require_count
from jaxnlp.files.streams import PathLike
from jaxnlp.files.writing import write_bytes
from jaxnlp.text.inputs import as_texts

Projection: TypeAlias = Literal["pca", "tsne"]


class Searchable(Protocol):
    """What a map needs of `Vectors`."""

    def __getitem__(self, words: list[str]) -> np.ndarray: ...

    def neighbors(self, query: Any, k: int) -> Any: ...


def draw(
    vectors: Searchable,
    words: Iterable[str] | Mapping[str, Iterable[str]],
    path: PathLike | None,
    around: int,
    projection: Projection | None,
) -> Any:
    """Returns the figure of `Vectors.plot`, and writes it to the path if there is one."""
    from jaxnlp.plots.word_map import Label, render, word_map  # matplotlib is slow to import

    require_count("around", around, minimum=0)
    if projection is not None:
        require_choice("projection", projection, get_args(Projection))
    group_of: dict[str, str | None] = {}
    if isinstance(words, Mapping):
        for name, members in words.items():
            for word in as_texts(members, "a group's words"):
                group_of.setdefault(word, str(name))
    else:
        group_of = {word: word if around else None for word in as_texts(words, "words")}

    labels = {word: Label(word, group, is_bold=around > 0) for word, group in group_of.items()}
    if around:
        found = zip(group_of.values(), vectors.neighbors(list(group_of), around), strict=True)
        near = [(cosine, word, group) for group, each in found for word, cosine in each]
        # A neighbour of several words takes the colour of the nearest.
        for _, word, group in sorted(near, key=lambda entry: -entry[0]):
            labels.setdefault(word, Label(word, group, is_bold=False))
    points = unit_rows(vectors[list(labels)])
    figure = word_map(list(labels.values()), points, projection, isinstance(words, Mapping))
    if path is not None:
        image = render(figure, Path(path).suffix)
        with write_bytes(path) as file:
            file.write(image)
    return figure
