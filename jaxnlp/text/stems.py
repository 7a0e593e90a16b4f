"""Cutting text into the terms that a search matches: words, reduced to their stems."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from threading import Lock

import numpy as np
import Stemmer

from jaxnlp.errors import JaxnlpError
from jaxnlp.text.unicode import LETTER, UNSPACED, roles_of

# Words that say nothing of a subject. Those of questions matter most: documents seldom ask
# anything, so "what" is rare in them, and would count as much as a technical term.
_STOP_WORDS = {
    "en": "what which who whom whose when where why how do does did is are was were be been has "
    "have had can could should would there i my we you it a an the of to in on at for by with "
    "and or that this about any as from many much will",
    "es": "qué cuál cuáles quién quiénes cuándo dónde cómo cuánto cuánta cuántos cuántas que cual "
    "quien cuando donde como es son fue era hay se el la los las un una de del a al en por para "
    "con y o",
    "fr": "que qu quoi quel quelle quels quelles qui quand où comment pourquoi combien est ce "
    "sont il le la les l un une de d du des à en et",
    "de": "was welche welcher welches wer wen wem wann wo wie warum ist sind der die das ein eine "
    "von in und",
    "pt": "que qual quais quem quando onde como quanto quantos quantas é são foi o a os as um uma "
    "de do da em e",
    "it": "che cosa quale quali chi quando dove come perché quanto quanti quante è sono il la le "
    "un una di in e",
}


def language_code(language: str) -> str:
    """Returns the ISO 639 code in a language tag, and refuses anything else.

    >>> language_code("es"), language_code("en-GB")
    ('es', 'en')
    """
    if found := re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", str(language).lower()):
        return found[1]
    raise JaxnlpError(f"language must be a code such as 'en' or 'es'; got {language!r}")


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves spaces between the words. It fills as it is used."""

    def __init__(self) -> None:
        self.unspaced: set[str] = set()

    def __missing__(self, code: int) -> str:
        character, role = chr(code), roles_of(np.array([code]))[0]
        if role == UNSPACED:
            self.unspaced.add(character)
            self[code] = f" {character} "
        elif character == "\u00ad":  # a hyphen that shows only at the end of a line
            self[code] = ""
        else:
            self[code] = character if role == LETTER and character != "_" else " "
        return self[code]


_SPACING = _Spacing()


def words_of(text: str) -> list[str]:
    """Returns a text's words in lower case; in a script without spaces, characters and pairs.

    >>> words_of("The ﬁrst co-op"), words_of("北京大")
    (['the', 'first', 'co', 'op'], ['北', '京', '大', '北京', '京大'])
    """
    if text.isascii() and text.isalnum():
        return [text.lower()]
    words = unicodedata.normalize("NFKC", text).lower().translate(_SPACING).split()
    unspaced = _SPACING.unspaced
    if unspaced.isdisjoint(words):
        return words
    return words + [a + b for a, b in pairwise(words) if a in unspaced and b in unspaced]


class Stems:
    """Snowball's stemmer for a language, given by its ISO 639 code. Without one, words stay whole.

    >>> Stems("en").of_words(words_of("When do owls go hunting?"))
    ['', '', 'owl', 'go', 'hunt']
    """

    VERSION = Stemmer.version()

    def __init__(self, language: str) -> None:
        self._stop_words = frozenset(_STOP_WORDS.get(language, "").split())
        self._lock = Lock()  # a stemmer keeps state while it works
        try:
            self._stemmer = Stemmer.Stemmer(language, 0)  # each word comes once, so no cache
        except KeyError:
            self._stemmer = None

    def of_words(self, words: Iterable[str]) -> list[str]:
        """Returns the stem of each word; "" for one that says nothing of a subject."""
        telling = ["" if word in self._stop_words else word for word in words]
        with self._lock:
            return self._stemmer.stemWords(telling) if self._stemmer else telling
