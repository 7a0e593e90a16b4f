import gzip
import struct
import tracemalloc
import unicodedata

import numpy as np
import pytest

from jaxnlp import embed
from jaxnlp.errors import FileError, JaxnlpError, JaxnlpWarning
from tests.embed.corpora import stem_lines

THREADS = 11  # with fewer, fastText leaves part of its table uninitialised
QUERIES = ["walks", "собакs", "</s>", "a", "Walks", "walkest", "中文😀", "don’t", "two words"]
QUERIES.append(unicodedata.normalize("NFD", "cañóns"))


def model_bytes(words=(b"cat", b"dog"), buckets=50, dim=3, version=12, is_quantised=False):
    """A skip-gram model in which row i holds the value i."""
    settings = dim, 5, 5, 5, 5, 1, 2, 2, buckets, 3, 6, 100, 1e-4
    header = struct.pack("<2i12id3i2q", 793712314, version, *settings, *[len(words)] * 2, 0, 9, -1)
    entries = b"".join(word + struct.pack("<xqb", 5, 0) for word in words)
    tables = [
        struct.pack("<?2q", is_quantised, rows, dim)
        + np.arange(rows, dtype="<f4").repeat(dim).tobytes()
        for rows in (len(words) + buckets, len(words))
    ]
    return b"".join([header, entries, *tables])


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.bin").write_bytes(content)
        return embed.load(path, **options)

    return load


@pytest.mark.parametrize(
    "settings", [{"model": "skipgram"}, {"model": "cbow", "minn": 1, "maxn": 4}, {"maxn": 0}]
)
@pytest.mark.heavy
def test_vectors_equal_fasttexts_for_seen_and_unseen_words(settings, tmp_path):
    fasttext = pytest.importorskip("fasttext")
    (tmp_path / "corpus").write_text("\n".join(stem_lines(300)), "utf-8")
    options = {"dim": 7, "bucket": 5000, "thread": THREADS, "verbose": 0, "t": 1, **settings}
    theirs = fasttext.train_unsupervised(str(tmp_path / "corpus"), **options)
    theirs.save_model(str(tmp_path / "model.bin"))
    ours = embed.load(tmp_path / "model.bin")
    ours.save(tmp_path / "saved")
    assert list(ours) == theirs.words
    asked = theirs.words + (QUERIES if ours.ngrams else [])
    expected = list(map(theirs.get_word_vector, asked))
    assert bool(ours.ngrams) == ("maxn" not in settings or settings["maxn"] > 0)
    for vectors in (ours, embed.load(tmp_path / "saved")):
        np.testing.assert_allclose(vectors[asked], expected, atol=1e-6)
        np.testing.assert_allclose(vectors.matrix, expected[: len(ours)], atol=1e-6)
    if ours.ngrams:
        nearest = {word: cosine for cosine, word in theirs.get_nearest_neighbors("walkest", 5)}
        assert dict(ours.neighbors("walkest", 5)) == pytest.approx(nearest, abs=1e-5)


@pytest.mark.heavy
def test_a_classifiers_words_load_and_its_quantised_form_is_refused(tmp_path):
    fasttext = pytest.importorskip("fasttext")
    lines = (f"__label__{i % 4} {line}" for i, line in enumerate(stem_lines(100)))
    (tmp_path / "corpus").write_text("\n".join(lines), "utf-8")
    options = {"dim": 4, "minn": 2, "maxn": 3, "bucket": 300, "thread": THREADS, "verbose": 0}
    theirs = fasttext.train_supervised(str(tmp_path / "corpus"), **options)
    theirs.save_model(str(tmp_path / "model.bin"))
    expected = list(map(theirs.get_word_vector, QUERIES))
    np.testing.assert_allclose(embed.load(tmp_path / "model.bin")[QUERIES], expected, atol=1e-6)
    theirs.quantize(cutoff=280, verbose=0)
    theirs.save_model(str(tmp_path / "model.ftz"))
    with pytest.raises(FileError, match="quantised"):
        embed.load(tmp_path / "model.ftz")


def test_a_word_is_the_mean_of_its_row_and_its_buckets_rows(load):
    buckets = 2 + embed.Subwords(buckets=50).hash(["dog"])[0]
    assert load(model_bytes())["dog"][0] == pytest.approx(np.mean([1, *buckets]))
    assert load(model_bytes(), limit=1)["dog"][0] == pytest.approx(np.mean(buckets))
    with pytest.warns(JaxnlpWarning, match="unpacking"):
        assert load(gzip.compress(model_bytes()))["dog"][0] == pytest.approx(np.mean([1, *buckets]))


def test_a_model_that_was_trained_with_qout_but_never_quantised_loads(load):
    content = bytearray(model_bytes())
    content[-(1 + 16 + 4 * 2 * 3)] = 1  # the flag before the output table's shape and numbers
    np.testing.assert_array_equal(load(content).matrix, load(model_bytes()).matrix)


def test_a_query_is_taken_as_it_is_written_also_once_saved(load, tmp_path):
    load(model_bytes()).save(tmp_path / "saved")
    vectors = embed.load(tmp_path / "saved")
    assert ("dog" in vectors, "Dog" in vectors) == (True, False)
    assert vectors["Dog"][0] == pytest.approx(2 + vectors.ngrams.subwords.hash(["Dog"])[0].mean())
    assert vectors.text_vectors("Dog!")[0] == pytest.approx(vectors["dog"])


def test_no_query_copies_the_table_although_it_is_not_aligned(tmp_path):
    (tmp_path / "model.bin").write_bytes(model_bytes(buckets=20_000, dim=300))
    embed.load(tmp_path / "model.bin").text_vectors("cat")  # which imports and fills tables
    tracemalloc.start()
    vectors = embed.load(tmp_path / "model.bin")
    vectors.neighbors("cats"), vectors.text_vectors("cat cats")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not vectors.ngrams.rows.flags.aligned
    assert peak < vectors.ngrams.rows.nbytes / 10


def test_a_file_cut_anywhere_is_refused(load):
    whole = model_bytes(buckets=4)
    for size in range(4, len(whole)):
        with pytest.raises(FileError, match="cut short"):
            load(whole[:size])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"is_quantised": True}, r"quantised.*\.bin model"),
        ({"version": 13}, "version 13"),
        ({"words": [b"cat", b"caf\xc3"]}, "entry 2.*lenient"),
    ],
)
def test_what_cannot_be_read_is_named(options, message, load):
    with pytest.raises(FileError, match=message):
        load(model_bytes(**options))


def test_a_mangled_model_gives_finite_vectors_or_a_clear_error(load, cases):
    for seed in cases(150):
        rng, content = np.random.default_rng(seed), bytearray(model_bytes(buckets=4))
        content[rng.integers(len(content))] = rng.choice([0, 1, 127, 255])
        try:
            vectors = load(content, lenient=True)
            assert np.isfinite(vectors.lookup([*vectors, "cats"])[0]).all()
        except JaxnlpError:
            continue
