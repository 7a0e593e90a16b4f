"""Downloads small made-up files from a server on loopback that stands in for GitHub."""

import gzip
import hashlib
import json
import os
import re
import socket
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from experiments.data_sets import cache, data_path, upstream, wikipedia
from experiments.data_sets.catalogue import DATA_SETS

ROOT = Path(__file__).parents[1]
XQUAD, NEWS = "qa/xquad.es.json", "classify/20newsgroups/test.jsonl.gz"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Server(HTTPServer):
    def __init__(self, folder, monkeypatch):
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.folder, self.monkeypatch, self.requests = folder, monkeypatch, []

    def publish(self, name, texts, encoding="utf-8"):
        """Serves `texts` as the source of a real data set, and pins their checksums instead."""
        contents = {path: text.encode(encoding) for path, text in texts.items()}
        source = DATA_SETS[name].source
        if isinstance(source, upstream.Files):
            for path, content in contents.items():
                (self.folder / path).write_bytes(content)
            checksums = {path: sha256(content) for path, content in contents.items()}
            source = upstream.Files(source.repository, source.commit, checksums)
        else:
            self.write_archive(contents)
            listing = "".join(f"{sha256(contents[path])}  {path}\n" for path in sorted(contents))
            checksum = sha256(listing.encode())
            source = upstream.Archive(source.repository, source.commit, source.pattern, checksum)
        self.monkeypatch.setitem(DATA_SETS, name, DATA_SETS[name]._replace(source=source))

    def write_archive(self, contents):
        with zipfile.ZipFile(self.folder / "archive.zip", "w") as archive:
            archive.writestr("repository-commit/README", "not part of any data set")
            archive.mkdir("repository-commit/20news-bydate/20news-bydate-test/sci.space")
            for path, content in contents.items():
                archive.writestr(f"repository-commit/{path}", content)


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requests.append(self.path)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    with Server(tmp_path / "served", monkeypatch) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(upstream, "FILE_URL", address + "/{path}")
        monkeypatch.setattr(upstream, "ARCHIVE_URL", address + "/archive.zip")
        monkeypatch.setattr(cache, "FOLDER", tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("JAXNLP_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def read(name):
    content = data_path(name).read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).decode()


def refusal(name):
    """The message of the exit, which must be one line and must leave nothing in the cache."""
    with pytest.raises(SystemExit) as exit_:
        data_path(name)
    assert not [path for path in cache.FOLDER.rglob("*") if path.is_file()]
    (line,) = exit_.value.code.splitlines()
    return line


TRANSCRIPTION = """{RMK: Un copista.}
[fol. 1r]
{HD. Libro primero}
{CB2.
{RUB. Del an~o & dela cac[']a}
{IN3.} % El s'en~or q<ue> ca-
c'aua (mal) [^2#bie<n>] {LAT. in silva {RUB. magna}} en[ ]el mo<n>-}
{CW. te}
[fol. 1v]
{CB1.
te [??] fallo q<u><<a>>tro az'ores {GL. aues}
{=DIAG. vn tablero}}
"""
NOVEL = """<TEI xmlns="http://www.tei-c.org/ns/1.0">
<teiHeader><p>Edición de prueba</p></teiHeader>
<text><body><div><head>Capítulo I</head>
<p>Llovía <hi>mucho</hi><note><p>Una nota.</p></note> en
   Ávila, en 1901.</p>
<p>—¡Ya voy!</p><p/><quote><l>Cae el agua</l></quote>
</div></body></text></TEI>"""
STORY = "# El gato\n\n##\nEl gato duerme.\n\n##\nLuego\ncome.\n\n##\n* License: [CC-BY]\n"
POSTS = {
    "20news-bydate/20news-bydate-test/sci.space/7": "From: a\nSubject: Moon\n\nFar.\n\nAnn\n",
    "20news-bydate/20news-bydate-test/rec.autos/9": "Subject: Re: Citroën\nLines: 1\n\n> Slow\n",
}

CONVERSIONS = {
    "spanish/medieval/acedrex.txt": (
        [TRANSCRIPTION],
        "Del año & dela caça\n¶ El señor que caçaua bien en el monte fallo quatro azores\n",
    ),
    "spanish/medieval/mio_cid.txt": (
        ["{CB1.\nVino el c'id\n%\nco<n> su<<s>> uasallos}\n"],
        "Vino el çid\ncon sus uasallos\n",
    ),
    "spanish/modern/ud_gsd.txt": (
        ["# sent_id = 1\n# text = Sí.\n# text_en = Yes.\n1\tSí\tsí\n\n", "# text = No.\n1\tNo\n"],
        "Sí.\nNo.\n",
    ),
    "spanish/modern/storybooks.txt": (
        [STORY, STORY.replace("gato", "búho")],
        "El gato duerme. Luego come.\nEl búho duerme. Luego come.\n",
    ),
    "spanish/modern/unamuno_niebla.txt": (
        [NOVEL],
        "Llovía mucho en Ávila, en 1901.\n—¡Ya voy!\nCae el agua\n",
    ),
    "embed/es_novels.txt.gz": ([NOVEL], "llovía mucho en ávila en\ncae el agua\n"),
    "embed/eval/es_simlex999.tsv": (
        ["#id;word1;word2;score;\n0;río;arroyo;8.5;\n"],
        "# Word 1\tWord 2\tHuman (mean)\nrío\tarroyo\t8.5\n",
    ),
    "classify/banking77/test.csv": (
        ['text,category\r\n"Which\ncategory?",fees\r\n'],
        'text,label\r\n"Which\ncategory?",fees\r\n',
    ),
    "classify/tweets_es/test.csv": (
        ["2\n0\n", "@ana_1 sí, ya \nno https://t.example/x\n"],
        'text,label\n"@user sí, ya",positive\nno http,negative\n',
    ),
    "classify/nlupp_banking/test.jsonl": (
        ['[{"text": "£5", "intents": ["fee"]}]', '[{"text": "hi", "slots": {}}]'],
        '{"text": "£5", "labels": ["fee"]}\n{"text": "hi", "labels": []}\n',
    ),
    "similarity/stsb.es.dev.csv": (["Sí.,No.,0.5\r\n"], "text1,text2,score\nSí.,No.,0.5\n"),
    "search/cranfield/corpus.jsonl.gz": (
        ["<doc><docno>7</docno><title>lift</title><text>lift\n  and drag</text></doc>"],
        '{"_id": "7", "title": "lift", "text": "lift and drag"}\n',
    ),
    "search/cranfield/queries.jsonl": (
        ["<top><num> 4</num><title>\nwhy stall\n</title></top>"],
        '{"_id": "1", "text": "why stall"}\n',
    ),
    "search/cranfield/qrels.tsv": (
        ["1 0 7 3\n1 0 8 0\n"],
        "query-id\tcorpus-id\tscore\n1\t7\t1\n",
    ),
    "qa/squad1_train_part.json.gz": (['{"data": ["ñ"]}\r\n'], '{"data": ["ñ"]}\r\n'),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_each_format_is_converted(name, server):
    texts, expected = CONVERSIONS[name]
    server.publish(name, {f"año_{number}": text for number, text in enumerate(texts)})
    assert read(name) == expected


def test_trec_is_recoded_and_its_classes_are_named(server):
    name = "classify/trec/test.csv"
    server.publish(name, {"all": "4 Where is León , Spain ?\n3 Who won ?\n"}, "latin-1")
    assert read(name) == 'text,label\n"Where is León , Spain ?",LOC\nWho won ?,HUM\n'


def test_posts_come_out_of_one_archive_sorted_by_group(server):
    server.publish(NEWS, POSTS, "latin-1")
    assert list(map(json.loads, read(NEWS).splitlines())) == [
        {"text": "Re: Citroën\n\n> Slow", "label": "rec.autos"},
        {"text": "Moon\n\nFar.\n\nAnn", "label": "sci.space"},
    ]
    assert server.requests == ["/archive.zip"]


def test_wikipedia_keeps_the_new_paragraphs_of_its_longest_articles(server, monkeypatch):
    counting = "one two three four five six seven eight nine ten"
    articles = {
        "Short": f"{counting} only",
        "Salt &amp; pepper": f"{counting}\nA heading.\nDon't <b>{counting}</b> formula_1 http://a.b",
        "List of numbers": f"{counting} " * 20,
    }
    dump = "".join(
        f'<doc id="{page}" url="u" title="{title}">\n{title}\n\n{text}\n{counting}\n</doc>\n'
        for page, (title, text) in enumerate(articles.items())
    )
    monkeypatch.setattr(wikipedia, "CORPUS_TOKENS", 20)
    corpus, titles = "embed/en_wikipedia.txt.gz", "embed/en_wikipedia_articles.tsv"
    for name in (corpus, titles):
        server.publish(name, {"data/AB/wiki_00": dump})
    assert read(corpus) == f"{counting}\ndon t {counting}\n"
    assert read(titles) == "page_id\ttitle\tlines\n1\tSalt & pepper\t2\n"


def test_only_the_first_use_downloads_and_gives_credit(server, capsys):
    server.publish(XQUAD, {"xquad.json": "{}"})
    path = data_path(XQUAD)
    output = capsys.readouterr()
    assert output.out == ""
    assert re.search(r"Credit: Artetxe.*\n.*Licence: CC BY-SA 4.0", output.err)
    assert data_path(XQUAD) == path
    assert capsys.readouterr().err == ""
    assert server.requests == ["/xquad.json"]
    assert list(path.parent.iterdir()) == [path]


def test_a_changed_file_is_refused_and_can_be_tried_again(server):
    server.publish(XQUAD, {"xquad.json": "{}"})
    (server.folder / "xquad.json").write_text("[]")
    assert "xquad.json has the wrong SHA-256 checksum" in refusal(XQUAD)
    (server.folder / "xquad.json").write_text("{}")
    assert read(XQUAD) == "{}"


def test_an_archive_with_a_relabelled_post_is_refused(server):
    server.publish(NEWS, POSTS)
    server.write_archive({path.replace("space", "med"): text for path, text in POSTS.items()})
    assert "wrong SHA-256 checksum" in refusal(NEWS)


def test_a_page_in_place_of_an_archive_is_refused(server):
    (server.folder / "archive.zip").write_text("<html>Sign in to this network</html>")
    assert "wrong SHA-256 checksum" in refusal(NEWS)


def test_a_file_that_is_gone_gives_the_status():
    assert "HTTP 404" in refusal(XQUAD)


def test_an_unreachable_server_suggests_a_folder(monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        monkeypatch.setattr(upstream, "FILE_URL", f"http://127.0.0.1:{port}/{{path}}")
        assert "check the network, or set JAXNLP_DATA" in refusal(XQUAD)


def test_an_unknown_name_is_refused():
    assert "no data set is called qa/other.json" in refusal("qa/other.json")


def test_a_named_folder_is_the_only_place_looked_in(server, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXNLP_DATA", str(tmp_path))
    (tmp_path / "own.txt").touch()
    assert data_path("own.txt") == tmp_path / "own.txt"
    assert f"does not hold {XQUAD}" in refusal(XQUAD)
    assert server.requests == []


def test_only_downloading_needs_pooch(tmp_path):
    (tmp_path / "own.txt").touch()
    code = "import sys; sys.modules['pooch'] = None; import data_sets as d; d.data_path('own.txt')"
    run = partial(subprocess.run, [sys.executable, "-c", code], cwd=ROOT / "experiments")
    assert run(env=os.environ | {"JAXNLP_DATA": str(tmp_path)}).returncode == 0
    assert b"needs pooch: pip install" in run(capture_output=True).stderr


def test_every_data_set_is_pinned_and_documented():
    page = (ROOT / "docs/data.md").read_text("utf-8")
    for name, data_set in DATA_SETS.items():
        source = data_set.source
        assert re.fullmatch("[0-9a-f]{40}", source.commit), name
        assert isinstance(source, upstream.Archive) or source.sha256_by_path, name
        assert source.repository in page
        assert Path(name).name in page
