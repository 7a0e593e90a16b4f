"""What a cell's text suggests: a usual name for a column, a number, or a yes or no."""

import re
import unicodedata
from collections.abc import Sequence


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TEXT_NAMES = _words(
    "text texts sentence review reviews comment comments message content body document tweet "
    "utterance question query description feedback texto textos frase comentario comentarios "
    "mensaje resena opinion descripcion texte commentaire testo tekst kommentar текст 文本"
)
LABEL_NAMES = _words(
    "label labels class category categories target sentiment intent topic topics tag tags "
    "etiqueta etiquetas clase categoria sentimiento tema classe categorie etiquette etichetta "
    "kategorie klasse метка категория 标签"
)
USUAL_NAMES = TEXT_NAMES | LABEL_NAMES
YES = _words("1 1.0 1,0 true yes y x si verdadero wahr vrai")
NO = _words("0 0.0 0,0 false no n falso falsch faux") | {""}

ID_NAME = re.compile(
    r"(.*[\W_])?(id|idx|index|no|nr|num|row|uuid)|#|n|n[o°]"
    r"|unnamed: \d+|__index_level_\d+__"  # pandas' index, in CSV and in Parquet
)
UNNAMED = re.compile(r"column \d+")
NUMBER = re.compile(r"[-+]?\d[-\d.,:/ T]*")  # or a date


def fold(name: str) -> str:
    """Returns a name without accents, capitals or spaces around it, for comparing."""
    parts = unicodedata.normalize("NFKD", name.strip().casefold())
    return "".join(part for part in parts if not unicodedata.combining(part))


def are_numbers(values: Sequence[str]) -> bool:
    """Returns whether there are values, and all are numbers or dates."""
    return bool(values) and all(map(NUMBER.fullmatch, values))


def are_flags(values: Sequence[str]) -> bool:
    """Returns whether there are values, and nearly all mean yes or no."""
    flags = sum(len(value) < 10 and fold(value) in YES | NO for value in values)
    return bool(values) and flags >= 0.8 * len(values)


def prediction_columns(columns: Sequence[str]) -> list[str]:
    """Returns the columns that hold a model's output: a label beside its probability, and the like.

    >>> prediction_columns(["text", "Category", "label", "probability", "predicted_class"])
    ['label', 'probability', 'predicted_class']
    """
    pattern = r"pred(icted|ictions?)?([\W_].*)?|known_ngrams|best_guess(_probability)?"
    folded = set(map(fold, columns))
    if {"label", "probability"} <= folded:
        pattern += r"|(label|probability)(_\d+)?"
    if {"labels", "probabilities"} <= folded:
        pattern += "|labels|probabilities"
    return [name for name in columns if re.fullmatch(pattern, fold(name))]
