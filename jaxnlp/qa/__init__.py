"""Extractive question answering: the answer is a stretch of the text that you give.

Read `asking` first, then `retrieval.collection` for finding passages and `reader` for reading them.
"""

from typing import TYPE_CHECKING

from jaxnlp.lazy import on_first_use

if TYPE_CHECKING:
    from jaxnlp.files.tables.questions import Question, read_questions
    from jaxnlp.qa.asking import ask, ask_table, reader_for
    from jaxnlp.qa.decoding import Answer
    from jaxnlp.qa.loading import DEFAULT_MODEL, MULTILINGUAL_MODEL, load
    from jaxnlp.qa.passages import Passage
    from jaxnlp.qa.reader import Findings, Reader
    from jaxnlp.qa.retrieval.collection import Collection
    from jaxnlp.qa.retrieval.indexes import index
    from jaxnlp.qa.scores import Evaluation, score
    from jaxnlp.qa.training import train
    from jaxnlp.qa.windows import Window

__getattr__, __dir__, __all__ = on_first_use(
    __name__,
    {
        "jaxnlp.files.tables.questions": ["Question", "read_questions"],
        ".asking": ["ask", "ask_table", "reader_for"],
        ".decoding": ["Answer"],
        ".loading": ["DEFAULT_MODEL", "MULTILINGUAL_MODEL", "load"],
        ".passages": ["Passage"],
        ".reader": ["Findings", "Reader"],
        ".retrieval.collection": ["Collection"],
        ".retrieval.indexes": ["index"],
        ".scores": ["Evaluation", "score"],
        ".training": ["train"],
        ".windows": ["Window"],
    },
)
