import json
import subprocess
import sys

import numpy as np
import pytest

from jaxnlp import qa
from jaxnlp.encoders import running
from jaxnlp.encoders.tokenizer import TextTokenizer
from jaxnlp.errors import JaxnlpError, ModelError
from jaxnlp.files.stored.hub import checkpoint_folder
from tests.qa import tiny

QUESTION, CONTEXT = "Who won the prize?", "🎉🎉 The prize went to Zoë."


def logits_of(reader):
    return reader.logits(reader.tokenize(QUESTION, CONTEXT))[0]


def test_old_names_half_precision_and_other_heads_load(reader, tmp_path):
    def as_of_old(tensors):
        renamed = {
            name.replace("LayerNorm.weight", "LayerNorm.gamma").replace(
                "LayerNorm.bias", "LayerNorm.beta"
            ): array.astype("f2")
            for name, array in tensors.items()
        }
        return renamed | {
            "bert.pooler.dense.bias": np.ones(2),
            "bert.embeddings.position_ids": np.arange(3),
        }

    np.testing.assert_allclose(
        logits_of(qa.load(tiny.write_checkpoint(tmp_path, as_of_old))), logits_of(reader), atol=0.01
    )


def without(part):
    return lambda tensors: {name: array for name, array in tensors.items() if part not in name}


@pytest.mark.slow
def test_a_plain_encoder_refuses_to_answer_but_can_be_fine_tuned(tmp_path):
    plain = qa.load(tiny.write_checkpoint(tmp_path, without("qa_outputs")))
    with pytest.raises(JaxnlpError, match="no question-answering head"):
        plain.answer(QUESTION, CONTEXT)
    assert (
        qa.train(tiny.made_up_questions(4), model=plain, epochs=1).answer(QUESTION, CONTEXT).score
        > 0
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"edit": without("1.attention.self.key.bias")},
            "layer.1.attention.self.key.bias is missing",
        ),
        ({"num_hidden_layers": 1}, "no place for 'encoder.layer.1"),
        ({"intermediate_size": 10**8}, r"intermediate.dense.weight is float32 \(48, 32\)"),
        ({"num_hidden_layers": 10**9}, "past the limit"),
        ({"hidden_act": "silu"}, "hidden_act is 'silu'"),
        ({"position_embedding_type": "relative_key"}, "'relative_key'"),
        ({"model_type": "gpt2"}, "model_type is 'gpt2'; the supported ones are bert"),
        ({"vocabulary": [*tiny.VOCABULARY, "extra"]}, "its tokenizer has"),
    ],
)
def test_what_does_not_fit_is_named(tmp_path, options, message):
    with pytest.raises(ModelError, match=message):
        qa.load(tiny.write_checkpoint(tmp_path, **options))


@pytest.mark.parametrize(
    ("name", "new_name", "message"),
    [
        ("vocab.txt", "spiece.model", "it has no tokenizer.json, vocab.txt"),
        ("model.safetensors", "pytorch_model.bin", "can run code and are not read"),
        ("config.json", "other.json", r"config\.json: No such file"),
    ],
)
def test_a_missing_file_says_what_to_do(tmp_path, name, new_name, message):
    (tiny.write_checkpoint(tmp_path) / name).rename(tmp_path / new_name)
    with pytest.raises(ModelError, match=message):
        qa.load(tmp_path)


def test_shards_load_but_never_from_outside_the_folder(reader, tmp_path):
    (tiny.write_checkpoint(tmp_path) / "model.safetensors").rename(tmp_path / "part")
    index = tmp_path / "model.safetensors.index.json"
    index.write_text('{"weight_map": {"a": "part"}}')
    np.testing.assert_array_equal(logits_of(qa.load(tmp_path)), logits_of(reader))
    index.write_text('{"weight_map": {"a": "../part"}}')
    with pytest.raises(ModelError, match="outside the folder"):
        qa.load(tmp_path)


def test_cached_shards_need_no_network_unless_one_is_missing(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--someone--sharded", "a" * 40
    snapshot = repository / "snapshots" / commit
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    shards = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
    for name in ["config.json", "tokenizer.json", "model.safetensors.index.json", *shards]:
        (snapshot / name).touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: "downloaded")
    assert checkpoint_folder("someone/sharded") == snapshot
    (snapshot / shards[0]).unlink()
    assert checkpoint_folder("someone/sharded").name == "downloaded"


