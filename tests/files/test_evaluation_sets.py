import warnings

import pytest

from jaxnlp.errors import FileError, JaxnlpWarning
from jaxnlp.files.vectors.evaluation_sets import read_word_test

PAIRS = [("cat", "dog", 3.5), ("car", "bus", 3.0), ("sun", "1984", 0.4), ("tea", "cup", 2.0)]
QUESTIONS = [
    ("cat", "cats", "dog", "dogs"),
    ("man", "men", "ox", "oxen"),
    ("i", "we", "he", "they"),
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "test").write_text(content, "utf-8")
        return read_word_test(tmp_path / "test")

    return read


def lines(layout, items):
    return "".join(layout.format(*item, i=i) + "\n" for i, item in enumerate(items))


@pytest.mark.parametrize(
    ("header", "layout", "note"),
    [
        ("", "{0} {1} {2}", None),
        ("", "{2} {0} -- {1}", None),
        ("score\tw1\tw2\n", "{2}\t{0}\t{1}", None),
        (",score,w1,w2\n", "{i},{2},{0},{1}", "passed over"),
        ("", "{0}\t\t{1}\t{2}\t", None),
        ("Word A,Word B,Mean,1,2\n", "{0},{1},{2},7,9", "ratings are taken from column 3"),
        ("Word A,Word B,1,2\n", "{0},{1},{2},9", "ratings are taken from column 3"),
        ("x,y,1,2,Mean\n", "{0},{1},7,9,{2}", "ratings are taken from column 5"),
        ("left,right,value\n", "{0},{1},{2}", "passed over .* 'left,right,value'"),
        ("", "noun\t{0}\t{1}\t{2}", r"columns \[2, 3\]"),
        ("", "{0},N,{1},N,{2},remark {i}", r"columns \[1, 3\]"),
    ],
)
def test_pairs_are_found_in_any_layout_and_a_choice_is_reported(read, header, layout, note):
    with (
        pytest.warns(JaxnlpWarning, match=note) if note else warnings.catch_warnings(action="error")
    ):
        assert read(header + lines(layout, PAIRS)) == ([], PAIRS)


@pytest.mark.filterwarnings("ignore:.*(taken from columns|passed over)")
@pytest.mark.parametrize(
    ("header", "layout"),
    [
        (": plural\n", "{0} {1} {2} {3}"),
        ("", "{0} : {1} :: {2} : {3}"),
        ("word1,word2,word3,word4\n", "{0},{1},{2},{3}"),
        (",kind,a,b,c,d\n", "{i},kind {i},{0},{1},{2},{3}"),
        ("", "{i},plural,{0},{1},{2},{3}"),
        ("d,c,b,a\n", "{3},{2},{1},{0}"),
        ("Plurals of nouns\n\n", "{0};{1};{2};{3};plural"),
    ],
)
def test_analogies_are_found_in_any_layout(read, header, layout):
    analogies, pairs = read(header + lines(layout, QUESTIONS))
    assert ([each.words for each in analogies], pairs) == (QUESTIONS, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines("{i},plural,cat,cats,dog,dogs", QUESTIONS), "unclear: each line must hold two"),
        ("w1,w2,score\ncat,cup,n/a\n" + lines("{0},{1},{2}", PAIRS), "line 2: not two words"),
        (lines("{i},{0},{1}", PAIRS), "holds no .* each line must hold two"),
        (lines("{0},{1},{2},7,9", PAIRS) + "cat,cup,,7,9\n", "line 5: not two words and a rating"),
        (lines("{0} {1} {2} {3}", QUESTIONS) + "a b c d e\n", "line 4: not four words"),
        (lines("{2} {0} {1}", PAIRS) + "1 ice cream cone\n", "line 5: not two words"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*taken from column")
def test_an_unclear_layout_or_a_line_that_does_not_fit_is_refused(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)
