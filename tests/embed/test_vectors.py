import unicodedata

import numpy as np
import pytest
from scipy import stats

from jaxnlp import embed
from jaxnlp.embed import evaluation
from jaxnlp.errors import FileError, JaxnlpWarning, ModelError
from jaxnlp.models import embedding

WORDS = ["hombre", "mujer", "rey", "reina", "árbol", "nada"]
MATRIX = [[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 2, 0], [0, 1, 2, 0], [0, 0, -1, 3], [0, 0, 0, 0]]
VECTORS = embed.Vectors.from_arrays(WORDS, MATRIX)


def test_queries_are_normalised_as_the_words_were():
    assert VECTORS[unicodedata.normalize("NFD", "ÁRBOL")].tolist() == MATRIX[4]
    assert VECTORS.similarity("Rey", "reina") == pytest.approx(0.8)
    cased = embed.Vectors.from_arrays(["Apple", "apple"], np.eye(2))
    assert (cased.similarity("Apple", "apple"), "APPLE" in cased) == (0, False)


def test_neighbours_have_no_nan_no_padding_and_not_the_query():
    found = VECTORS.neighbors("rey", k=100)
    assert [word for word, _ in found] == ["reina", "hombre", "mujer", "nada", "árbol"]
    assert [cosine for _, cosine in found] == pytest.approx([0.8, 5**-0.5, 0, 0, -2 / 50**0.5])
    assert VECTORS.neighbors(["rey", "mujer"], 1) == [found[:1], VECTORS.neighbors("mujer", 1)]
    assert VECTORS.neighbors([1, 0, 2, 0], 1) == [("rey", pytest.approx(1))]
    assert [each[0][0] for each in VECTORS.neighbors(np.array(MATRIX[:2]))] == WORDS[:2]
    with pytest.warns(JaxnlpWarning, match="all zeros"):
        assert {cosine for _, cosine in VECTORS.neighbors("nada")} == {0}


@pytest.mark.parametrize("k", [1, 7, 3000])
def test_neighbours_in_a_large_table_equal_a_full_sort(k):
    matrix = np.random.default_rng(k).normal(size=(5000, 8))
    cosines = np.asarray(embedding.cosine(matrix, matrix[3]))
    found = embed.Vectors.from_arrays(map(str, range(5000)), matrix).neighbors("3", k)
    np.testing.assert_allclose([c for _, c in found], np.sort(cosines)[::-1][1 : k + 1], atol=1e-6)
    np.testing.assert_allclose(
        [c for _, c in found], cosines[[int(w) for w, _ in found]], atol=1e-6
    )


def test_analogies_and_the_odd_one_out():
    assert [word for word, _ in VECTORS.analogy("hombre", "rey", "mujer")] == [
        "reina",
        "nada",
        "árbol",
    ]
    assert VECTORS.odd_one_out(["rey", "árbol", "reina"]) == "árbol"


def test_an_unknown_word_is_named_with_near_spellings():
    with pytest.raises(embed.UnknownWordError, match=r"^'reyna' has no vector; near .*'reina'"):
        VECTORS.analogy("hombre", "reyna", "mujer")
    with pytest.raises(KeyError, match="it is the words 'el', 'rey'"):
        VECTORS["el rey"]


@pytest.mark.slow
def test_text_vectors_equal_the_pure_functions():
    texts = ["El rey, el REY y la mujer.", "", "árbol"]
    with pytest.warns(JaxnlpWarning, match="1 of 3 texts"):
        found = VECTORS.text_vectors(texts)
    np.testing.assert_allclose(found, [[2 / 3, 1 / 3, 4 / 3, 0], [0] * 4, MATRIX[4]], rtol=1e-6)
    np.testing.assert_allclose(
        embedding.mean(VECTORS.params, VECTORS.featurize(texts)), found, rtol=1e-6
    )
    doubled = VECTORS.replace(params=embedding.Embedding(2 * VECTORS.params.vectors))
    assert doubled["rey"].tolist() == [2, 0, 4, 0]


def test_accuracy_always_comes_with_its_coverage(tmp_path):
    lines = [": royal", "HOMBRE rey mujer reina", ": other", *["a b c d"] * 9]
    (tmp_path / "q.txt").write_text("\n".join(lines))
    scores = VECTORS.evaluate(tmp_path / "q.txt")
    assert str(scores) == "accuracy 1.0000, coverage 10.0% (1 of 10)"
    assert np.isnan(scores.sections["other"].accuracy)
    with pytest.warns(JaxnlpWarning, match="every item"):
        assert VECTORS.evaluate(tmp_path / "q.txt", limit=3).covered == 0


PAIRS = [
    ("rey", "reina", 9.5),
    ("hombre", "rey", 4),
    ("rey", "árbol", 4),
    ("mujer", "hombre", 7),
    ("la luna", "sol", 1),
]


