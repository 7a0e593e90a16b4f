import json
from types import SimpleNamespace

import chex
import jax.numpy as jnp
import numpy as np
import pytest

from jaxnlp import qa
from jaxnlp.errors import FileError, JaxnlpError, JaxnlpWarning
from jaxnlp.gradients.cases import CASES
from jaxnlp.models import span_head
from jaxnlp.qa import scores, targets, training
from jaxnlp.training import Checkpoints
from tests.gradients.agreement import assert_equals_autodiff
from tests.qa import tiny
from tests.training.problems import mesh_of

HENS = "Ten cats met ten dogs and ten hens."


@pytest.mark.slow
def test_fine_tuning_learns_answers_and_their_absence_and_is_saved_whole(reader, tmp_path):
    held = tiny.made_up_questions(40, seed=1)
    tuned = qa.train(
        tiny.made_up_questions(200), model=reader, epochs=6, learning_rate=1e-2, validation=held
    )
    result = tuned.evaluate(held)
    assert reader.evaluate(held).f1 < 50 < 95 < result.f1
    assert result.parts["unanswerable"].exact_match == 100
    assert tuned.checkpoint.history[-1]["validation_loss"] < 0.3
    tuned.save(tmp_path)
    loaded = qa.load(tmp_path)
    chex.assert_trees_all_equal(loaded.params, tuned.params)
    assert loaded.evaluate(held) == result


@pytest.mark.parametrize("remat", [False, True])
def test_remat_reaches_the_loop_and_is_not_kept(reader, monkeypatch, remat):
    def fit(loss, params, *arguments, **options):
        assert params.encoder.config.remat is remat
        return SimpleNamespace(params=params, history=[])

    monkeypatch.setattr(training, "fit", fit)
    tuned = qa.train(tiny.made_up_questions(2), model=reader, remat=remat)
    assert tuned.params.encoder.config == reader.params.encoder.config


def test_the_head_casts_its_own_inputs():
    head = span_head.Dense(jnp.ones((2, 4), "bfloat16"), jnp.zeros(2, "bfloat16"))
    hidden, rest = (
        np.random.default_rng(0).normal(size=(1, 3, 4)),
        (np.ones((1, 3)), np.array([[[0, 2]]])),
    )
    rounded = span_head.loss(head, span_head.Spans(jnp.asarray(hidden, "bfloat16"), *rest))
    found = span_head.loss(head, span_head.Spans(hidden.astype("f4"), *rest))
    assert (found.dtype, found) == (np.float32, rounded)


@pytest.mark.slow
def test_a_frozen_encoder_stays_bit_identical(reader):
    questions = tiny.made_up_questions(40, unanswerable=0)
    tuned = qa.train(questions, model=reader, freeze_encoder=True, epochs=5, learning_rate=0.03)
    chex.assert_trees_all_equal(tuned.params.encoder, reader.params.encoder)
    assert tuned.checkpoint.history[-1]["loss"] < tuned.checkpoint.history[0]["loss"]
    assert not tuned.knows_no_answer


@pytest.mark.slow
def test_devices_change_nothing_and_bfloat16_little(reader):
    def losses(**options):
        tuned = qa.train(tiny.made_up_questions(30), model=reader, learning_rate=1e-3, **options)
        assert tuned.params.head.weight.dtype == np.float32
        return [record["loss"] for record in tuned.checkpoint.history]

    plain, half = losses(), losses(compute_dtype="bfloat16")
    np.testing.assert_allclose(losses(mesh=mesh_of(3)), plain, rtol=1e-4)
    np.testing.assert_allclose(half, plain, rtol=0.03)
    assert half != plain


@pytest.mark.slow
@pytest.mark.parametrize("model", ["span-head", "encoder-layer"])
def test_the_backward_passes_by_hand_equal_autodiff(model, float64):
    for case in CASES[model](np.random.default_rng(1)):
        assert_equals_autodiff(case.loss, case.backward, case.params, case.batch)


@pytest.mark.parametrize(
    ("context", "answer", "start", "expected"),
    [
        (HENS, "ten", 27, (26, 29)),
        (HENS, " ten", 12, (13, 16)),
        ("🎉🎉🎉🎉 a b a", "a", 9, (9, 10)),
        ("🎉🎉🎉🎉 a ba", "a", 9, (5, 6)),
        (HENS, "owls", 3, None),
    ],
)
def test_an_answer_is_found_nearest_to_where_it_is_said_to_be(context, answer, start, expected):
    assert targets.locate(qa.Question("?", context, (answer,), (start,))) == expected


