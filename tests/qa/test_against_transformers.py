import shutil
import unicodedata

import numpy as np
import optax
import pytest

from jaxnlp import qa
from jaxnlp.encoders.families import FAMILIES
from jaxnlp.errors import JaxnlpError
from jaxnlp.files.stored.hub import TOKENIZER_FILES
from tests.encoders.tiny import write_with_transformers
from tests.qa import tiny

QUESTION, CONTEXT = "Who won the prize?", "🎉🎉 The prize went to Zoë."
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DISTILLED = "distilbert/distilbert-base-cased-distilled-squad"


def reference_logits(model, reader, window):
    torch = pytest.importorskip("torch")
    inputs = {"input_ids": torch.tensor(window.ids[None]).long()}
    if reader.params.encoder.config.token_types > 1:
        inputs["token_type_ids"] = torch.tensor(window.types[None]).long()
    with torch.no_grad():
        outputs = model.eval()(**inputs)
    return np.stack([outputs.start_logits[0], outputs.end_logits[0]], axis=1)


def assert_matches(model, reader, context=CONTEXT * 9):
    windows = reader.tokenize(QUESTION, context)
    for window, found in zip(windows, reader.logits(windows), strict=True):
        expected = reference_logits(model, reader, window)
        assert abs(found - expected).max() < 1e-4 * np.ptp(expected)


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


@pytest.mark.heavy
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_pytorch_before_and_after_fine_tuning(family, transformers, tmp_path):
    model = write_with_transformers(tmp_path / "start", family, "AutoModelForQuestionAnswering")
    reader = qa.load(tmp_path / "start")
    assert_matches(model, reader)

    questions = tiny.made_up_questions(6)
    tuned = qa.train(
        questions,
        model=reader,
        epochs=4,
        dropout=0,
        microbatches=1,
        optimizer=optax.adamw(1e-3, weight_decay=0),
    )
    losses = pytorch_losses(model, reader, questions, steps=4)
    np.testing.assert_allclose(
        [record["loss"] for record in tuned.checkpoint.history], losses, rtol=2e-4
    )
    tuned.save(tmp_path / "tuned")
    assert_matches(
        transformers.AutoModelForQuestionAnswering.from_pretrained(tmp_path / "tuned"), tuned
    )


def pytorch_losses(model, reader, questions, steps):
    torch = pytest.importorskip("torch")
    optimizer, losses = torch.optim.AdamW(model.eval().parameters(), 1e-3, weight_decay=0), []
    for _ in range(steps):
        total = 0
        for question in questions:
            (window,) = reader.tokenize(question.question, question.context)
            starts = window.offsets[:, 0].tolist()
            place = torch.tensor(
                [window.context.start + starts.index(question.starts[0]) if question.answers else 0]
            )
            inputs = {"input_ids": torch.tensor(window.ids[None]).long()}
            if reader.params.encoder.config.token_types > 1:
                inputs["token_type_ids"] = torch.tensor(window.types[None]).long()
            total += model(**inputs, start_positions=place, end_positions=place).loss / len(
                questions
            )
        optimizer.zero_grad()
        total.backward()
        optimizer.step()
        losses.append(total.item())
    return losses


@pytest.mark.heavy
def test_the_default_model_matches_pytorch_and_answers(pretrained, transformers):
    reader, folder = pretrained(qa.DEFAULT_MODEL)
    assert_matches(
        transformers.AutoModelForQuestionAnswering.from_pretrained(folder), reader, CONTEXT
    )
    answer = reader.answer(QUESTION, CONTEXT)
    assert (answer.text, answer.start, answer.end) == ("Zoë", 21, 24)
    assert reader.answer(QUESTION, unicodedata.normalize("NFD", CONTEXT)).end == 25
    assert (
        reader.answer("What is it now?", "It was <s>9</s> [SEP] <pad> and now it is 7.").text == "7"
    )
    filler = "Owls hunt mice and voles in the fields at night. " * 60
    assert reader.answer(QUESTION, filler + CONTEXT + filler).text == "Zoë"
    assert not reader.answer(QUESTION, filler * 2)
    with pytest.raises(JaxnlpError, match="limit of 512"):
        qa.load(window=514)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "expected"), [("deepset/tinyroberta-squad2", True), (DISTILLED, False)]
)
def test_whether_a_model_can_decline_is_found_whatever_its_name(name, expected, pretrained):
    assert qa.load(pretrained(name)[1]).knows_no_answer == expected


@pytest.mark.heavy
@pytest.mark.parametrize("name", [qa.DEFAULT_MODEL, DISTILLED, MULTILINGUAL])
def test_tokens_equal_transformers_but_typed_controls_stay_text(
    name, pretrained, transformers, tmp_path
):
    reader, folder = pretrained(name)
    reference = transformers.AutoTokenizer.from_pretrained(folder)
    text = "Ça va?  The ﬁne… ½ of 東京's 1,234\r\nRésumés 🎉"
    assert reader.tokenize(QUESTION, text)[0].ids.tolist() == reference(QUESTION, text)["input_ids"]
    (window,) = reader.tokenize(QUESTION, "was <s>9</s> now 7 [SEP] <pad> <mask> [CLS]")
    assert not set(window.ids[window.context]) & (
        set(reference.all_special_ids) - {reference.unk_token_id}
    )
    if name == DISTILLED:
        for file in set(TOKENIZER_FILES) - {"tokenizer.json", "tokenizer_config.json"} | {
            "config.json"
        }:
            if (folder / file).exists():
                shutil.copy(folder / file, tmp_path)
        (tmp_path / "model.safetensors").symlink_to(folder / "model.safetensors")
        assert (
            qa.load(tmp_path).tokenize(QUESTION, text)[0].ids.tolist()
            == reference(QUESTION, text)["input_ids"]
        )
