"""Rewrites a Word file's XML into plain runs of the text that Word shows.

docx2python reads every run, hidden or not, passes over some characters, and writes markup of its
own for links, notes and equations. Plain runs leave it none of those to get wrong.
"""

from collections.abc import Iterator
from string import ascii_letters
from typing import Any

from lxml import etree

from jaxnlp.files.documents.document import RAISED

_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
# Text that was moved away, the marks of notes, and pictures with their descriptions.
_NOT_TEXT = ("moveFrom", "footnoteReference", "endnoteReference", "blip", "imagedata", "docPr")
_CHARACTERS = {"noBreakHyphen": "-", "cr": "\n", "ptab": " "}
_UNKNOWN = "\N{REPLACEMENT CHARACTER}"
# Adobe's Symbol font has Greek letters and mathematical signs in the places of these characters.
_SYMBOL_FONT = str.maketrans(
    ascii_letters + "£¥®³´·¸¹»",
    "αβχδεφγηιϕκλμνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ≤∞→≥×•÷≠≈",
) | {0xF000 + code: code for code in b" !%()+,-./0123456789:;<=>?[]\xb0\xb1"}
_SYMBOL_FONT |= {0xF000 + code: sign for code, sign in _SYMBOL_FONT.items() if code < 256}


def as_plain_runs(xml: bytes) -> bytes:
    """Returns a part of a Word file, such as its body or its footnotes, with only plain runs."""
    root = etree.fromstring(xml)
    text_tag = etree.QName(etree.QName(root).namespace, "t")
    for element in list(_not_shown(root)):
        element.getparent().remove(element)
    etree.strip_tags(root, "{*}hyperlink", "{*}footnote", "{*}endnote")  # their text stays
    for element, text in list(_special_characters(root)):
        element.clear()
        element.tag, element.text = text_tag, text
    # docx2python needs this prefix, which a file without links or pictures may not declare.
    etree.cleanup_namespaces(root, top_nsmap={"r": _RELATIONSHIPS}, keep_ns_prefixes=["r"])
    return bytes(etree.tostring(root))


def _named(root: Any, *names: str) -> Iterator[Any]:
    """Yields the elements with these names in any namespace, since the format has two sets."""
    yield from root.iter([f"{{*}}{name}" for name in names])


def _attribute(element: Any, name: str) -> str:
    return str(element.get(etree.QName(etree.QName(element).namespace, name), ""))


def _runs_with(root: Any, setting: str) -> Iterator[tuple[Any, Any]]:
    """Yields each run that has a setting, such as its font, with that setting."""
    for element in _named(root, setting):
        owner = element.getparent().getparent()
        if etree.QName(owner).localname == "r":
            yield owner, element


def _not_shown(root: Any) -> Iterator[Any]:
    yield from _named(root, *_NOT_TEXT)
    for fallback in _named(root, "Fallback"):  # a text box is stored in a new and an old form
        yield from fallback.itersiblings(preceding=True)
    for run, hidden in _runs_with(root, "vanish"):
        if _attribute(hidden, "val") not in ("0", "false", "off"):
            yield run


def _special_characters(root: Any) -> Iterator[tuple[Any, str]]:
    """Yields the elements that show other text than they hold, each with that text."""
    for element in _named(root, *_CHARACTERS):
        yield element, _CHARACTERS[etree.QName(element).localname]
    for equation in _named(root, "oMath"):  # spaces keep the fraction 1/2 from reading 12
        yield equation, " ".join(part.text or "" for part in _named(equation, "t"))
    for symbol in _named(root, "sym"):
        sign = chr(int(_attribute(symbol, "char") or "0", 16) | 0xF000)
        is_known = _attribute(symbol, "font") == "Symbol" and ord(sign) in _SYMBOL_FONT
        yield symbol, sign.translate(_SYMBOL_FONT) if is_known else _UNKNOWN
    for setting, name, value, table in (
        ("rFonts", "ascii", "Symbol", _SYMBOL_FONT),
        ("vertAlign", "val", "superscript", RAISED),
    ):
        for run, found in _runs_with(root, setting):
            if _attribute(found, name) == value:
                yield from ((text, (text.text or "").translate(table)) for text in _named(run, "t"))
