"""Explanations speak of whole words, and still add up."""

import numpy as np
import pytest

from jaxnlp import classify
from jaxnlp.classify.evaluation.words import WHOLE_TEXT, merge_characters, share_by_leaving_out
from jaxnlp.text import Characters, Tfidf, TfidfConfig, Words
from jaxnlp.text.tokens import split_unspaced
from tests.samples import random_texts


def test_a_fragment_is_divided_among_its_occurrences_and_their_letters():
    tfidf = Tfidf.fit(["cab ba cab"], TfidfConfig(Words(1, 1), Characters(4, 4)))
    values = {"ab b": 3.0, " cab": 1.0, "cab ": 10.0}
    columns = np.sort([tfidf.names.index(name) for name in values])
    text = "Cab\n bee  cab  cab"
    found = merge_characters(
        tfidf, text, columns, np.array([values[tfidf.names[c]] for c in columns])
    )
    assert found == pytest.approx({"cab": 2 + 1 + 10, "bee": 1})


def test_merging_loses_nothing_and_names_only_words_of_the_text(cases):
    for seed in cases(20):
        rng = np.random.default_rng(seed)
        texts = random_texts(rng, 8, alphabet="abİé ñ  ,!\n\t我喜👍\x00")
        smallest = int(rng.integers(1, 4))
        characters = Characters(smallest, smallest + int(rng.integers(3)))
        tfidf = Tfidf.fit(texts[:5], TfidfConfig(Words() if seed % 2 else None, characters))
        for text in texts:
            columns = np.array(
                [c for c in tfidf.transform(text).indices if tfidf.kind(c) != "word"]
            )
            values = rng.normal(size=len(columns))
            found = merge_characters(tfidf, text, columns, values)
            assert sum(found.values()) == pytest.approx(values.sum())
            assert set(found) <= set(split_unspaced(text.lower()))


@pytest.mark.slow
def test_each_word_has_one_line_whose_kinds_are_told_apart():
    features = TfidfConfig(Words(1, 1), Characters(2, 3))
    model = classify.train(["ok then", "no way"] * 5, [0, 1] * 5, features=features)
    whole = model.explain("ok, OK, okay thenceforth")
    assert {each.word: sorted(each.by_kind) for each in whole.words} == {
        "ok": ["character", "word"],
        "okay": ["character"],
        "thenceforth": ["character"],
    }
    assert (whole.label, str(whole).count("'ok'")) == (0, 1)
    assert all(each.value == sum(each.by_kind.values()) for each in whole.words)
    assert all(each.value > 0 for each in whole.contributions if each.ngram == "ok")
    top = model.explain(whole.text, top=1)
    assert top.words == whole.words[:1]
    assert top.bias + top.words[0].value + top.words_remainder == pytest.approx(top.score, abs=1e-4)


def test_leaving_out_recovers_the_parts_of_a_sum():
    def score(texts):
        return np.array([2.0 * text.count("Good") - text.count("bad") + 3 for text in texts])

    found = share_by_leaving_out("Good bad Good", 6, score, lowercase=True)
    assert found == {"good": 2 * (2 + 1), "bad": -1 + 1}
    assert share_by_leaving_out("bad " * 100, -97, score, lowercase=True) == {WHOLE_TEXT: -97}
