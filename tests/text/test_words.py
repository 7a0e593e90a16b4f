import random
import re

import pytest

from jaxnlp.text import word_numbers
from jaxnlp.text.word_numbers import WordNumbers
from jaxnlp.text.words import WordSplitter


@pytest.mark.parametrize("tokenized", [False, True])
def test_a_word_keeps_its_number_as_the_vocabulary_grows(tokenized):
    rng, numbers = random.Random(0), WordNumbers(WordSplitter(tokenized))
    pattern = (
        r"\S+"
        if tokenized
        else r"[^\W中]+(?:(?:'|\+\+(?=[^\W中]))[^\W中]+)*(?:\+\+|#(?![^\W中]))?|中"
    )
    for size in range(40):
        lines = [
            "".join(rng.choices("aabÑ_7中'+# ,  ", k=rng.randrange(4 * size + 1))) for _ in range(3)
        ]
        ids = numbers.of_text("\n".join(lines))
        words = numbers.words
        found = [line.split() for line in " ".join(words[i] or "\n" for i in ids).split("\n")]
        assert found == [re.findall(pattern, line.lower()) for line in lines]
    assert len(set(words)) == len(words) > 100


@pytest.mark.parametrize(
    ("text", "whole", "cut"),
    [
        ("Don't DON’T", "don't don't", "don t don t"),
        ("м'яч col·lecció צה״ל", "м'яч col·lecció צה״ל", "м яч col lecció צה ל"),
        ("a'b b'a a'b'c a'c'b", "a'b b'a a'b'c a'c'b", "a b b a a b c a c b"),
        ("C++, c#. C++11", "c++ c# c++11", "c c c 11"),
        ("'quoted' dogs' a+b #tag page#top", "quoted dogs a b tag page top", None),
    ],
)
def test_marks_within_a_word_are_kept_unless_the_splitter_cuts_at_them(text, whole, cut):
    for whole_words, expected in [(True, whole), (False, cut or whole)]:
        words, places, _ = WordSplitter(whole_words=whole_words).split([text])
        assert [words[i] for i in places] == expected.split()


def test_both_apostrophes_give_one_word_one_number():
    numbers = WordNumbers(WordSplitter())
    for _ in range(3):  # at first the word is new, and later indexed
        assert numbers.of_text("don’t don't").tolist() == [1, 1]


@pytest.mark.parametrize("cache_bits", [3, 20])
def test_numbered_text_has_the_splitters_words_whatever_is_cached(cache_bits, cases, monkeypatch):
    monkeypatch.setattr(word_numbers, "CACHE_BITS", cache_bits)
    long = "x" * word_numbers.LONGEST_FIELD
    parts = [*"aAbÉ中—¿’'+#_=., \t\0\x1f\xa0\u0301\u0338\ud800", " ", " ", "abcdefgh", long]
    for seed in cases(8):
        rng, splitter = random.Random(seed), WordSplitter(*(bool(seed >> i & 1) for i in range(3)))
        numbers = WordNumbers(splitter)
        for _ in range(8):
            lines = ["".join(rng.choices(parts, k=rng.randrange(40))) for _ in range(6)]
            ids, words = numbers.of_text("\n".join([*lines, ""])), numbers.words
            expected = [word for line in splitter.split(lines).as_lists() for word in (*line, "")]
            assert [words[i] for i in ids] == expected


def test_long_words_that_differ_only_at_their_ends_stay_apart():
    numbers = WordNumbers(WordSplitter())
    for length in (7, 8, 15, 16, 47, 48, 200):
        first, second = (numbers.of_text("x" * length + end)[0] for end in "ab")
        assert first != second
