"""Sharing out among a text's words what its character n-grams, or its sentence vector, add."""

from collections.abc import Callable

import numpy as np

from jaxnlp.text import Tfidf
from jaxnlp.text.key_index import MISSING
from jaxnlp.text.tokens import tokenize
from jaxnlp.text.unicode import join, normalize, to_string

WHOLE_TEXT = "(the whole text)"
MOST_WORDS_LEFT_OUT = 48  # the encoder reads the text once more for each


def merge_characters(
    tfidf: Tfidf, text: str, columns: np.ndarray, values: np.ndarray
) -> dict[str, float]:
    """Returns for each word the summed values of the character n-grams that lie in it.

    An n-gram's value is divided equally among its occurrences, and then among its letters, so one
    that spans two words gives a part to each.

    Args:
        tfidf: The features, whose last vocabulary has the character n-grams.
        text: Where they were found.
        columns: Those n-grams' columns, ascending.
        values: What each adds to a score.
    """
    if not len(columns):
        return {}
    vocabulary = tfidf.vocabularies[-1]
    kind = vocabulary.ngrams
    units = kind.units(tfidf.config.normalized([text]))
    found = vocabulary.index.find(units.ngram_keys(kind.smallest, kind.largest))
    sizes, starts = np.nonzero(found != MISSING)
    ngrams = columns.searchsorted(found[sizes, starts] + (len(tfidf) - len(vocabulary)))
    sizes += kind.smallest

    places = starts[:, None] + np.arange(kind.largest)  # [occurrences, characters]
    is_letter = units.values.take(places, mode="clip") != ord(" ")
    is_letter &= np.arange(kind.largest) < sizes[:, None]
    is_letter[~is_letter.any(1), 0] = True  # a lone space goes to the word before it
    letters = is_letter.sum(1)
    parts = np.repeat((values / np.bincount(ngrams))[ngrams] / letters, letters)

    spelling = to_string(units.values)
    spans = _word_spans(spelling)
    owners = spans[:, 0].searchsorted(places[is_letter], "right") - 1
    is_touched = np.bincount(owners, minlength=len(spans)) > 0
    totals = np.bincount(owners, parts, len(spans))
    words = [spelling[start:stop] for start, stop in spans[is_touched].tolist()]
    return _sum_by_word(words, totals[is_touched])


def share_by_leaving_out(
    text: str, total: float, score: Callable[[list[str]], np.ndarray], lowercase: bool
) -> dict[str, float]:
    """Returns each word's share of a text's score. A long text is left whole, as `WHOLE_TEXT`.

    A word gets what the score loses without it. What is then left over is divided equally, so that
    the shares add up.

    Args:
        text: The text.
        total: Its score.
        score: Gives the scores of other texts.
        lowercase: Whether to name the words in lower case.
    """
    [text] = normalize([text], lowercase=False)
    spans = _word_spans(text).tolist()
    if not 0 < len(spans) <= MOST_WORDS_LEFT_OUT:
        return {WHOLE_TEXT: total}
    losses = total - score([text[:start] + text[stop:] for start, stop in spans])
    words = normalize([text[start:stop] for start, stop in spans], lowercase)
    return _sum_by_word(words, losses + (total - losses.sum()) / len(losses))


def _word_spans(text: str) -> np.ndarray:
    """Returns where each word or sign starts and stops, [words, 2]."""
    tokens = tokenize(join([text]))
    starts = tokens.starts - 1  # `join` puts a space before the text
    return np.stack([starts, starts + tokens.lengths], axis=1)


def _sum_by_word(words: list[str], values: np.ndarray) -> dict[str, float]:
    totals: dict[str, float] = {}
    for word, value in zip(words, values.tolist(), strict=True):
        totals[word] = totals.get(word, 0.0) + value
    return totals