def test_repairs_are_counted_and_half_an_answer_is_no_target(tiny_folder):
    reader = qa.load(tiny_folder, window=14, overlap=3, longest_answer=4)
    context = "to " * 9 + "ana bo cy" + " to" * 12
    questions = [
        qa.Question("who", context, ("ana bo cy",), (28,), "moved"),
        qa.Question("who", context, ("flo",), (0,), "absent"),
    ]
    groups = [reader.tokenize(q.question, q.context) for q in questions]
    with pytest.warns(JaxnlpWarning) as caught:
        examples = targets.label_windows(questions, groups)
    assert [str(each.message).split(": ")[-1] for each in caught] == ["'moved'", "'absent'"]
    found = [reader.checkpoint.tokenizer.pieces(w.ids[a : b + 1]) for w, (a, b) in examples]
    assert (len(groups[0]), found) == (3, [["ana", "bo", "cy"], ["[CLS]"]])
    with pytest.raises(JaxnlpError, match="no question is left"), pytest.warns(JaxnlpWarning):
        qa.train(questions[1:], model=reader)


@pytest.mark.parametrize(
    ("prediction", "answers", "expected"),
    [
        ("The Cat!", ["dog", "a cat", "cats"], (1, 1)),
        ("big red cat", ["the red cat sat", "dog"], (0, 2 / 3)),
        ("", [], (1, 1)),
        ("cat", [], (0, 0)),
        ("", ["cat"], (0, 0)),
        ("北京大学", ["北京"], (0, 2 / 3)),
        ("“cat”", ["cat"], (0, 0)),
    ],
)
def test_scores_follow_the_official_rules(prediction, answers, expected):
    assert scores.score_answer(prediction, answers) == pytest.approx(expected)


@pytest.mark.heavy
def test_scores_equal_the_official_script_on_real_answers(data_folder):
    metrics = pytest.importorskip("torchmetrics.functional.text")
    questions = qa.read_questions(data_folder / "qa/squad2_dev_half.json.gz")
    # The official script for SQuAD 2.0 drops a right answer that is only punctuation.
    questions = [q for q in questions if "." not in q.answers]
    starts = [max(0, q.starts[0] - 4) if q.answers else 0 for q in questions]
    guesses = [
        q.context[i : i + len(q.question) % 30] for q, i in zip(questions, starts, strict=True)
    ]
    expected = metrics.squad(
        [
            {"id": q.id, "prediction_text": guess}
            for q, guess in zip(questions, guesses, strict=True)
        ],
        [{"id": q.id, "answers": {"text": list(q.answers) or [""]}} for q in questions],
    )
    found = scores.score(questions, guesses)
    assert found.exact_match == pytest.approx(float(expected["exact_match"]), abs=1e-3)
    assert found.f1 == pytest.approx(float(expected["f1"]), abs=1e-3)


QUESTIONS = [
    qa.Question("Who?", HENS, ("ten",), (13,), "a"),
    qa.Question("Why?", HENS, (), (), "b"),
]
QAS = [
    {"id": "a", "question": "Who?", "answers": [{"text": "ten", "answer_start": 13}]},
    {"id": "b", "question": "Why?", "answers": [], "is_impossible": True, "plausible_answers": []},
]


def squad(qas):
    return {
        "version": "v2.0",
        "data": [{"title": "T", "paragraphs": [{"context": HENS, "qas": qas}]}],
    }


def test_every_form_of_file_gives_the_same_questions(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(squad(QAS)), "utf-16")
    (tmp_path / "b.json").write_text(json.dumps(squad(QAS), indent=1))
    (tmp_path / "c.csv").write_text(
        f"ID;Question;Context;Answer;answer_start\na;Who?;{HENS};ten;13\nb;Why?;{HENS};;\n"
    )
    tiny.write_questions(tmp_path / "d.jsonl", QUESTIONS)
    for path in tmp_path.iterdir():
        assert qa.read_questions(path) == QUESTIONS, path


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"id": "x", "question": "Who?"}, "record 1: 'answers' is missing"),
        (
            {"id": "x", "question": "Who?", "answers": [], "is_impossible": False},
            "x is marked as answerable",
        ),
        ({"id": "x", "question": None, "answers": []}, "question x, its context"),
    ],
)
def test_no_question_becomes_unanswerable_by_accident(record, message, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(squad([record])))
    with pytest.raises(FileError, match=message):
        qa.read_questions(tmp_path / "a.json")


@pytest.mark.slow
def test_resuming_after_an_answer_was_edited_is_refused(reader, tmp_path):
    def train(questions, resume):
        saver = Checkpoints(tmp_path, every=3, resume=resume)
        qa.train(questions, model=reader, epochs=1, batch_size=2, callbacks=[saver])

    questions = [qa.Question("who", "ana bo", ("ana",)) for _ in range(12)]
    train(questions, resume=False)
    with pytest.raises(JaxnlpError, match="checksum of the windows"):
        train([*questions[:-1], qa.Question("who", "ana bo", ("bo",))], resume=True)
