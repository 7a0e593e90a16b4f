"""Pretrained transformers for any task, and the sentence vectors that they give.

Read `sentences` first, then `checkpoint` for loading and `running` for speed.
"""

from jaxnlp.encoders.batches import label_batches, pair_batches
from jaxnlp.encoders.sentences import DEFAULT_MODEL, MULTILINGUAL_MODEL, SentenceEncoder, load
from jaxnlp.encoders.tables import Duplicate, encode_table, find_duplicates
from jaxnlp.encoders.training import train, tune

__all__ = [
    "DEFAULT_MODEL",
    "MULTILINGUAL_MODEL",
    "Duplicate",
    "SentenceEncoder",
    "encode_table",
    "find_duplicates",
    "label_batches",
    "load",
    "pair_batches",
    "train",
    "tune",
]
