import json
import math
import shutil
import unicodedata
import warnings
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from experiments.benchmarks.document_writers import write_pdf
from jaxnlp import encoders, qa
from jaxnlp.errors import FileError, JaxnlpError, JaxnlpWarning, ModelError
from jaxnlp.files.documents import folders
from jaxnlp.qa.retrieval.vectors import VectorIndex
from jaxnlp.text.stems import Stems
from tests.encoders.tiny import made_up_texts, write_encoder

STORED = Path(__file__).parents[1] / "stored" / "version-2"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    prompts = {"prompts": {"query": "who ", "document": "the "}}
    return encoders.load(write_encoder(tmp_path_factory.mktemp("encoder"), general=prompts))


@pytest.fixture
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").mkdir()
    Path("notes/owls.md").write_text("# Owls\n\nOwls hunt mice at night.")
    Path("notes/shop.txt").write_text("Welcome to the village.\nThe shop opens at nine.")
    write_pdf(Path("notes/tea.pdf"), [["The price list."], ["Tea costs two pounds."]])
    return Path("notes")


def listed(collection, query):
    return [(p.to_dict(), pytest.approx(score)) for p, score in collection.matches(query, 9)]


def test_a_score_is_bm25_of_words_and_pairs_in_the_passage_and_its_document(cases):
    def bm25(query, text, texts):
        mean, total = np.mean([len(each) for each in texts]), 0
        for word in query:
            holding, count = sum(word in each for each in texts), text.count(word)
            rarity = math.log(1 + (len(texts) - holding + 0.5) / (holding + 0.5))
            total += rarity * count / (count + 1.5 * (0.25 + 0.75 * len(text) / mean))
        return total

    def both_levels(query, passage, whole, sections, terms):
        wholes = [[], *([t for each in section for t in terms(each)] for section in sections)]
        passages = [terms(each) for section in sections for each in section]
        own = bm25(terms(query), terms(passage), passages)
        return own + bm25(terms(query), [t for each in whole for t in terms(each)], wholes)

    for seed in cases(5):
        rng = np.random.default_rng(seed)
        words = [f"w{i}" for i in range(300)]
        sections = [
            [list(rng.choice(words, rng.integers(90, 150))) for _ in range(rng.integers(1, 4))]
            for _ in range(5)
        ]
        texts = ["", *("\n\n".join(map(" ".join, each)) for each in sections)]
        query = [*sections[0][0][:2], rng.choice(words)]
        expected = {
            " ".join(each): both_levels(query, each, whole, sections, list)
            + both_levels(query, each, whole, sections, lambda t: list(pairwise(t))) / 8
            for whole in sections
            for each in whole
            if set(query) & set(each)
        }
        found = qa.Collection(texts, language="en").matches(" ".join(query), 99)
        assert {str(p): score for p, score in found} == pytest.approx(expected, rel=1e-5)
        assert [score for _, score in found] == sorted((s for _, s in found), reverse=True)


@pytest.mark.parametrize(
    ("language", "question", "right", "wrong"),
    [
        ("en", "What is hunted?", "Owls go hunting.", "What is what, and what is it?"),
        ("es", "¿Dónde están las canciones?", "Una canción vieja.", "Dónde las dan las toman."),
        ("fr", "l'état", unicodedata.normalize("NFD", "Un ÉTAT libre."), "Il a dit l'un."),
        ("zh", "北京在哪", "我住北京", "京都北部"),
        ("xx", "ﬁsh", "(fish)", "fishes"),
    ],
)
def test_a_question_finds_other_forms_of_its_telling_words(language, question, right, wrong):
    assert str(qa.Collection([wrong, right], language=language).rank(question, 1)[0]) == right


def test_a_question_is_cut_into_the_same_stems_as_a_passage(cases):
    stemmer = Stems("en")
    for seed in cases(20):
        alphabet = [*map(chr, range(128)), "the ", "Cats ", *("éﬁ北\u00ad\u0301" * (seed % 2))]
        text = "".join(np.random.default_rng(seed).choice(np.array(alphabet, object), 80))
        stems, numbers, offsets = stemmer.of_texts(["other words", text])
        assert stemmer.of_text(text) == [stems[i] for i in numbers[offsets[1] :]]


