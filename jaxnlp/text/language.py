"""Telling which language texts are written in."""

from collections.abc import Sequence

ENGLISH = "en"
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 200, 20_000


def language_of(texts: Sequence[str]) -> str:
    """Returns the ISO 639 code of the texts' language, judged from an even sample of them all.

    Texts without any letter count as English.

    >>> language_of(["Who won the prize?"]), language_of(["muy bueno", "malo"])
    ('en', 'es')
    """
    import py3langid

    count = min(len(texts), _SAMPLE_TEXTS)
    chosen = (texts[i * len(texts) // count] for i in range(count))
    sample = "\n".join(_middle(text, _SAMPLE_CHARACTERS // count) for text in chosen)
    return py3langid.classify(sample)[0] if any(map(str.isalpha, sample)) else ENGLISH


def _middle(text: str, length: int) -> str:
    """Returns a text's middle part, as its beginning is often a title, a header or a licence."""
    start = max(len(text) - length, 0) // 2
    return text[start : start + length]
