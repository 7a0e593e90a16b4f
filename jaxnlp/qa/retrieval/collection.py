"""Cuts documents into passages, and ranks them for a question."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from jaxnlp.errors import JaxnlpError, notify
from jaxnlp.files.documents.plain_text import read_documents
from jaxnlp.qa.windows import Passage
from jaxnlp.text import Characters, Tfidf, TfidfConfig, Words
from jaxnlp.text.inputs import as_list, as_texts

Documents: TypeAlias = str | os.PathLike[str] | Mapping[str, str] | Iterable[str] | Iterable[Path]

PASSAGE, OVERLAP = 1200, 200  # characters; a passage of English about fills a window
READ_WHOLE_BELOW = 12_000  # characters, which take a second or two on a CPU

_BREAKS = [re.compile(p) for p in (r"\n\s*\n", r"[.!?][\"')\]]*\s+|[。！？]", r"\s+")]
_RANKING = TfidfConfig(
    Words(punctuation=False, symbols=False, mark_start=False), Characters(4, 4), max_features=None
)


class Collection:
    """Documents to put questions to. Build it once to ask many.

    Args:
        documents: A file or a folder of text files, a list of such `Path`s, a dict of names and
            texts, or a list of texts.
        encoding: Of the files; detected by default.

    >>> notes = Collection({"shop": "The shop opens at nine.", "owls": "Owls hunt at night."})
    >>> notes.rank("When do owls hunt?", 1)[0].source
    'owls'
    """

    def __init__(self, documents: Documents, encoding: str | None = None) -> None:
        named = _by_name(documents, encoding)
        texts = as_texts(list(named.values()), "documents")
        if not texts:
            raise JaxnlpError("there are no documents")
        self.documents = list(map(Passage.whole, texts, named))
        self.passages = [passage for each in self.documents for passage in _cut(each)]

    @property
    def is_small(self) -> bool:
        """Whether it is read whole: one document is, and so are a few short ones."""
        return len(self.documents) == 1 or sum(d.end for d in self.documents) < READ_WHOLE_BELOW

    @cached_property
    def _index(self) -> tuple[Tfidf, Any]:
        titled = [
            f"{Path(each.source or '').stem.replace('_', ' ')}\n{each}" for each in self.passages
        ]
        tfidf, matrix = Tfidf.fit_transform(titled, _RANKING)
        return tfidf, matrix.T.tocsr()

    def rank(self, question: str, count: int) -> list[Passage]:
        """Returns the `count` passages most like the question, by the cosine of TF-IDF rows."""
        if not self.passages:
            return []
        tfidf, by_feature = self._index
        cosines = (tfidf.transform(question) @ by_feature).toarray()[0]
        if not cosines.any():
            notify(
                "the question shares no word with the documents, so the choice of passages is blind"
            )
        return [self.passages[i] for i in np.argsort(-cosines, kind="stable")[:count]]


def _by_name(documents: Documents, encoding: str | None) -> Mapping[str, str]:
    """Returns the documents' texts by name, and reads those that are files."""
    if isinstance(documents, Mapping):
        return documents
    if isinstance(documents, str | os.PathLike):
        return read_documents(documents, encoding)
    items = as_list(documents, "documents")
    if all(isinstance(item, os.PathLike) for item in items):
        return {
            name: text for path in items for name, text in read_documents(path, encoding).items()
        }
    return {str(number): text for number, text in enumerate(items)}


def _cut(document: Passage) -> Iterator[Passage]:
    """Yields passages that end at paragraphs, or else overlap so that no answer is parted."""
    text, start = document.text, 0
    while start < len(text):
        end = following = min(start + PASSAGE, len(text))
        paragraph = _BREAKS[0].search(text, start + PASSAGE // 4, end)
        if paragraph:
            end, following = paragraph.span()
        elif end < len(text):
            end = _last_break(text, start + PASSAGE // 2, end)
            following = _last_break(text, end - 2 * OVERLAP, end - OVERLAP // 2)
        if text[start:end].strip():
            yield Passage(text, start, end, document.source)
        start = following


def _last_break(text: str, start: int, end: int) -> int:
    """Returns the last end of a sentence in a range, or else of a word, or else `end`."""
    ends = ([match.end() for match in each.finditer(text, start, end)] for each in _BREAKS[1:])
    return next((found[-1] for found in ends if found), end)
