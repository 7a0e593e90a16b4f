import unicodedata

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from jaxnlp.errors import JaxnlpError
from jaxnlp.files import read_labelled
from jaxnlp.text import Characters, Tfidf, TfidfConfig, Words, inputs
from jaxnlp.text.key_index import MISSING, KeyIndex
from jaxnlp.text.vocabulary import Vocabulary
from tests.samples import random_texts


def matching_pair(kind, sizes, lowercase=True, sublinear=False, **limits):
    words = Words(*sizes, punctuation=False, symbols=False, min_length=2, mark_start=False)
    kinds = (words, None) if kind == "word" else (None, Characters(*sizes))
    ours = TfidfConfig(*kinds, lowercase, sublinear, max_features=None, **limits)
    theirs = TfidfVectorizer(
        analyzer=kind,
        ngram_range=sizes,
        sublinear_tf=sublinear,
        preprocessor=lambda text: " ".join((text.lower() if lowercase else text).split()),
        **limits,
    )
    return ours, theirs


def assert_equals_scikit_learn(config, reference, texts, unseen):
    tfidf, matrix = Tfidf.fit_transform(texts, config)
    expected = reference.fit_transform(texts)
    assert sorted(tfidf.names) == sorted(reference.vocabulary_)
    columns = [reference.vocabulary_[name] for name in tfidf.names]
    assert abs(matrix - expected[:, columns]).max() < 1e-6
    assert abs(tfidf.transform(unseen) - reference.transform(unseen)[:, columns]).max() < 1e-6


