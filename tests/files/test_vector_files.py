import gzip
import warnings

import numpy as np
import pytest

from jaxnlp import embed
from jaxnlp.errors import FileError, JaxnlpWarning
from jaxnlp.files.vectors import reading as vector_reading

WORDS = ["2024", "10\xa0km", "\xa0", "a\x85b", "é", "#", "nan"]
# Vectors whose first and last bytes are a newline or a space, and float32's extremes.
AWKWARD = np.frombuffer(b"\n\0\0  \0\0\n\n\n\n\n    ", "<f4").reshape(2, 2)
MATRIX = np.vstack(
    [AWKWARD, [[3.4028235e38, -1e-45]], np.random.default_rng(0).normal(size=(4, 2))]
).astype("f4")


@pytest.fixture
def load(tmp_path):
    def load(content, name="vectors", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return embed.load(tmp_path / name, **options)

    return load


def binary(words, matrix, end=b"\n"):
    entries = (word + b" " + row.tobytes() + end for word, row in zip(words, matrix, strict=True))
    return b"%d %d\n" % matrix.shape + b"".join(entries)


def assert_same(words, matrix):
    assert list(words) == WORDS
    assert matrix.tobytes() == MATRIX.tobytes()


TEXT = "".join(f"{word} {a!r} {b!r}\n" for word, (a, b) in zip(WORDS, MATRIX.tolist(), strict=True))
FILES = {
    "text.bin": f"7 2\n{TEXT}".encode(),
    "fasttext.vec": f"7 2\n{TEXT}".replace("\n", " \r\n").encode(),
    "glove.txt": ("\ufeff" + TEXT + "\n").encode(),
    "glove.gz": gzip.compress(TEXT.rstrip().encode()),
    "newlines.txt": binary(map(str.encode, WORDS), MATRIX),
    "packed.bin.gz": gzip.compress(binary(map(str.encode, WORDS), MATRIX, b"")),
}


@pytest.mark.parametrize("block", [100, 1 << 22])
@pytest.mark.parametrize("name", FILES)
def test_every_layout_loads_bit_for_bit_whatever_its_name(name, block, load, monkeypatch):
    monkeypatch.setattr(vector_reading, "_BLOCK", block)
    vectors = load(FILES[name], name)
    assert_same(vectors.words, vectors.matrix)
    assert list(load(FILES[name], name, limit=2)) == WORDS[:2]


EXPORTS = [("v.bin", None), ("v.vec.gz", None), ("v.bin.gz", None), ("v.txt", "glove")]


@pytest.mark.parametrize(("name", "kind"), EXPORTS)
def test_exports_reload_to_the_same_float32(name, kind, tmp_path):
    embed.Vectors.from_arrays(WORDS, MATRIX).export(tmp_path / name, format=kind)
    vectors = embed.load(tmp_path / name)
    assert_same(vectors.words, vectors.matrix)


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "kind"), EXPORTS)
def test_files_go_to_gensim_and_back(name, kind, tmp_path):
    models, path = pytest.importorskip("gensim.models"), str(tmp_path / name)
    embed.Vectors.from_arrays(WORDS, MATRIX).export(path, format=kind)
    theirs = models.KeyedVectors.load_word2vec_format(
        path, binary="bin" in name, no_header=bool(kind)
    )
    assert_same(theirs.index_to_key, theirs.vectors)
    theirs.save_word2vec_format(path, binary="bin" in name, write_header=not kind)
    vectors = embed.load(path)
    assert_same(vectors.words, vectors.matrix)


def test_a_word_with_a_space_is_refused_or_rewritten_on_request(tmp_path):
    vectors = embed.Vectors.from_arrays(["new york", "new-york"], np.eye(2))
    with pytest.raises(FileError, match="'new york'"):
        vectors.export(tmp_path / "v.bin")
    with pytest.raises(FileError, match="makes words equal"):
        vectors.export(tmp_path / "v.bin", space="-")
    assert not list(tmp_path.iterdir())
    vectors.export(tmp_path / "v.bin", space="_")
    assert embed.load(tmp_path / "v.bin").words == ("new_york", "new-york")


def test_gloves_words_with_spaces_load(load):
    assert load("a 1 2\n. . . 3 4\n")[". . ."].tolist() == [3, 4]


