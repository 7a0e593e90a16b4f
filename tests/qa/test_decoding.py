import dataclasses
import unicodedata

import jax
import numpy as np
import pytest

from jaxnlp import qa
from jaxnlp.devices import data_parallel
from jaxnlp.errors import JaxnlpError, JaxnlpWarning
from jaxnlp.models import span_head
from tests.training.problems import mesh_of


def pointing_at(windows, start, end, height=9.0, null=0.0):
    """Logits that pick a stretch of the context, in each window that holds it whole."""
    found = []
    for window in windows:
        logits = np.full((len(window), 2), -9.0)
        logits[0] = null
        first, last = (window.offsets[:, 0] == start), (window.offsets[:, 1] == end)
        if first.any() and last.any():
            logits[window.context][first, 0] = logits[window.context][last, 1] = height
        found.append(logits)
    return found


def without_no_answer(reader):
    return dataclasses.replace(
        reader, checkpoint=dataclasses.replace(reader.checkpoint, no_answer=False)
    )


def test_every_longest_answer_lies_whole_in_some_window(tiny_folder):
    reader, context = qa.load(tiny_folder, window=64, overlap=29), "to " * 2000
    windows = reader.tokenize("who won?", context)
    assert max(map(len, windows)) == 64
    covered = {window.first + i for window in windows for i in range(len(window.offsets) - 29)}
    assert covered == set(range(2000 - 29))
    for first in (0, 33, 1970):
        span = 3 * first, 3 * (first + 30) - 1
        answer = without_no_answer(reader).decode(windows, pointing_at(windows, *span))[0]
        assert (answer.start, answer.end) == span


@pytest.mark.parametrize(
    ("options", "question", "message"),
    [
        ({"window": 600}, "who", "window is 600, past the limit of 512"),
        ({"window": 64, "overlap": 64}, "who", "overlap must be below the window"),
        ({"overlap": 5, "longest_answer": 30}, "who", "at least 29"),
        ({"window": 64, "overlap": 60}, "who", "the limit is 0"),
        ({}, "who " * 600, "has 600 tokens; .* the limit is 252"),
        ({}, " ", "the question is empty"),
    ],
)
def test_impossible_sizes_are_refused_with_the_limit(tiny_folder, options, question, message):
    with pytest.raises(JaxnlpError, match=message):
        qa.load(tiny_folder, **options).tokenize(question, "to " * 1000)


@pytest.mark.parametrize("knows_no_answer", [True, False])
def test_neither_a_short_window_nor_irrelevant_ones_beat_the_answer(tiny_folder, knows_no_answer):
    reader = qa.load(tiny_folder, window=44, overlap=2, longest_answer=3, no_answer=knows_no_answer)
    windows = reader.tokenize("who", "to " * 156)
    assert [len(window.offsets) for window in windows] == [40, 40, 40, 40, 4]
    logits = pointing_at(windows, 150, 152, height=4)
    for irrelevant in (0, 2, 3):
        logits[irrelevant][0] = 20
    logits[4][windows[4].context.start], logits[4][0] = 2, 1
    best = reader.decode(windows, logits)[0]
    assert (best.start, 0.5 < best.score <= 1) == (150, True)
    nothing = reader.decode(windows, pointing_at(windows, -1, -1, null=5))[0]
    assert bool(nothing) != knows_no_answer


def test_an_empty_context_has_no_answer(reader):
    assert (
        reader.answer("who won?", "")
        == without_no_answer(reader).answer("who", " \n")
        == qa.Answer("", 1.0)
    )


def test_the_best_valid_pair_wins_and_its_score_is_the_two_softmaxes(reader):
    (window,) = reader.tokenize("who won", "the prize went to ana")
    logits = np.zeros((len(window), 2))
    logits[1], logits[-1], logits[window.context.start - 1] = (
        30,
        30,
        30,
    )  # the question and separators
    logits[window.context] = [[0, 5], [1, 0], [0, 2], [4, 0], [0, 3]]
    answer = reader.decode([window], [logits])[0]
    starts, ends = jax.nn.softmax(np.vstack([logits[:1], logits[window.context]]), axis=0).T
    assert (answer.text, answer.score) == (
        "to ana",
        pytest.approx(float(starts[4] * ends[5]), rel=1e-5),
    )
    assert not reader.decode([window], [logits], threshold=0.5)[0]


def test_overlapping_windows_give_distinct_answers_and_add_no_score(tiny_folder):
    context, results = "to " * 50, []
    for window in (30, 384):
        reader = qa.load(tiny_folder, window=window, overlap=20, longest_answer=4, no_answer=True)
        windows = reader.tokenize("who", context)
        by_token = np.random.default_rng(0).normal(0, 2, (50, 2))
        logits = [np.zeros((len(w), 2)) for w in windows]
        for found, w in zip(logits, windows, strict=True):
            found[w.context] = by_token[w.first : w.first + len(w.offsets)]
        results.append(reader.decode(windows, logits, k=5))
        assert results[-1][:1] == reader.decode(windows, logits)
    assert [(a.start, a.end) for a in results[0]] == [(a.start, a.end) for a in results[1]]
    scores = [a.score for a in results[0]]
    assert scores == pytest.approx([a.score for a in results[1]])
    assert (scores, len({(a.start, a.end) for a in results[0]})) == (
        sorted(scores, reverse=True),
        5,
    )


