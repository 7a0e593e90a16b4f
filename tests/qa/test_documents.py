import gzip
import os
import warnings

import numpy as np
import pytest

from experiments.benchmarks import document_writers
from experiments.benchmarks.document_writers import PICTURE, paragraph, run, write_pdf, write_word
from jaxnlp import qa
from jaxnlp.errors import FileError, JaxnlpWarning
from jaxnlp.files.documents import pdf, reading, word
from jaxnlp.qa.passages import PASSAGE


def places(path):
    return [(str(p), p.page, p.line, p.heading) for p in qa.Collection(path).passages]


def test_a_pdf_gives_pages_paragraphs_and_its_bookmarks_as_headings(tmp_path):
    first = ["Hours", "The café opens at nine on every week-", "day, and the kitchen closes for"]
    pages = [[*first, "the day at six.", "Prices", "Tea costs two pounds a cup."], [], ["The end."]]
    path = write_pdf(tmp_path / "a.pdf", pages, [("Hours", 0), ("Prices", 0)])
    hours = "The café opens at nine on every weekday, and the kitchen closes for the day at six."
    assert places(path) == [
        (f"Hours\n\n{hours}", 1, None, "Hours"),
        ("Prices\n\nTea costs two pounds a cup.", 1, None, "Prices"),
        ("The end.", 3, None, "Prices"),
    ]
    (packed := tmp_path / "a.pdf.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert places(packed) == places(path)


def test_what_was_typed_into_a_pdf_form_is_read(tmp_path):
    path = write_pdf(tmp_path / "a.pdf", [["Name:", "Signed below."]], typed="Marta")
    assert qa.Collection(path).documents[0].text.split() == ["Name:", "Signed", "below.", "Marta"]


def test_scanned_pages_of_a_pdf_are_named(tmp_path):
    with pytest.warns(JaxnlpWarning, match="only pictures.*: 2$"):
        qa.Collection(write_pdf(tmp_path / "a.pdf", [["Text."], PICTURE, []]))


def test_a_word_file_gives_paragraphs_rows_links_and_translated_headings(tmp_path):
    path = write_word(
        tmp_path / "a.docx",
        paragraph("Ask R&D or ", more=document_writers.link("Marta")),
        paragraph(""),
        paragraph("Gastos", "Ttulo1"),
        document_writers.table_row("Hotel", "140 euros"),
    )
    assert places(path) == [
        ("Ask R&D or Marta", None, 1, None),
        ("Gastos\n\nHotel | 140 euros", None, 2, "Gastos"),
    ]


def styled(setting, text):
    return f"<w:r><w:rPr>{setting}</w:rPr><w:t>{text}</w:t></w:r>"


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("<w:r><w:noBreakHyphen/><w:t>20</w:t><w:cr/><w:t>days</w:t></w:r>", "10-20\ndays"),
        (styled('<w:vertAlign w:val="superscript"/>', "-3"), "10⁻³"),
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r>', "10μg"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B0"/></w:r>', "10°"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F06D"/></w:r>', "10\ufffd"),
        (styled('<w:rFonts w:ascii="Symbol"/>', "W"), "10Ω"),
        (styled("<w:vanish/>", "0") + styled('<w:vanish w:val="0"/>', "%"), "10%"),
        (f"<w:moveFrom>{run(' old')}</w:moveFrom><w:moveTo>{run(' new')}</w:moveTo>", "10 new"),
        (f"<w:del><w:r><w:delText>0</w:delText></w:r></w:del><w:ins>{run('5')}</w:ins>", "105"),
        ("<m:oMath><m:r><m:t>=</m:t></m:r><m:r><m:t>x</m:t></m:r></m:oMath>", "10= x"),
        ('<w:r><w:footnoteReference w:id="2"/></w:r>' + run("----a----"), "10----a----"),
        (
            f"<mc:AlternateContent><mc:Choice>{run(' once')}</mc:Choice>"
            f"<mc:Fallback>{run(' once')}</mc:Fallback></mc:AlternateContent>",
            "10 once",
        ),
    ],
)
def test_a_word_file_gives_the_text_that_word_shows(tmp_path, markup, shown):
    path = write_word(tmp_path / "a.docx", paragraph("10", more=markup))
    assert qa.Collection(path).documents[0].text == shown


def test_each_footnote_is_a_paragraph_after_the_body(tmp_path):
    path = write_word(tmp_path / "a.docx", paragraph("Body."), footnotes=["One.", "Two."])
    assert qa.Collection(path).documents[0].text == "Body.\n\nOne.\n\nTwo."


def test_a_power_in_a_web_page_stays_a_power(tmp_path):
    (path := tmp_path / "a.html").write_text("<p>10<sup>3</sup> on the 1<sup>st</sup></p>")
    assert qa.Collection(path).documents[0].text == "10³ on the 1st"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["a.html", "saved-page"])
