"""The commands that query, score, draw and export word vectors."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from cyclopts import Group, Parameter

from jaxnlp.cli.inputs import Reading, text_source
from jaxnlp.cli.output import Flag, Json, show, show_json, tell
from jaxnlp.cli.running import given
from jaxnlp.errors import JaxnlpError, notify, some_of
from jaxnlp.files.tables.output import printable
from jaxnlp.files.writing import require_separate

if TYPE_CHECKING:
    from jaxnlp.embed import Vectors

Top: TypeAlias = Annotated[
    int | None, Parameter(alias=("-k", "--top"), help="How many words to list; 10 by default.")
]


@Parameter(name="*", group=Group("Reading a file of vectors", sort_key=2))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Loading:
    """How to read a file of vectors.

    Attributes:
        limit: Read only so many words.
        encoding: Of the words; utf-8 by default.
        lenient: Keep words that are not in that encoding, with their bad bytes marked, and skip
            blank ones.
    """

    limit: int | None = None
    encoding: str | None = None
    lenient: Flag = False


def _load(model: str, loading: Loading | None, words: Iterable[str] = ()) -> "Vectors":
    """Opens the vectors, and names any of the words that only their n-grams stand for."""
    from jaxnlp import embed

    vectors = embed.load(model, **given(**dataclasses.asdict(loading or Loading())))
    if vectors.ngrams and (unseen := [word for word in words if word not in vectors]):
        notify(f"not in the vocabulary, so judged by spelling alone: {some_of(unseen)}")
    return vectors


def _require_separate(out: str, model: str) -> None:
    from jaxnlp.files.stored.model_folder import model_files

    require_separate([out], model_files(model))


def _as_json(found: list[tuple[str, float]]) -> list[dict[str, object]]:
    return [{"word": word, "similarity": cosine} for word, cosine in found]


def _as_lines(found: list[tuple[str, float]]) -> str:
    return "\n".join(f"{printable(word)}\t{cosine:.4f}" for word, cosine in found)


def neighbors(
    model: str,
    word: str,
    /,
    *more: str,
    k: Top = None,
    json: Json = False,
    loading: Loading | None = None,
) -> None:
    """List the k words nearest to each word, with their cosines."""
    words = [word, *more]
    found = dict(
        zip(words, _load(model, loading, words).neighbors(words, **given(k=k)), strict=True)
    )
    if not more:
        show_json(_as_json(found[word])) if json else show(_as_lines(found[word]))
    elif json:
        show_json({query: _as_json(each) for query, each in found.items()})
    else:
        show("\n\n".join(f"{query}:\n{_as_lines(each)}" for query, each in found.items()))


def analogy(
    model: str,
    a: str,
    b: str,
    c: str,
    /,
    *,
    k: Top = None,
    json: Json = False,
    loading: Loading | None = None,
) -> None:
    """A is to B as C is to what? List the k best answers."""
    found = _load(model, loading, [a, b, c]).analogy(a, b, c, **given(k=k))
    show_json(_as_json(found)) if json else show(_as_lines(found))


def similarity(
    model: str, first: str, second: str, /, *, json: Json = False, loading: Loading | None = None
) -> None:
    """Print the cosine of two words."""
    cosine = _load(model, loading, [first, second]).similarity(first, second)
    show_json({"similarity": cosine}) if json else show(f"{cosine:.4f}")


def odd_one_out(
    model: str, /, *words: str, json: Json = False, loading: Loading | None = None
) -> None:
    """Print the word that belongs least with the others."""
    word = _load(model, loading, words).odd_one_out(words)
    show_json({"word": word}) if json else show(word)


def text_vectors(
    model: str,
    /,
    *texts: str,
    input: str | None = None,
    limit: int | None = None,
    lenient: Flag = False,
    json: Json = False,
    reading: Reading = None,
) -> None:
    """Print a line for each text: the mean of its words' vectors.

    Args:
        model: The vectors.
        texts: The texts. Without any and without --input, standard input is read.
        input: A table, a file with a text on each line, a folder, or - for standard input.
        limit: Read only so many words of a file of vectors.
        lenient: Keep its words that are not UTF-8, and skip blank ones.
    """
    from jaxnlp.files.tables.unlabelled import blocks_of_texts, open_texts

    source = text_source(texts, input)
    require_separate(["-"], [source] if isinstance(source, str) else [])
    vectors = _load(model, Loading(limit=limit, lenient=lenient))
    with open_texts(source, reading) as (table, column):
        for _, block in blocks_of_texts(table, column):
            for row in vectors.text_vectors(block).tolist():
                show_json(row) if json else print(" ".join(f"{value:.7g}" for value in row))


def evaluate(
    model: str,
    test: str,
    /,
    *more: str,
    unseen: bool | None = None,
    json: Json = False,
    loading: Loading | None = None,
) -> None:
    """Score the vectors on files of analogies or of word pairs with ratings.

    Args:
        unseen: Whether a model with subwords is asked about unseen words too; it is by default.
    """
    vectors = _load(model, loading)
    scores = {path: vectors.evaluate(path, **given(unseen=unseen)) for path in (test, *more)}
    if json:
        results = {path: each.to_dict() for path, each in scores.items()}
        show_json(results if more else results[test])
    else:
        show("\n".join(f"{path}: {each}" for path, each in scores.items()))


def plot(
    model: str,
    /,
    *words: str,
    out: str,
    group: list[str] | None = None,
    around: int | None = None,
    projection: Literal["pca", "tsne"] | None = None,
    loading: Loading | None = None,
) -> None:
    """Draw a map of some words, or of the 100 commonest.

    Args:
        model: The vectors.
        words: The words.
        out: A .png or .svg file.
        group: In place of the words, those of one colour, as fruit=apple,pear; may be repeated.
        around: Also draw this many neighbours of each word.
        projection: PCA keeps directions, and t-SNE neighbours; PCA for up to 20 words by default.
    """
    _require_separate(out, model)
    groups: dict[str, list[str]] = {}
    for name, _, members in (each.partition("=") for each in group or ()):
        if words or not members:
            raise JaxnlpError("give either words, or groups written as --group fruit=apple,pear")
        groups.setdefault(name, []).extend(members.split(","))
    vectors = _load(model, loading, [*words, *(word for each in groups.values() for word in each)])
    vectors.plot(groups or words or None, out, **given(around=around, projection=projection))
    tell(f"Wrote {out}")


def export(
    model: str,
    out: str,
    /,
    *,
    format: Literal["binary", "text", "glove", "folder"] | None = None,
    space: str | None = None,
    loading: Loading | None = None,
) -> None:
    """Write the vectors for another program, or as a folder that opens at once.

    Args:
        model: The vectors.
        out: The file; compressed if its name ends in .gz.
        format: By default binary for a name ending in .bin, and text for any other.
        space: Replaces white space within words, which the file formats cannot hold.
    """
    if format != "folder":  # saving as a folder replaces nothing but a model
        _require_separate(out, model)
    vectors = _load(model, loading)
    if format == "folder":
        vectors.save(out)
    else:
        vectors.export(out, format=format, space=space)
    tell(f"Wrote {out}: {len(vectors):,} words, {vectors.dim} dimensions")