@pytest.mark.parametrize(
    ("context", "part", "whole"),
    [
        ("🎉🎉 The prize went to Zoë.", "Z", "Zoë"),
        (unicodedata.normalize("NFD", "🎉🎉 The prize went to Zoë."), "Z", "Zoe\u0308"),
        ("a  b\r\n\ud800 in 1984s", "9", "1984"),
        ("私は東京に住んでいます", "東", "東"),
    ],
)
def test_offsets_are_into_the_callers_string_and_cut_no_word(reader, context, part, whole):
    windows, start = reader.tokenize("who", context), context.index(part)
    answer = reader.decode(windows, pointing_at(windows, start, start + 1))[0]
    assert answer.text == context[answer.start : answer.end] == whole


def test_an_answer_is_shown_in_its_sentence():
    context = "It rained. Then Ana, aged 3.5 years, won it! So there."
    assert qa.Answer("Ana", 1, 16, 19, context=context).in_sentence() == (
        "Then ",
        "Ana",
        ", aged 3.5 years, won it!",
    )


@pytest.mark.slow
@pytest.mark.parametrize("path", ["packs", "batches", "devices"])
def test_every_fast_path_equals_apply_on_each_window(reader, path):
    rng = np.random.default_rng(0)
    contexts = [
        " ".join(rng.choice(list("abcdefg"), n)) for n in [3, 500, 90, 91, 17, 380, 250, 60]
    ]
    windows = [window for context in contexts for window in reader.tokenize("who won?", context)]
    expected = jax.jit(span_head.apply_model)(reader.params, reader.featurize(windows))
    found = {
        "packs": lambda: reader.logits(windows) + reader.logits(windows[:1]),
        "batches": lambda: dataclasses.replace(reader, mesh=data_parallel(mesh_of(1))).logits(
            windows
        ),
        "devices": lambda: dataclasses.replace(reader, mesh=data_parallel(mesh_of(3))).logits(
            windows
        ),
    }[path]()
    for i, logits in enumerate(found):
        np.testing.assert_allclose(logits, expected[i % len(windows), : len(logits)], atol=2e-5)


@pytest.mark.slow
def test_a_batch_gives_what_single_questions_do(reader):
    reader, contexts = without_no_answer(reader), ["the prize went to ana", "", "bo " * 500]
    together, alone = (
        reader.answer_many("who won?", contexts),
        [reader.answer("who won?", c) for c in contexts],
    )
    assert [a.score for a in together] == pytest.approx([a.score for a in alone], rel=1e-4)
    assert together[0].text == alone[0].text
    with pytest.raises(JaxnlpError, match="2 questions but 3 contexts"):
        reader.answer_many(["a", "b"], contexts)


@pytest.mark.slow
def test_a_large_collection_is_ranked_and_the_answer_names_its_source(reader, tmp_path):
    for i in range(12):
        (tmp_path / f"{i}.txt").write_text(
            f"{'filler and more. ' * 100}\n\nTopic number{i} is here."
        )
    (tmp_path / "scan.pdf").write_bytes(b"%PDF-1.4 \xff")
    with pytest.warns(JaxnlpWarning, match=r"scan\.pdf"):
        collection = qa.Collection(tmp_path)
    reader = without_no_answer(reader)
    found = reader.search("what is number7?", collection, passages=1)
    assert (found.passages_read, found.answer.source) == (1, str(tmp_path / "7.txt"))
    assert (tmp_path / "7.txt").read_text()[
        found.answer.start : found.answer.end
    ] == found.answer.text
    assert reader.search("who won number7?", collection).passages_read == 8 < found.passages
    assert reader.search("who?", collection, read_all=True).passages_read == found.passages
    single = reader.search("who?", ["filler " * 3000])
    assert single.passages_read == single.passages > 8
    assert reader.search("filler?", ["filler " * 30_000]).passages_read == 8


def test_top_answers_are_the_greedy_choice_of_spans_that_do_not_overlap(tiny_folder, cases):
    for seed in cases(4):
        rng = np.random.default_rng(seed)
        size, longest = int(rng.integers(10, 60)), int(rng.integers(1, 6))
        reader = qa.load(tiny_folder, window=20, overlap=6, longest_answer=longest, no_answer=False)
        windows, by_token = reader.tokenize("who", "to " * size), rng.normal(0, 2, (size, 2))
        logits = [np.zeros((len(window), 2)) for window in windows]
        for found, window in zip(logits, windows, strict=True):
            found[window.context] = by_token[window.first : window.first + len(window.offsets)]
        spans = [(a, b) for a in range(size) for b in range(a, min(a + longest, size))]
        chosen = []
        for a, b in sorted(spans, key=lambda span: -by_token[span[0], 0] - by_token[span[1], 1]):
            if all(b < first or a > last for first, last in chosen):
                chosen.append((a, b))
        answers = reader.decode(windows, logits, k=6)
        assert [(a.start // 3, a.end // 3) for a in answers] == chosen[:6]
