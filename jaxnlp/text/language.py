"""Telling which language texts are written in."""

import math
from collections.abc import Sequence

ENGLISH = "en"
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 200, 20_000


def language_of(texts: Sequence[str]) -> str:
    """Returns the two-letter code of the texts' language, judged from an even sample of them.

    English starts out as likely as all the other languages together, which decides for a text of a
    few words. Texts without any letter count as English.

    >>> language_of(["Who won the prize?"]), language_of(["muy bueno", "malo"])
    ('en', 'es')
    """
    import py3langid

    count = min(len(texts), _SAMPLE_TEXTS)
    chosen = (texts[i * len(texts) // count] for i in range(count))
    sample = "\n".join(_middle(text, _SAMPLE_CHARACTERS // count) for text in chosen)
    if not any(map(str.isalpha, sample)):
        return ENGLISH
    # Longer codes are mostly dialects, which a few words cannot tell from their language.
    scores = {code: score for code, score in py3langid.rank(sample) if len(code) == 2}
    scores[ENGLISH] += math.log(len(scores))
    return max(scores, key=scores.__getitem__)


def _middle(text: str, length: int) -> str:
    """Returns a text's middle part, as its beginning is often a title, a header or a licence."""
    start = max(len(text) - length, 0) // 2
    return text[start : start + length]
