"""Pretrained transformers for any task, and the sentence vectors that they give.

Read `sentences` first, then `checkpoint` for loading and `running` for speed.
"""

from typing import TYPE_CHECKING

from jaxnlp.lazy import on_first_use

if TYPE_CHECKING:
    from jaxnlp.encoders.batches import label_batches, pair_batches
    from jaxnlp.encoders.sentences import DEFAULT_MODEL, MULTILINGUAL_MODEL, SentenceEncoder, load
    from jaxnlp.encoders.tables import Duplicate, encode_table, find_duplicates
    from jaxnlp.encoders.training import train, tune

__getattr__, __dir__, __all__ = on_first_use(
    __name__,
    {
        ".batches": ["label_batches", "pair_batches"],
        ".sentences": ["DEFAULT_MODEL", "MULTILINGUAL_MODEL", "SentenceEncoder", "load"],
        ".tables": ["Duplicate", "encode_table", "find_duplicates"],
        ".training": ["train", "tune"],
    },
)
