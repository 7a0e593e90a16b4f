"""Cutting text into the terms that a search matches: words, reduced to their stems."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from threading import Lock

import numpy as np
import Stemmer

from jaxnlp.errors import JaxnlpError
from jaxnlp.text.inputs import split_into_chunks
from jaxnlp.text.words import SplitLines, WordSplitter
from jaxnlp.threads import in_threads

_ASCII_WORD = re.compile("[a-z0-9]+")
_SPLITTER = WordSplitter(whole_words=False)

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


class Stems:
    """Snowball's stemmer for a language, given by its ISO 639 code. Without one, words stay whole.

    In a script without spaces each character is a word. A stop word's stem is "".

    >>> Stems("en").of_text("When do owls go hunting?")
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

    def of_words(self, words: Sequence[str]) -> list[str]:
        """Returns the stem of each word, which must be in lower case."""
        telling = ["" if word in self._stop_words else word for word in words]
        with self._lock:
            return self._stemmer.stemWords(telling) if self._stemmer else telling

    def of_text(self, text: str) -> list[str]:
        """Returns the stems of one short text, in order."""
        if text.isascii():  # the same words, without the cost of setting up arrays
            return self.of_words(_ASCII_WORD.findall(text.lower()))
        words, places, _ = _split([text])
        return self.of_words([words[i] for i in places])

    def of_texts(self, texts: Sequence[str]) -> SplitLines:
        """Returns the stems of many texts. The first of its `words` is ""."""
        chunks = in_threads(_split, split_into_chunks(texts))
        word_numbers: dict[str, int] = defaultdict(count().__next__)
        places = [_numbers(chunk.words, word_numbers)[chunk.places] for chunk in chunks]
        stem_numbers: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
        stems = _numbers(self.of_words(list(word_numbers)), stem_numbers)
        offsets = np.cumsum(np.concatenate([[0], *(np.diff(chunk.offsets) for chunk in chunks)]))
        return SplitLines(list(stem_numbers), stems[np.concatenate(places)], offsets)


def _split(texts: Sequence[str]) -> SplitLines:
    """Splits texts into words, also at an underscore, with ligatures and soft hyphens undone."""
    plain = (unicodedata.normalize("NFKC", text) for text in texts)
    return _SPLITTER.split([text.replace("_", " ").replace("\u00ad", "") for text in plain])


def _numbers(words: list[str], numbers: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(numbers.__getitem__, words), np.int32, len(words))