@pytest.mark.parametrize("seed", range(24))
def test_any_settings_equal_scikit_learn_on_random_text(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(inputs, "SMALLEST_CHUNK", 1)
    monkeypatch.setattr(inputs, "LARGEST_CHUNK", int(rng.choice([30, 500, 10**6])))
    kind = ["word", "char"][seed % 2]
    smallest = int(rng.integers(1, 3 if kind == "word" else 5))
    limits = [{}, {"min_df": 2}, {"min_df": 3, "max_df": 0.3}][seed % 3]
    sizes = smallest, smallest + int(rng.integers(4))
    pair = matching_pair(kind, sizes, seed % 5 > 0, seed % 4 > 1, **limits)
    texts, unseen = (random_texts(rng, n, "aaAbé  ,\n") for n in (300, 40))
    assert_equals_scikit_learn(*pair, texts, unseen)


@pytest.mark.heavy
@pytest.mark.parametrize(("kind", "sizes"), [("word", (1, 2)), ("char", (3, 3))])
def test_real_text_equals_scikit_learn(kind, sizes, data_folder):
    train, test = (
        read_labelled(data_folder / f"classify/banking77/{part}.csv") for part in ("train", "test")
    )
    assert_equals_scikit_learn(*matching_pair(kind, sizes, sublinear=True), train.texts, test.texts)


def words_of(text, **options):
    config = TfidfConfig(Words(1, 1, **options), characters=None)
    return set(Tfidf.fit([text], config).names)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("किताब अच्छी है", {"किताब", "अच्छी", "है"}),
        ("我喜欢iPhone书", {"我", "喜", "欢", "iphone", "书"}),
        ("C++ or C#? 5 👍👍 ❤️you", {"c", "++", "or", "#", "?", "5", "👍", "❤", "you"}),
        ("が か й и", {"が", "か", "й", "и"}),
        ("a\0b\ud800c\u200bd", {"a", "b", "c", "d"}),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert words_of(text) == words


def test_punctuation_can_go_while_symbols_stay():
    assert words_of("> (c++), 👍.", punctuation=False) == {"c", "++", "👍"}


def test_decomposed_accents_and_white_space_change_no_feature():
    tfidf = Tfidf.fit(["my résumé is late", "late delivery"])
    plain = tfidf.transform(["résumé late delivery"])
    other = tfidf.transform([unicodedata.normalize("NFD", " RÉSUMÉ\u00a0 late\r\ndelivery\n")])
    assert plain.nnz > 10
    assert (plain != other).nnz == 0


def test_both_kinds_share_a_row_of_length_one():
    tfidf, matrix = Tfidf.fit_transform(["some long text", "ab", ""])
    is_word = np.array([tfidf.kind(column) == "word" for column in range(len(tfidf))])
    squares = matrix.toarray() ** 2
    np.testing.assert_allclose(squares[:, is_word].sum(1), [0.5, 1, 0], rtol=1e-6)
    np.testing.assert_allclose(squares[:, ~is_word].sum(1), [0.5, 0, 0], rtol=1e-6)
    assert "␂ some" in tfidf.names
    assert "␂" not in tfidf.names


@pytest.mark.parametrize("most", [1, 7, 150])
def test_max_features_keeps_those_in_the_most_texts(most):
    texts = random_texts(np.random.default_rng(0), 60)
    everything = Tfidf.fit(texts, TfidfConfig(max_features=None))
    limited = Tfidf.fit(texts, TfidfConfig(max_features=most))
    np.testing.assert_array_equal(np.sort(limited.idf), np.sort(everything.idf)[:most])


@pytest.mark.parametrize("seed", range(4))
def test_names_alone_rebuild_the_features_in_any_order(seed):
    rng = np.random.default_rng(seed)
    texts = random_texts(rng, 50, "ab é我书ก้+.👍\u0301␂\n\0İ")
    config = TfidfConfig(Words(1, 3, punctuation=seed % 2 == 0), Characters(1, 4))
    tfidf, matrix = Tfidf.fit_transform(texts, config)
    rebuilt = [Vocabulary.from_names(v.ngrams, v.names[::-1]) for v in tfidf.vocabularies]
    words = len(rebuilt[0])
    columns = np.r_[words - 1 : -1 : -1, len(tfidf) - 1 : words - 1 : -1]
    again = Tfidf(config, tuple(rebuilt), tfidf.idf[columns]).transform(texts)
    assert abs(again - matrix[:, columns]).max() < 1e-6


def test_many_texts_with_a_large_vocabulary_keep_their_rows_apart():
    tfidf = Tfidf.fit([" ".join(map(str, range(40_000)))], TfidfConfig(characters=None))
    texts = ["7", "zzz", "", "39999"] * 10_000
    matrix = tfidf.transform(texts)
    assert [tfidf.names[i] for i in matrix[-4:].indices] == ["7", "39999"]
    np.testing.assert_array_equal(np.diff(matrix.indptr), [1, 0, 0, 1] * 10_000)


def test_crowded_and_extreme_keys_are_found():
    keys = np.array([5, 2**64 - 2, 3, 4, 2**63, 1], np.uint64)
    wanted = np.array([1, 2, 4, 5, 6, 2**63, 2**64 - 2, 0], np.uint64)
    assert KeyIndex(keys).find(wanted).tolist() == [5, MISSING, 3, 0, MISSING, 4, 1, MISSING]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Tfidf.fit([]), "no texts"),
        (lambda: Tfidf.fit(["", " "]), "no n-grams"),
        (lambda: Tfidf.fit(["a", None]), r"texts\[1\] is None"),
        (lambda: Tfidf.fit({"a", "b"}), "must be a list"),
        (lambda: Words(2, 1), "reversed"),
        (lambda: TfidfConfig(None, None), "there must be"),
        (lambda: TfidfConfig(words=(1, 2)), r"Words\(1, 2\)"),
        (lambda: TfidfConfig(max_df=5), "share"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(JaxnlpError, match=message):
        call()


def test_weights_by_label_follow_their_formula(monkeypatch):
    monkeypatch.setattr("jaxnlp.text.inputs.SMALLEST_CHUNK", 1)
    monkeypatch.setattr("jaxnlp.text.inputs.LARGEST_CHUNK", 10)
    texts = ["good film", "good food", "bad film", "bad day"]
    targets = csr_array(np.eye(2)[[0, 0, 1, 1]])
    config = TfidfConfig(Words(1, 2), Characters(3, 3), by_label=True)
    tfidf, _ = Tfidf.fit_transform(texts, config, targets=targets)
    weights = {(name, tfidf.kind(i)): tfidf.idf[i] for i, name in enumerate(tfidf.names)}
    assert weights["film", "word"] == pytest.approx(0.1)
    assert weights["bad", "word"] == pytest.approx(0.1 + 2 / 2.2)
    assert weights["day", "word"] == pytest.approx(0.1 + 1 / 1.2)
    assert weights["bad day", "word"] == pytest.approx(0.7 * (0.1 + 1 / 3))
    assert weights["bad", "character"] == pytest.approx(0.7 * (0.1 + 2 / 4))