def test_headings_and_file_names_are_searched_but_places_in_a_list_are_not(tmp_path):
    filler = "Nothing of note happens here. " * 12
    (tmp_path / "toaster_guide.md").write_text(
        f"# Use\n{filler}\n\n# Warranty\n{filler}\n\nA year."
    )
    (tmp_path / "kettle.txt").write_text("A year.")
    found = qa.Collection(tmp_path).matches("toaster warranty year", 1)[0][0]
    assert (str(found), found.heading) == ("A year.", "Warranty")
    assert not qa.Collection(["owl", "tea"]).matches("1", 2)


def test_odd_questions_and_collections_are_ranked_or_refused():
    with pytest.warns(JaxnlpWarning, match="shares no telling word"):
        assert len(qa.Collection(["owl", "!!"]).rank("zebra", 5)) == 2
    assert qa.Collection(["!!"]).matches("zebra", 1) == qa.Collection([" "]).rank("owl", 1) == []
    with pytest.raises(FileError, match="put it in a list"):
        qa.Collection("a text, not a name " * 99)
    with pytest.raises(JaxnlpError, match="count"):
        qa.Collection(["owl"]).rank("owl", 0)
    with pytest.raises(JaxnlpError, match="code such as"):
        qa.Collection(["owl"], language="Spanish")


