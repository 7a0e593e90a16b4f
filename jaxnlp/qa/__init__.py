"""Extractive question answering: the answer is a stretch of the text that you give.

Read `asking` first, then `retrieval.collection` for finding passages and `reader` for reading them.
"""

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

__all__ = [
    "DEFAULT_MODEL",
    "MULTILINGUAL_MODEL",
    "Answer",
    "Collection",
    "Evaluation",
    "Findings",
    "Passage",
    "Question",
    "Reader",
    "Window",
    "ask",
    "ask_table",
    "index",
    "load",
    "read_questions",
    "reader_for",
    "score",
    "train",
]