def test_a_web_page_gives_the_text_that_it_shows_and_lines_of_its_source(tmp_path, name, line_end):
    source = """<!DOCTYPE html><html><head><title>Tab</title>
        <style>p {}</style><script>let secret;
        </script></head><body><nav>Home</nav>
        <h1>Jobs</h1><h2>Who <i>may</i> apply</h2><!-- a
        remark --><p hidden>Draft</p><p>A <b>bach</b>elor&#x27;s
        degree &amp; <br>Zoë</p>
        <h2>Pay</h2><table><tr><td>Cook</td><td>900</td></tr></table>"""
    (path := tmp_path / name).write_bytes(source.replace("\n", line_end).encode())
    assert places(path) == [
        ("Jobs\n\nWho may apply\n\nA bachelor's degree & Zoë", None, 4, "Jobs > Who may apply"),
        ("Pay\n\nCook 900", None, 7, "Jobs > Pay"),
    ]
    (document,) = qa.Collection(path).documents
    assert [document.line_at(document.text.index(w)) for w in ("bachelor", "degree")] == [5, 6]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_markdown_keeps_its_text_and_a_comment_in_code_is_no_heading(tmp_path, line_end, encoding):
    text = "Setup\n=====\n\n```\n# no heading\n```\n\n## Use\n\nRun it.".replace("\n", line_end)
    (path := tmp_path / "a.md").write_bytes(text.encode(encoding))
    with warnings.catch_warnings(action="ignore", category=JaxnlpWarning):
        assert [each[2:] for each in places(path)] == [(1, "Setup"), (8, "Setup > Use")]
        assert qa.Collection(path).documents[0].text == text


def test_front_matter_is_searched_but_is_no_heading(tmp_path):
    (path := tmp_path / "a.md").write_text(
        "---\ntitle: Owls\n# draft\n---\nHi.\n\n### Diet\n\nMice."
    )
    assert [each[2:] for each in places(path)] == [(1, None), (7, "Diet")]
    assert "Owls" in places(path)[0][0]


def test_every_unreadable_file_is_named_and_the_rest_are_searched(tmp_path):
    (tmp_path / "good.txt").write_text("Owls hunt at night.")
    np.save(tmp_path / "stray.npy", np.zeros(3))
    write_pdf(tmp_path / "scan.pdf", [PICTURE])
    key = "00" * 32
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -1 /O <{key}> /U <{key}> >> /ID [<0> <0>]"
    write_pdf(tmp_path / "locked.pdf", [["Secret."]], trailer=lock)
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.4 \xff")
    (tmp_path / "cut.docx").write_bytes(write_word(tmp_path / "cut.docx").read_bytes()[:200])
    (tmp_path / "locked.docx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(500))
    (tmp_path / "deep.html").write_text("<div>" * 5000 + "lost")
    (tmp_path / "app.html").write_text("<script>draw()</script>")
    (tmp_path / "page.css").write_text("p {}")
    (tmp_path / "nowhere").symlink_to("missing")
    os.mkfifo(tmp_path / "pipe")
    with pytest.warns(JaxnlpWarning) as notes:
        collection = qa.Collection(tmp_path)
    assert list(map(str, collection.passages)) == ["Owls hunt at night."]
    skipped = collection.sources.skipped
    assert len(skipped) == len(notes) == 11
    assert all(name in str(note.message) for name, note in zip(skipped, notes, strict=True))
    for name, reason in [("scan.pdf", "OCR"), ("locked.pdf", "password"), ("locked.docx", "pass")]:
        with pytest.raises(FileError, match=reason):
            qa.Collection(tmp_path / name)


def test_many_pictures_do_not_hide_a_damaged_document(tmp_path):
    for i in range(30):
        (tmp_path / f"{i}.png").write_bytes(b"\x89PNG")
    (tmp_path / "z.pdf").write_text("not one")
    with pytest.warns(JaxnlpWarning) as notes, pytest.raises(FileError, match="none of the files"):
        qa.Collection(tmp_path)
    assert "z.pdf" in str(notes[10].message)
    assert "20 more" in str(notes[11].message)


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (reading, "LARGEST_FILE", "a.pdf"),
        (pdf, "MOST_PAGES", "a.pdf"),
        (pdf, "LONGEST_RECORD", "a.pdf"),
        (word, "LARGEST_XML", "a.docx"),
        (reading, "LONGEST_RECORD", "a.docx"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, module, limit, name):
    write_pdf(tmp_path / "a.pdf", [["One."], ["Two."]])
    write_word(tmp_path / "a.docx", paragraph("One."))
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(FileError, match="limit"):
        qa.Collection(tmp_path / name)


def test_passages_leave_no_text_out_and_cross_no_heading(tmp_path, cases):
    pieces = ["word ", "end. ", "\n\n", "長" * 900, "\n\n# Title\n\nword "]
    for seed in cases(8):
        rng = np.random.default_rng(seed)
        text = "".join(rng.choice(pieces, 800, p=[0.895, 0.08, 0.015, 0.005, 0.005]))
        (tmp_path / "a.md").write_text(text, "utf-8")
        is_covered = np.array([c.isspace() for c in text])
        for passage in qa.Collection(tmp_path).passages:
            assert 0 < passage.end - passage.start <= PASSAGE
            assert "# Title" not in str(passage)[1:]
            is_covered[passage.start : passage.end] = True
        assert is_covered.all()