@pytest.mark.parametrize(
    "content",
    [
        "# a comment\n" + "".join(f"{a}\t{b}\t{r}\n" for a, b, r in PAIRS),
        "\ufeffWord 1,Word 2,Human (mean)\r\n" + "".join(f'"{a}",{b},{r}\r\n' for a, b, r in PAIRS),
        "Title\n\n"
        + "".join(f"{i};{a};{b};{r}\n".replace(".", ",") for i, (a, b, r) in enumerate(PAIRS)),
        "word1\tword2\tPOS\tSimLex999\tSD\n"
        + "".join(f"{a}\t{b}\tN\t{r}\t1\n" for a, b, r in PAIRS),
    ],
)
def test_word_pairs_in_any_layout_give_scipys_correlations(content, tmp_path):
    (tmp_path / "pairs").write_bytes(content.encode())
    scores = VECTORS.evaluate(tmp_path / "pairs")
    columns = [VECTORS.similarity(a, b) for a, b, _ in PAIRS[:4]], [r for *_, r in PAIRS[:4]]
    assert scores.spearman == pytest.approx(stats.spearmanr(*columns)[0])
    assert scores.pearson == pytest.approx(stats.pearsonr(*columns)[0], abs=1e-6)
    assert scores.coverage == 0.8


@pytest.mark.parametrize(
    ("content", "message"),
    [("a\tb\t1\na\tb\nc\td\t2", "line 2"), (": s\na b c d\na b c", "line 3"), ("", "holds no")],
)
def test_a_bad_line_of_a_test_is_named(content, message, tmp_path):
    (tmp_path / "test").write_text(content)
    with pytest.raises(FileError, match=message):
        VECTORS.evaluate(tmp_path / "test")


@pytest.mark.heavy
def test_scores_and_queries_equal_gensims_on_the_same_vectors(data_folder, monkeypatch):
    models = pytest.importorskip("gensim.models")
    monkeypatch.setattr(evaluation, "_WORDS_AT_ONCE", 1000)
    trained = embed.train(
        data_folder / "embed/en_wikipedia.txt.gz", method="cbow", epochs=1, dim=32, min_count=200
    )
    # Capitalised twins test the rules for letter case.
    words = [*trained.words, *(word.title() for word in trained.words[::3])]
    twins = trained.matrix[::3] + np.random.default_rng(0).normal(
        0, 0.05, trained.matrix[::3].shape
    )
    ours = embed.Vectors.from_arrays(words, np.vstack([trained.matrix, twins]))
    theirs = models.KeyedVectors(32)
    theirs.add_vectors(words, ours.matrix)
    tests = data_folder / "embed/eval"
    accuracy, sections = theirs.evaluate_word_analogies(tests / "questions-words.txt")
    scores = ours.evaluate(tests / "questions-words.txt")
    assert scores.accuracy == accuracy > 0.05
    assert [s.correct for s in scores.sections.values()] == [
        len(s["correct"]) for s in sections[:-1]
    ]
    for name in ("wordsim353.tsv", "simlex999.txt"):
        pearson, spearman, unknown = theirs.evaluate_word_pairs(tests / name)
        scores = ours.evaluate(tests / name)
        found = scores.pearson, scores.spearman, 100 * (1 - scores.coverage)
        assert found == pytest.approx((pearson[0], spearman[0], unknown), abs=1e-6)
    assert dict(ours.neighbors("king")) == pytest.approx(
        dict(theirs.most_similar("king")), abs=1e-6
    )
    assert ours.odd_one_out(some := ["red", "green", "war", "blue"]) == theirs.doesnt_match(some)


def test_saved_vectors_are_mapped_and_can_replace_their_own_folder(tmp_path):
    VECTORS.save(tmp_path / "v")
    loaded = embed.load(tmp_path / "v")
    base = loaded.params.vectors
    while not isinstance(base, np.memmap):
        base = base.base
    assert base.filename.name == "weights.safetensors"
    loaded.save(tmp_path / "v")
    assert (
        embed.load(tmp_path / "v").neighbors("Rey")
        == loaded.neighbors("rey")
        == VECTORS.neighbors("rey")
    )
    (tmp_path / "v/vocabulary.json").write_text("[]")
    with pytest.raises(ModelError, match="damaged"):
        embed.load(tmp_path / "v")


def test_a_query_that_would_lose_characters_is_an_error():
    vectors = embed.Vectors.from_arrays(["c", "a", "don't"], np.eye(3))
    for query in ("c++", "c#", "a+", "$c", "c,"):
        assert query not in vectors
        with pytest.raises(embed.UnknownWordError):
            vectors.similarity(query, "c")
    assert vectors[" DON’T "].tolist() == [0, 0, 1]


def test_near_spellings_ignore_accents_and_case():
    vectors = embed.Vectors.from_arrays(
        ["nina", "nido", "vino", "fino", "niño", "Éxito"], np.eye(6)
    )
    for query, first in [("nino", "niño"), ("exito", "Éxito"), ("vinó", "vino")]:
        with pytest.raises(embed.UnknownWordError, match=f"near spellings: '{first}'"):
            vectors[query]


def test_a_text_keeps_known_words_whole_and_cuts_unknown_ones_into_their_parts():
    vectors = embed.Vectors.from_arrays(["zoe", "s", "don't", "don", "c", "c++"], np.eye(6))
    ids = vectors.featurize(["Zoe's C++", "", "don’t x'y c#"])
    assert ids.tolist() == [[0, 1, 5, 6], [6, 6, 6, 6], [2, 6, 6, 4]]
    assert vectors.featurize(["c# x c++"]).tolist() == [[4, 6, 5]]


def test_a_test_of_which_nothing_is_covered_shows_how_it_was_read(tmp_path):
    (tmp_path / "pairs").write_text("rey-n reina-n 9\n")
    with pytest.warns(JaxnlpWarning, match="read as 'rey-n', 'reina-n'"):
        assert VECTORS.evaluate(tmp_path / "pairs").covered == 0