ONES = np.ones((3, 2), "f4")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2 3\na 1 2 3\nb 7\n", "line 3: b'b' has 1 values, not 3"),
        ("2 3\nb 7\na 1 2 3\n", "line 2: b'b' has 1 values"),
        ("2 2\na 1 2 3\nb 1 2 3\n", "line 2: b'a' has 3 values, not 2"),
        ("1 2\na 1 2\n\nb 3 4\n", "line 4: one more than the 1 words"),
        ("3 2\na 1 2\nb 3 4\n", "holds 2 words, but line 1 says 3"),
        ("a 1 2\nb 3 x\n", "line 2: b'x' is not a number"),
        ("a 1 2\nb 3 nan\n", "line 2: a value is not a finite number"),
        ("a 1 2\nb\n", "line 2: b'b' has 0 values"),
        ("999999999999 300\n", "the limits are"),
        ("99999999 99999\na \0", "entry 1: the file is cut short"),
        ("text,label\na,b\n", "line 1: not a file of word vectors"),
        ("", "is empty"),
        ("a 1 2\rb 3 4\r", "CR alone"),
        (binary([b"a", b"b", b"c"], ONES)[:-3], "entry 3: the file is cut short"),
        (binary([b"a", b"b", b"c"], ONES).replace(b"3 2", b"2 2"), "entry 3: one more"),
        (binary([b"a", b"caf\xc3", b"c"], ONES), "entry 2: the word b'caf.xc3'.*lenient"),
        (binary([b"a", b"new york", b"c"], ONES), "entry 3: this entry is out of step"),
        (b"\x80\x04\x95", "pickle.*gensim"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "cut short"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_with_its_place(content, message, load):
    with pytest.raises(FileError, match=message):
        load(content)


def test_a_cut_word_loads_on_request_and_repeats_are_counted(load):
    assert load(binary([b"a", b"caf\xc3", b"c"], ONES), lenient=True).words[1] == "caf\ufffd"
    assert load(b"caf\xe9 1 2\n", encoding="cp1252").words == ("café",)
    with pytest.warns(JaxnlpWarning, match="first of 1 repeated words: 'a'"):
        vectors = load("3 1\na 1\nb 2\na 3\n")
    assert (vectors.words, vectors.matrix.tolist()) == (("a", "b"), [[1], [2]])


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".gz")])
def test_a_mangled_file_gives_finite_vectors_or_a_clear_error(name, load):
    rng = np.random.default_rng(0)
    for _ in range(150):
        mangled = bytearray(FILES[name])
        place = rng.integers(len(mangled))
        mangled[place : place + rng.integers(4)] = (
            rng.choice([*b" \n\r\t\0\xff9e-"], 1).astype("u1").tobytes()
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                vectors = load(bytes(mangled))
        except FileError:
            continue
        assert len(vectors.words) == len(vectors.matrix)
        assert np.isfinite(vectors.matrix).all()


@pytest.mark.parametrize("header", ["", "2 3\n", "2\t3\n"])
@pytest.mark.parametrize("rows", ["cat\t1 0 5\ndog\t0 1 5\n", "cat\t1\t0\t5\t\ndog\t0\t1\t5\t\n"])
def test_tabs_part_fields_as_spaces_do(header, rows, load):
    vectors = load(header + rows)
    assert (vectors.words, vectors.matrix.tolist()) == (("cat", "dog"), [[1, 0, 5], [0, 1, 5]])


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("blank", [b"", b" "])
@pytest.mark.parametrize("layout", ["text", "glove", "binary"])
def test_a_blank_word_is_named_or_skipped_on_request(layout, blank, place, load):
    words, rows = [b"cat", b"dog"], [[1, 0], [0, 1]]
    words.insert(place, blank)
    rows.insert(place, [0.5, 0.5])
    text = b"".join(b"%s %.1f %.1f\n" % (word, *row) for word, row in zip(words, rows, strict=True))
    content = {"text": b"3 2\n" + text, "glove": text, "binary": binary(words, np.float32(rows))}
    with pytest.raises(FileError, match=rf"{place + 1 + (layout == 'text')}: .* blank.*lenient"):
        load(content[layout])
    with pytest.warns(JaxnlpWarning, match="skipped 1 entries"):
        vectors = load(content[layout], lenient=True)
    assert (vectors.words, vectors.matrix.tolist()) == (("cat", "dog"), [[1, 0], [0, 1]])


@pytest.mark.heavy
@pytest.mark.parametrize("is_whole_model", [False, True])
def test_the_advice_for_a_pickle_of_gensims_works(is_whole_model, tmp_path, monkeypatch):
    gensim = pytest.importorskip("gensim")
    monkeypatch.chdir(tmp_path)
    model = gensim.models.Word2Vec([["cat", "dog"]], vector_size=4, min_count=1)
    (model if is_whole_model else model.wv).save("saved.model")
    with pytest.raises(FileError, match="pickle") as refusal:
        embed.load("saved.model")
    exec(str(refusal.value).partition("there: ")[2], {"gensim": gensim, "path": "saved.model"})
    np.testing.assert_array_equal(embed.load("vectors.bin")["cat"], model.wv["cat"])
