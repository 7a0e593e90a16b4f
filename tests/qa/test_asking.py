import csv
import dataclasses
import json
import warnings
from pathlib import Path

import pytest
import sentencepiece

from experiments.benchmarks.document_writers import write_pdf
from jaxnlp import qa
from jaxnlp.errors import FileError, JaxnlpWarning, ModelError
from jaxnlp.qa import storage
from tests.qa import tiny
from tests.training.problems import mesh_of

ENGLISH = ["The shop in the village opens at nine in the morning."]
SPANISH = ["La tienda del pueblo abre a las nueve de la mañana."]


@pytest.fixture
def hub(tiny_folder, monkeypatch):
    """The names that can be downloaded. Each gives the tiny model."""
    names, load = {qa.DEFAULT_MODEL, qa.MULTILINGUAL_MODEL, "mine"}, storage.load

    def load_if_listed(name, revision):
        if name not in names:
            raise ModelError(f"{name} could not be downloaded")
        checkpoint, params = load(tiny_folder, None)
        return dataclasses.replace(checkpoint, name=name), params

    monkeypatch.setattr(storage, "load", load_if_listed)
    return names


@pytest.fixture(scope="module")
def always(tiny_folder):
    return qa.load(tiny_folder, no_answer=False)


def test_the_documents_language_chooses_the_reader_unless_one_is_named(hub):
    for documents, name in [(ENGLISH, qa.DEFAULT_MODEL), (SPANISH, qa.MULTILINGUAL_MODEL)]:
        with pytest.warns(JaxnlpWarning, match=f"the reader is {name}$"):
            qa.ask("who?", documents)
    assert qa.load(language="es-MX").checkpoint.name == qa.MULTILINGUAL_MODEL
    with warnings.catch_warnings(action="error"):
        assert qa.reader_for(SPANISH, "mine").checkpoint.name == "mine"
        assert qa.load("mine", language="es").checkpoint.name == "mine"


def test_the_english_reader_stands_in_only_for_a_default_that_cannot_be_had(hub):
    hub.remove(qa.MULTILINGUAL_MODEL)
    with pytest.warns(JaxnlpWarning, match="English reader answers.*could not be downloaded"):
        assert qa.load(language="es").checkpoint.name == qa.DEFAULT_MODEL
    with pytest.raises(ModelError):
        qa.load(qa.MULTILINGUAL_MODEL, language="es")


@pytest.mark.slow
def test_a_multilingual_reader_with_only_a_sentencepiece_model_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path(qa.MULTILINGUAL_MODEL)).mkdir(parents=True)

    def as_roberta(tensors):
        return {name.replace("bert.", "roberta."): array for name, array in tensors.items()}

    tiny.write_checkpoint(folder, as_roberta, model_type="xlm-roberta", pad_token_id=1)
    (folder / "vocab.txt").unlink()
    with (folder / "sentencepiece.bpe.model").open("wb") as file:
        options = {"model_writer": file, "vocab_size": 22, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(SPANISH * 9), **options)
    with pytest.warns(JaxnlpWarning, match=f"the reader is {qa.MULTILINGUAL_MODEL}"):
        answer = max(qa.ask("¿Cuándo abre?", SPANISH, 2).answers, key=bool)
    assert answer.text == SPANISH[0][answer.start : answer.end] != ""


@pytest.mark.slow
def test_an_answer_names_its_page_also_from_an_index(always, tmp_path):
    path = write_pdf(tmp_path / "a.pdf", [[], [], ["ana"]], [("Winners", 2)])
    qa.index(path, tmp_path / "index")
    for documents in (path, tmp_path / "index"):
        answer = qa.ask("who?", documents, model=always).answer
        assert (answer.text, answer.page, answer.line) == ("ana", 3, None)
        assert answer.place == f'{path}, page 3, under "Winners"'


@pytest.mark.slow
def test_many_questions_on_several_devices_get_what_each_does_alone(always, tiny_folder):
    collection = qa.Collection(["ana won the prize", "bo lost", "cy won", "filler di lost"])
    questions = ["who won?", "who lost?", "the prize went to?"]
    spread = qa.load(tiny_folder, no_answer=False, mesh=mesh_of(3))
    together = spread.search_many(questions, collection, passages=2)
    for question, found in zip(questions, together, strict=True):
        alone = always.search(question, collection, passages=2).answer
        assert found.answer.score == pytest.approx(alone.score, rel=1e-3)
        assert dataclasses.replace(found.answer, score=alone.score) == alone


def test_a_table_is_answered_row_for_row_beside_its_own_columns(always, tmp_path):
    rows = "text;Question;Answer\nx;who won?;=1+1\n;;\ny;;\nz;who lost?;\n"
    (source := tmp_path / "q.csv").write_text(rows)
    documents = {"a": "ana won", "b": "bo lost"}
    qa.ask_table(source, documents, tmp_path / "a.csv", model=always, passages=1)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        found = list(csv.DictReader(file, delimiter=";"))
    assert [row["predicted_source"] for row in found] == ["a", "", "", "b"]
    assert (found[0]["Answer"], found[2]["text"]) == ("'=1+1", "y")
    assert found[3]["predicted_answer"] == always.answer("who lost?", "bo lost").text


@pytest.mark.parametrize(
    ("name", "header"), [("q.txt", ""), ("q.tsv", ""), ("q.tsv", "Pregunta\n")]
)
def test_one_column_of_questions_needs_no_option(always, tmp_path, name, header):
    (source := tmp_path / name).write_text(f"{header}who won, then?\n\nwho lost?")
    qa.ask_table(source, ["ana"], tmp_path / "a.jsonl", model=always)
    found = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert [row["answer"] for row in found] == ["ana", None, "ana"]


@pytest.mark.parametrize("documents", ["notes", "index"])
@pytest.mark.parametrize("output", ["q.csv", "notes/a.csv", "link.csv"])
def test_answers_are_never_written_over_what_is_read(
    always, tmp_path, monkeypatch, documents, output
):
    monkeypatch.chdir(tmp_path)
    Path("notes").mkdir()
    for name in ("q.csv", "notes/a.csv"):
        Path(name).write_text("question\nwho?")
    Path("link.csv").symlink_to("notes/a.csv")
    qa.index("notes", "index")
    with pytest.raises(FileError, match="the input"):
        qa.ask_table("q.csv", documents, output, model=always)
    assert Path(output).read_text() == "question\nwho?"
