"""Plain text from the transcriptions of the Old Spanish Textual Archive (OSTA)."""

import re

from .corpora import as_lines
from .upstream import Downloads

# Braces nest, and each opens with a tag: {RUB. a rubric {LAT. in Latin}}.
BRACE = re.compile(r"(\{=?[A-Z]+\d*=?[.:]?|\})")
MARGINAL_TAGS = {"RMK", "HD", "CW", "SG", "GL", "AD"}  # remarks, heads, catchwords, glosses...
PICTURE_TAGS = {"DIAG", "MIN", "BLNK"}
LANGUAGE_TAGS = {"LAT", "ARB", "ITL"}
LEFT_OUT_TAGS = MARGINAL_TAGS | PICTURE_TAGS | LANGUAGE_TAGS
SECTION_TAGS = {"RUB", "IN"}  # a rubric, a decorated initial
SECTION_BREAK = "\f"

# In order: a letter's mark may stand inside brackets, as in c['], and a hyphen beside a deletion.
REWRITES = [
    (r"\[fol\.[^]]*\]", ""),  # folio marks
    (r"\([^()]*\)", ""),  # deletions
    (r"\^\d*#?|[][()<>*+]", ""),  # the marks around insertions and expanded abbreviations
    (r"\?\?+|\.\.\.", ""),  # illegible or missing text
    (r"%\d?", "¶"),
    ("c'", "ç"),
    ("C'", "Ç"),
    ("n~", "ñ"),
    ("N~", "Ñ"),
    ("['~]", ""),  # on other letters these mark only a variant shape
    (r"-\s*\n\s*|(?<=\w)-(?=\w)", ""),  # words split at the end of a line
]


def prose(files: Downloads) -> str:
    """One section to a line."""
    return _plain_text(files, line_break=SECTION_BREAK)


def verse(files: Downloads) -> str:
    """One verse to a line."""
    return _plain_text(files, line_break=f"[\n{SECTION_BREAK}]")


def _plain_text(files: Downloads, line_break: str) -> str:
    text = "".join(_main_text(file.read_text(encoding="utf-8-sig")) for file in files)
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    return as_lines(line for line in re.split(line_break, text) if any(map(str.isalpha, line)))


def _main_text(transcription: str) -> str:
    """Resolves the braces, keeping only the work's own Spanish text."""
    open_tags: list[str] = []
    kept = []
    for piece in BRACE.split(transcription):
        if piece.startswith("{"):
            open_tags.append(piece.strip("{=.:0123456789"))
            if open_tags[-1] in SECTION_TAGS and LEFT_OUT_TAGS.isdisjoint(open_tags):
                kept.append(SECTION_BREAK)
        elif piece == "}":
            del open_tags[-1:]
        elif LEFT_OUT_TAGS.isdisjoint(open_tags):
            kept.append(piece)
    return "".join(kept)
