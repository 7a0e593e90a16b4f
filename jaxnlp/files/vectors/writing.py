"""Writing word vectors in word2vec's text and binary formats, and in GloVe's."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from jaxnlp.errors import FileError, option, require_choice, some_of
from jaxnlp.files.streams import PathLike, format_suffix
from jaxnlp.files.writing import write_bytes

VectorFormat = Literal["binary", "text", "glove"]

_SPACES = re.compile("[ \t\n\r\f\v]+")
_ROWS_AT_ONCE = 2048


def write_vectors(
    path: PathLike,
    words: Sequence[str],
    matrix: np.ndarray,
    format: VectorFormat | None,
    space: str | None,
) -> None:
    """Writes words and their vectors [words, dim], with the options of `Vectors.export`."""
    format = format or ("binary" if format_suffix(path) == ".bin" else "text")
    require_choice("format", format, get_args(VectorFormat))
    encoded = _encode(words, space)
    # Nine digits are the fewest that give back every float32.
    text_row = b"%s" + b" %.9g" * matrix.shape[1] + b"\n"
    with write_bytes(path) as file:
        if format != "glove":
            file.write(b"%d %d\n" % matrix.shape)
        for first in range(0, len(words), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            entries = zip(encoded[part], matrix[part].astype("<f4"), strict=True)
            if format == "binary":
                file.write(b"".join(b"%s %s\n" % (word, row.tobytes()) for word, row in entries))
            else:
                file.write(b"".join(text_row % (word, *row.tolist()) for word, row in entries))


def _encode(words: Sequence[str], space: str | None) -> list[bytes]:
    """Returns the words as UTF-8, with `space` in place of any white space in them."""
    if space is not None:
        words = [_SPACES.sub(lambda _: space, word) for word in words]
        if clashes := [word for word, count in Counter(words).items() if count > 1]:
            raise FileError(
                f"replacing spaces with {space!r} makes words equal: {some_of(clashes)}"
            )
    if unfit := [word for word in words if not word or _SPACES.search(word)]:
        raise FileError(
            f"these formats cannot hold a word with a space: {some_of(unfit)}; "
            f"say what should replace it, as with {option('space', '_')}"
        )
    return [word.encode("utf-8", "backslashreplace") for word in words]