@pytest.mark.slow
def test_an_encoder_adds_its_cosines_with_the_checkpoints_prompts(encoder):
    texts = made_up_texts([3, 5, 4, 6, 2, 7])
    by_words = dict.fromkeys(texts, 0.0)
    by_words |= {str(p): s for p, s in qa.Collection(texts).matches("ana prize", 9)}
    cosines = encoder.encode(texts, prompt="the ") @ encoder.encode("who ana prize")[0]
    words, meaning = (x - x.mean() for x in (np.array(list(by_words.values())), cosines))
    expected = meaning / meaning.std() + 0.5 * words / words.std()
    ranked = qa.Collection(texts, encoder=encoder).rank("ana prize", 6)
    assert list(map(str, ranked)) == [texts[i] for i in np.argsort(-expected)]
    assert list(np.argsort(-expected)) != list(np.argsort(-words, kind="stable"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompts", "used"),
    [({"document": ""}, ""), ({"document": "", "corpus": "the "}, "the "), ({}, "who ")],
)
def test_passages_get_the_default_prompt_only_if_none_is_named_for_them(tmp_path, prompts, used):
    general = {"prompts": {"query": "who ", **prompts}, "default_prompt_name": "query"}
    encoder, texts = encoders.load(write_encoder(tmp_path, general=general)), made_up_texts([3, 5])
    index = VectorIndex.build(texts, encoder, {}, lambda done, total: None)
    expected = encoder.encode(texts, prompt=used)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(index.vectors, expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("has_encoder", [False, True])
def test_an_index_ranks_as_its_collection_did_without_the_documents(notes, encoder, has_encoder):
    made = qa.Collection(notes, encoder=encoder if has_encoder else None)
    made.save("index")
    shutil.rmtree(notes)
    opened = qa.Collection.load("index", check=False)
    assert list(opened.passages) == list(made.passages)
    for query in ("owls hunting", "the cost of tea", "shop"):
        assert listed(opened, query) == listed(made, query) != []


@pytest.mark.slow
def test_indexing_again_reads_and_encodes_only_what_changed(notes, encoder, monkeypatch):
    qa.index(notes, "index", encoder=encoder)
    (notes / "shop.txt").write_text("Welcome to the village.\nThe shop opens at noon.")
    (notes / "new.txt").write_text("The bakery opens at six.")
    (notes / "owls.md").unlink()
    (notes / "tea.pdf").touch()
    with pytest.warns(JaxnlpWarning, match=r"stale.*new\.txt', '\S*owls.md', '\S*shop.txt'$"):
        qa.Collection.load("index")

    read, totals, read_document = [], {}, folders.read_document
    monkeypatch.setattr(folders, "read_document", lambda f: read.append(f) or read_document(f))
    with pytest.warns(JaxnlpWarning, match="since index was last made"):
        qa.index(notes, "index", progress=lambda step, done, total: totals.update({step: total}))
    assert ([file.path.name for file in read], totals["Encoding"]) == (["new.txt", "shop.txt"], 2)
    with warnings.catch_warnings(action="error"):
        updated = qa.Collection.load("index")
    fresh = qa.Collection(notes, encoder=encoder)
    assert updated.rank("opens", 9) == fresh.rank("opens", 9)

    pooling = encoder.params.replace(layers=encoder.params.layers[::-1])
    progress = {"progress": lambda step, done, total: totals.update({step: total})}
    qa.Collection(notes, encoder=encoder.replace(params=pooling), reuse=updated, **progress)
    assert totals["Encoding"] == len(fresh.passages)


def test_an_index_moves_with_its_documents_and_keeps_its_language(notes, tmp_path, monkeypatch):
    qa.index(notes, "index", language="es")
    with pytest.warns(JaxnlpWarning, match="no file"):
        qa.index(notes, "index")
    (moved := tmp_path / "moved").mkdir()
    for name in ("notes", "index"):
        Path(name).rename(moved / name)
    with warnings.catch_warnings(action="error"):
        assert qa.Collection.load(moved / "index").language == "es"


@pytest.mark.parametrize("out", ["notes", "notes/index", ".", "link", "reader", "photos"])
def test_an_index_is_never_saved_over_anything_else(notes, out, monkeypatch):
    Path("link").symlink_to("notes")
    shutil.copytree(STORED / "reader", "reader")
    shutil.copytree(notes, "photos")
    collection, before = qa.Collection(notes), sorted(Path().rglob("*"))
    monkeypatch.setattr(folders, "read_document", None)  # it is refused before any is read
    for save in (lambda: qa.index(notes, out), lambda: collection.save(out)):
        with pytest.raises(FileError):
            save()
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("name", ["model.json", "passages.safetensors", "stems.json"])
def test_a_damaged_index_is_refused_and_not_taken_for_documents(notes, reader, name):
    qa.index(notes, "index")
    (path := Path("index", name)).write_bytes(path.read_bytes()[:-3] + b"zzz")
    with pytest.raises(ModelError, match="damaged"):
        qa.ask("who?", "index", model=reader)
    if name != "model.json":
        with pytest.warns(JaxnlpWarning, match="anew"):
            qa.index(notes, "index")
        assert qa.Collection.load("index").rank("tea", 1)[0].page == 2


@pytest.mark.parametrize("value", [-1, 1 << 30])
@pytest.mark.parametrize(("name", "array"), [("postings", "holders"), ("passages", "spans")])
def test_numbers_out_of_range_are_damage_even_with_right_checksums(notes, name, array, value):
    qa.index(notes, "index")
    arrays = load_file(path := Path("index", f"{name}.safetensors"))
    arrays[array][0] = value
    save_file(arrays, path)
    manifest, data = json.loads(Path("index/model.json").read_text()), path.read_bytes()
    manifest["files"][path.name] = {"bytes": len(data), "crc32": zlib.crc32(data)}
    Path("index/model.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match="out of range"):
        qa.Collection.load("index")


def test_an_index_of_another_stemmer_is_counted_again(notes, monkeypatch):
    qa.index(notes, "index")
    monkeypatch.setattr(Stems, "VERSION", "0")
    monkeypatch.setattr(Stems, "of_words", lambda self, words: [word[:2] for word in words])
    with pytest.warns(JaxnlpWarning, match="PyStemmer"):
        assert qa.Collection.load("index").matches("hurry", 1)[0][0].heading == "Owls"


@pytest.mark.slow
def test_a_stored_index_opens_and_ranks_as_it_did():
    expected = json.loads((STORED / "index-expected.json").read_text())
    found = qa.Collection.load(STORED / "index", check=False).matches("who won the prizes?", 3)
    assert [passage.to_dict() for passage, _ in found] == expected["passages"]
    assert [score for _, score in found] == pytest.approx(expected["scores"], abs=0.05)