@pytest.mark.slow
def test_a_model_that_cannot_be_had_is_one_clear_line(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    command = [sys.executable, "-m", "jaxnlp", "qa", "ask", "Who?", "--text", "She has won."]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "could not be downloaded" in done.stderr


def test_stored_limits_are_off_and_a_cased_vocabulary_stays_cased(reader, tmp_path):
    cased = [word.title() if word == "ana" else word for word in tiny.VOCABULARY]
    loaded = qa.load(tiny.write_checkpoint(tmp_path, vocabulary=cased))
    assert "Ana" in loaded.checkpoint.tokenizer.pieces(loaded.tokenize("who", "Ana")[0].ids)
    stored = json.loads(reader.checkpoint.tokenizer.files_to_save()["tokenizer.json"])
    stored["truncation"] = {
        "direction": "Right",
        "max_length": 128,
        "strategy": "LongestFirst",
        "stride": 0,
    }
    stored["padding"] = {
        "strategy": {"Fixed": 128},
        "direction": "Right",
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "[PAD]",
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(stored))
    (window,) = qa.load(tmp_path, window=512).tokenize("who", "to " * 500)
    assert len(window) == 504


def pieces_of(text, files, **settings):
    tokenizer = TextTokenizer(files | {"tokenizer_config.json": json.dumps(settings).encode()})
    return tokenizer.pieces(tokenizer.encode([text])[0].ids)


@pytest.mark.slow
def test_bfloat16_changes_the_logits_a_little_and_not_the_parameters(reader, tiny_folder):
    narrow = qa.load(tiny_folder, dtype="bfloat16")
    windows = [reader.tokenize(q.question, q.context)[0] for q in tiny.made_up_questions(5)]
    for some in (windows[:1], windows):
        exact, rounded = (np.concatenate(each.logits(some)) for each in (reader, narrow))
        assert 0 < abs(rounded - exact).max() < 0.01 * np.ptp(exact)
    assert narrow.params.encoder.layers[0].up.weight.dtype == np.float32


@pytest.mark.slow
@pytest.mark.parametrize("fastest", ["float32", "bfloat16"])
def test_a_reader_computes_in_the_fastest_type_by_default(fastest, tiny_folder, monkeypatch):
    def logits(dtype):
        reader = qa.load(tiny_folder, dtype=dtype)
        return reader.logits(reader.tokenize("who", "ana"))[0].tolist()

    monkeypatch.setattr(running, "fastest_dtype", lambda: fastest)
    assert logits(None) == logits(fastest)
    assert logits("float32") != logits("bfloat16")


def test_a_model_with_one_token_type_gets_no_second_from_its_tokenizer(reader, tmp_path):
    name = "bert.embeddings.token_type_embeddings.weight"
    folder = tiny.write_checkpoint(tmp_path, lambda t: t | {name: t[name][:1]}, type_vocab_size=1)
    single = qa.load(folder)
    (window,), (usual,) = single.tokenize("who", "ana"), reader.tokenize("who", "ana")
    assert (window.types.tolist(), usual.types.tolist()) == ([0] * 5, [0, 0, 0, 1, 1])
    assert np.isfinite(single.logits([window])).all()


def test_a_tokenizer_that_needs_a_word_splitter_is_refused(tmp_path):
    folder = tiny.write_checkpoint(tmp_path)
    (folder / "tokenizer_config.json").write_text('{"word_tokenizer_type": "mecab"}')
    with pytest.raises(ModelError, match="splits words with mecab"):
        qa.load(folder)


def test_the_markers_in_chinese_berts_vocabulary_do_not_make_it_cased():
    assert pieces_of("Ana", {"vocab.txt": b"[UNK]\n[CLS]\n[SEP]\n<S>\n<T>\na\nana"}) == ["ana"]


@pytest.mark.parametrize(
    ("text", "settings", "as_stored", "as_set"),
    [
        ("Zoë", {"do_lower_case": True}, ["Zoë"], ["zoe"]),
        ("Zoë", {"strip_accents": True}, ["Zoë"], ["Zoe"]),
        ("東京", {"tokenize_chinese_chars": False}, ["東", "京"], ["東京"]),
    ],
)
def test_the_normalizers_settings_outrank_tokenizer_json(text, settings, as_stored, as_set):
    vocabulary = "[UNK]\n[CLS]\n[SEP]\na\nZoë\nZoe\nzoe\n東\n京\n東京"
    stored = TextTokenizer({"vocab.txt": vocabulary.encode()}).files_to_save()
    assert pieces_of(text, stored) == as_stored
    assert pieces_of(text, stored, **settings) == as_set


@pytest.mark.parametrize("name", ["my-squad-2026", "squad_20k", "squad2", qa.DEFAULT_MODEL])
def test_a_folders_name_does_not_say_whether_it_can_decline(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir(parents=True)
    tiny.write_checkpoint(tmp_path / name)
    assert qa.load(name).checkpoint.no_answer is None


@pytest.mark.slow
def test_a_forked_process_gets_an_error_instead_of_hanging(tiny_folder):
    script = f"""
import multiprocessing
from jaxnlp import encoders, qa
folder = {str(tiny_folder)!r}
reader = qa.load(folder)
encoder = encoders.load(folder)
jobs = [lambda: reader.answer("who", "ana"), lambda: qa.load(folder)]
jobs += [lambda: encoder.encode("ana"), lambda: encoders.load(folder)]
def attempt(number):
    try:
        jobs[number]()
    except ValueError as error:
        return "spawn" in str(error)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert all(pool.map(attempt, range(len(jobs))))
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
