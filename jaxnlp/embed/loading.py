"""`embed.load`: vectors from a saved folder, or from another program's file."""

from pathlib import Path

import numpy as np

from jaxnlp.embed import storage
from jaxnlp.embed.ngrams import ComposedTable, NgramVectors
from jaxnlp.embed.vectors import Vectors
from jaxnlp.embed.word_list import WordList
from jaxnlp.errors import FileError, JaxnlpError, require_count
from jaxnlp.files.streams import PathLike, input_file
from jaxnlp.files.vectors.fasttext import FastTextModel, is_fasttext_model, read_fasttext_model
from jaxnlp.files.vectors.reading import read_vectors
from jaxnlp.text.subwords import Subwords


def load(
    path: PathLike, *, limit: int | None = None, encoding: str = "utf-8", lenient: bool = False
) -> Vectors:
    """Opens saved vectors, or reads another program's, and returns them.

    Args:
        path: A saved folder or a fastText .bin model, which are mapped into memory; or a word2vec,
            GloVe or fastText .vec file. A file may be compressed, and its format is detected.
        limit: Read only so many words of a file.
        encoding: Of a file's words.
        lenient: Keep a word that is not in that encoding, with U+FFFD for its bad bytes, and skip
            entries whose word is blank.

    >>> _ = Path("pets.vec").write_text("2 3\\ncat 1 0 0\\ndog 1 1 0\\n")
    >>> load("pets.vec")
    <Vectors of 2 words, 3 dimensions>
    """
    if Path(path).is_dir():
        if limit is not None:
            raise JaxnlpError("limit applies to files; a saved folder is mapped, and costs little")
        return Vectors(*storage.load(path))
    if limit is not None:
        require_count("limit", limit)
    with input_file(path) as source:
        if not is_fasttext_model(source):
            words, table = read_vectors(source, limit, encoding, lenient)
            return Vectors(WordList.imported(words), table)
        return _from_fasttext(read_fasttext_model(source, limit, encoding, lenient), source.name)


def _from_fasttext(model: FastTextModel, name: str) -> Vectors:
    shortest, buckets = max(model.shortest, 1), len(model.bucket_rows)
    if model.longest < shortest:
        return Vectors(WordList.imported(model.words), np.pad(model.own_rows, [(0, 1), (0, 0)]))
    try:
        subwords = Subwords(shortest, model.longest, buckets)
    except JaxnlpError as error:
        raise FileError(f"cannot use the n-grams of {name}: {error}") from error
    ngrams = NgramVectors(subwords, np.arange(buckets, dtype=np.int32), model.bucket_rows)
    table = ComposedTable(model.words, model.own_rows, ngrams)
    return Vectors(WordList.imported(model.words, is_exact=True), table, ngrams=ngrams)
