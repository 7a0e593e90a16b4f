"""Extractive question answering: the answer is a stretch of the text that you give."""

from jaxnlp.files.tables.questions import Question, read_questions
from jaxnlp.qa.decoding import Answer
from jaxnlp.qa.reader import DEFAULT_MODEL, Findings, Reader, load
from jaxnlp.qa.retrieval.collection import Collection
from jaxnlp.qa.scores import Evaluation, score
from jaxnlp.qa.training import train
from jaxnlp.qa.windows import Window

__all__ = [
    "DEFAULT_MODEL",
    "Answer",
    "Collection",
    "Evaluation",
    "Findings",
    "Question",
    "Reader",
    "Window",
    "load",
    "read_questions",
    "score",
    "train",
]
