import random
import re
from itertools import pairwise

import pytest

from jaxnlp.text.words import WordNumbers, WordSplitter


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
        ids, offsets = numbers.of_lines(lines)
        words = numbers.words
        found = [[words[i] for i in ids[a:b]] for a, b in pairwise(offsets)]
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
        assert numbers.of_lines(["don’t don't"])[0].tolist() == [1, 1]
