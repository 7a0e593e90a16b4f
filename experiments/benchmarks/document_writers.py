"""Writes small PDF and Word files, from the formats' own syntax."""

from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

_OFFICE = "http://schemas.openxmlformats.org"
_WORD = (
    f'xmlns:w="{_OFFICE}/wordprocessingml/2006/main" xmlns:m="{_OFFICE}/officeDocument/2006/math" '
    f'xmlns:mc="{_OFFICE}/markup-compatibility/2006"'
)
_RELATION = f"{_OFFICE}/officeDocument/2006/relationships"
PICTURE = None  # as a page: one that holds only a picture


def write_pdf(path, pages, bookmarks=(), trailer="", typed=None):
    """Each page is a list of lines. A bookmark is a title and a page, from 0.

    `typed` is the value of a form's field, on the first line of the first page.
    """
    first_page, first_mark = 5, 5 + 2 * len(pages)
    kids = " ".join(f"{first_page + 2 * i} 0 R" for i in range(len(pages)))
    field = f"[{first_mark + len(bookmarks)} 0 R]" if typed else "[]"
    form = f"/AcroForm << /Fields {field} /DR << /Font << /F1 3 0 R >> >> >>" if typed else ""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R /Outlines 4 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        f"<< /First {first_mark} 0 R >>" if bookmarks else "<< >>",
    ]
    for lines in pages:
        if lines is PICTURE:
            drawing = "99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        else:
            shown = " ".join(f"({line}) Tj T*" for line in lines)
            drawing = f"BT /F1 10 Tf 14 TL 50 750 Td {shown} ET"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents {len(objects) + 2} 0 R"
            f" /Resources << /Font << /F1 3 0 R >> >> /Annots {field} >>",
            f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        ]
    for i, (title, page) in enumerate(bookmarks, start=1):
        following = f"/Next {first_mark + i} 0 R" if i < len(bookmarks) else ""
        objects.append(
            f"<< /Title ({title}) /Dest [{first_page + 2 * page} 0 R /Fit] {following} >>"
        )
    if typed:
        widget = "/Subtype /Widget /FT /Tx /T (name) /F 4 /Rect [90 745 300 762] /DA (/F1 10 Tf)"
        objects.append(f"<< /Type /Annot {widget} /V ({typed}) >>")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, start=1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}"
    path.write_bytes(f"{body}{table}{end}\n%%EOF\n".encode("cp1252"))
    return path


def run(text):
    return f'<w:r><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(text, style="Normal", more=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{run(text)}{more}</w:p>'


def link(text):
    return f'<w:hyperlink xmlns:r="{_RELATION}" r:id="hyperlink">{run(text)}</w:hyperlink>'


def table_row(*cells):
    return f"<w:tbl><w:tr>{''.join(f'<w:tc>{paragraph(c)}</w:tc>' for c in cells)}</w:tr></w:tbl>"


def write_word(path, *blocks, footnotes=(), declares_relations=False):
    """The style "Ttulo1" is a heading, as in a Spanish copy of Word.

    Word declares the namespace of relations at a document's root, but other programs need not.
    """

    def relations(**targets):
        each = "".join(
            f'<Relationship Id="{kind}" Type="{_RELATION}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()
        )
        return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{each}</Relationships>'

    body = f"<w:body>{''.join(blocks)}</w:body>"
    style = '<w:style w:styleId="Ttulo1"><w:name w:val="heading 1"/></w:style>'
    notes = "".join(
        f'<w:footnote w:id="{number}">{paragraph(note)}</w:footnote>'
        for number, note in enumerate(footnotes, start=2)
    )
    namespaces = f'{_WORD} xmlns:r="{_RELATION}"' if declares_relations else _WORD
    parts = {
        "_rels/.rels": relations(officeDocument="word/document.xml"),
        "word/_rels/document.xml.rels": relations(hyperlink="b.docx", footnotes="footnotes.xml"),
        "word/footnotes.xml": f"<w:footnotes {_WORD}>{notes}</w:footnotes>",
        "word/document.xml": f"<w:document {namespaces}>{body}</w:document>",
        "word/styles.xml": f"<w:styles {_WORD}>{style}</w:styles>",
    }
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path
