from collections import Counter
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np
import optax
import pytest

from jaxnlp import classify, embed
from jaxnlp.embed import corpus, phrases
from jaxnlp.embed.word_list import WordList
from jaxnlp.files import TableOptions
from jaxnlp.text.phrases import PhraseList
from jaxnlp.text.words import WordSplitter
from tests.embed.corpora import topic_lines


def joined_by_a_loop(words, pairs):
    joined = []
    while words:
        size = 2 if tuple(words[:2]) in pairs else 1
        joined.append(" ".join(words[:size]))
        words = words[size:]
    return joined


def test_phrases_are_counted_and_joined_alike_however_the_corpus_is_cut(cases, monkeypatch):
    for seed in cases(10):
        rng = np.random.default_rng(seed)
        monkeypatch.setattr(corpus, "CHUNK", int(rng.integers(1, 60)))
        monkeypatch.setattr(phrases, "PAIRS_AT_ONCE", int(rng.integers(20, 400)))
        lines = [rng.choice(list("aabcdefg"), rng.integers(9)).tolist() for _ in range(80)]
        words = Counter(word for line in lines for word in line)
        pairs = Counter(pair for line in lines for pair in pairwise(line))
        size = len(words) + len(pairs)
        scores = {(a, b): (n - 2) / (words[a] * words[b]) * size for (a, b), n in pairs.items()}
        scores = {pair: score for pair, score in scores.items() if score > 0.1}
        expected = [joined_by_a_loop(line, scores) for line in lines]

        with TemporaryFile() as first, TemporaryFile() as second:
            encoded = corpus.encode(lines, WordSplitter(), TableOptions(), first)
            assert phrases.scored_pairs(encoded, embed.Phrases(2, 0.1)) == scores != {}
            joined = phrases.join_phrases(encoded, list(scores), second)
            found = [joined.words[i] for i in np.concatenate(list(joined.chunks()))]
        assert found == [word for line in expected for word in (*line, "")]
        assert joined.counts.tolist() == list(map(found.count, joined.words))
        word_list = WordList([], WordSplitter(), PhraseList(list(scores)))
        assert word_list.split(map(" ".join, lines)).as_lists() == expected


@pytest.mark.parametrize("lines", [[], [""], ["a", "b"], ["a b"]])
def test_a_corpus_without_phrases_gives_none(lines):
    assert embed.find_phrases(lines) == {}


@pytest.mark.parametrize("settings", [{}, {"min_count": 2, "threshold": 50}])
@pytest.mark.heavy
def test_phrases_and_their_scores_equal_gensims(settings, data_folder):
    models = pytest.importorskip("gensim.models")
    text = (data_folder / "spanish/modern/blasco_sangre_y_arena.txt").read_text("utf-8")
    lines = WordSplitter().split(text.splitlines()).as_lists()
    theirs = models.Phrases(lines, delimiter=" ", **settings)
    ours = embed.find_phrases([text], **settings)
    assert ours == pytest.approx(theirs.export_phrases())
    assert len(ours) > 100
    word_list = WordList([], WordSplitter(), PhraseList([tuple(name.split()) for name in ours]))
    assert word_list.split(text.splitlines()).as_lists() == list(theirs[lines])


@pytest.mark.slow
def test_a_phrase_has_a_vector_and_later_texts_are_split_alike(tmp_path):
    lines = topic_lines(1000) + [f"New York a{i % 8} 北京 a{i * 3 % 7}" for i in range(20)]
    embed.train(lines, phrases=True, dim=16).save(tmp_path)
    vectors = embed.load(tmp_path)
    assert set(vectors.phrases) == {"new york", "北 京"}
    assert vectors.neighbors("new york", 3)[-1][0].startswith("a")
    for spelling, word in [("New  York", "new york"), ("new_york", "new york"), ("北京", "北 京")]:
        np.testing.assert_array_equal(vectors[spelling], vectors[word])
    assert "new york!" not in vectors
    assert vectors.split(["a1, New York", "new", "york"]) == [["a1", "new york"], ["new"], ["york"]]
    np.testing.assert_array_equal(vectors.text_vectors("New York")[0], vectors["new york"])

    more = embed.train(["new york b1 b2"] * 9, start_from=vectors, epochs=1)
    assert (more.words, more.phrases) == (vectors.words, vectors.phrases)
    still = classify.train(
        ["in New York", "b1"], [0, 1], model="bag", vectors=vectors, optimizer=optax.sgd(0)
    )
    row = still.params.table.vectors[still.features.names.index("new york")]
    np.testing.assert_array_equal(row, vectors["new york"])


def test_a_phrase_without_a_vector_counts_as_its_words():
    word_list = WordList(["don't", "go"], WordSplitter(), PhraseList([("don't", "go")]))
    assert embed.Vectors(word_list, np.eye(3)).featurize("Don't go").tolist() == [[0, 1]]
