"""Which of a corpus's words get a vector, and whether they leave anything to learn."""

import numpy as np

from jaxnlp.embed.blocks import expected_pairs, keep_chances
from jaxnlp.embed.corpus import EncodedCorpus
from jaxnlp.embed.vectors import Vectors
from jaxnlp.errors import JaxnlpError, option
from jaxnlp.text.word_numbers import LINE_END

FEWEST_PAIRS = 5


def choose_words(
    encoded: EncodedCorpus, min_count: int, start_from: Vectors | None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Returns the words, commonest first; each corpus word's row, or -1; and each row's count."""
    counts = np.append(0, encoded.counts[1:])
    if not counts.any():
        raise JaxnlpError("the corpus holds no words")
    rows, words = np.full(len(counts), -1), []
    if start_from is not None:
        words = list(start_from.words)
        rows[1:] = [start_from.word_list.ids.get(word, -1) for word in encoded.words[1:]]
    new = np.flatnonzero((counts >= min_count) & (rows < 0))
    new = np.array(sorted(new.tolist(), key=encoded.words.__getitem__), np.intp)
    new = new[np.argsort(-counts[new], kind="stable")]
    rows[new] = len(words) + np.arange(len(new))
    words += [encoded.words[i] for i in new.tolist()]
    return words, rows, np.bincount(rows[rows >= 0], counts[rows >= 0], len(words)).astype(np.int64)


def require_pairs(
    encoded: EncodedCorpus, rows: np.ndarray, window: int, min_count: int, sample: float
) -> None:
    """Refuses a corpus that leaves next to nothing to learn, and names what is to blame."""

    def is_enough(is_kept: np.ndarray, sample: float) -> bool:
        chances = keep_chances(encoded.counts * is_kept, sample)
        return is_kept.sum() > 1 and expected_pairs(encoded, chances, window) >= FEWEST_PAIRS

    is_word = np.arange(len(rows)) != LINE_END
    if is_enough(rows >= 0, sample):
        return
    if is_enough(rows >= 0, 0):
        cause = f"sample={sample} skips nearly every word; skip none with {option('sample', 0)}"
    elif is_enough(is_word, 0):
        cause = (
            f"too few of its words occur min_count={min_count} times; bring more text, or keep "
            f"every word with {option('min_count', 1)}"
        )
    elif is_word.sum() < 2:
        cause = "it has only one word"
    elif expected_pairs(encoded, is_word, window):
        cause = f"it is too short, at {encoded.counts[is_word].sum():,} words; bring more text"
    else:
        cause = "no line holds two words; put a sentence or more on each line"
    raise JaxnlpError(f"the corpus gives too few pairs of words to learn from: {cause}")
