import json
import pickle
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

from jaxnlp import encoders, qa
from jaxnlp.encoders import running, sentences
from jaxnlp.errors import JaxnlpError, JaxnlpWarning, ModelError
from jaxnlp.models import encoder as transformer
from tests.encoders import tiny
from tests.qa.tiny import write_checkpoint
from tests.training.problems import mesh_of

TEXTS = ["who won the prize", "ana", "", "the prize went to flo"]


def mean_of_each_text(encoder, texts):
    tokens = encoder.featurize(texts)
    hidden = np.asarray(jax.jit(transformer.apply)(encoder.params, tokens))
    means = (hidden * tokens.segments[..., None]).sum(1) / tokens.segments.sum(1, keepdims=True)
    return means / np.linalg.norm(means, axis=1, keepdims=True)


@pytest.mark.slow
@pytest.mark.parametrize("devices", [None, 4])
def test_packed_texts_get_the_vectors_that_they_get_alone(encoder_folder, devices):
    encoder = encoders.load(encoder_folder, dtype="float32", mesh=devices and mesh_of(devices))
    lengths = [
        0,
        62,
        63,
        198,
        120,
        1,
        1,
        *[1] * 60,
        *np.random.default_rng(0).integers(30, size=90),
    ]
    texts = tiny.made_up_texts(lengths)
    expected = mean_of_each_text(encoder, texts)
    for count in (len(texts), 1):
        vectors = encoder.encode(texts[:count])
        assert vectors.dtype == np.float32
        np.testing.assert_allclose(vectors, expected[:count], atol=1e-5)


def test_no_texts_one_string_and_several_blocks_keep_their_rows(encoder, monkeypatch):
    expected = encoder.encode(TEXTS)
    assert encoder.encode([]).shape == (0, 32)
    np.testing.assert_allclose(encoder.encode("ana"), expected[1:2], atol=1e-5)
    monkeypatch.setattr("jaxnlp.encoders.sentences._TEXTS_AT_ONCE", 3)
    np.testing.assert_allclose(encoder.encode(TEXTS * 2), np.tile(expected, (2, 1)), atol=1e-5)
    with pytest.raises(JaxnlpError, match=r"texts\[1\] is None"):
        encoder.encode(["ana", None])


def test_cut_texts_are_counted_once_and_read_up_to_the_limit(encoder_folder, monkeypatch):
    encoder = encoders.load(encoder_folder, max_tokens=6, dtype="float32")
    monkeypatch.setattr("jaxnlp.encoders.sentences._TEXTS_AT_ONCE", 3)
    with pytest.warns(JaxnlpWarning, match="3 of 4 texts .* 6 tokens") as caught:
        vectors = encoder.encode(["to " * 4, "to " * 5, "to " * 5, "to " * 1_000_000])
    assert len(caught) == 1
    np.testing.assert_allclose(vectors, vectors[[0] * 4], atol=1e-5)
    with pytest.raises(JaxnlpError, match="limit of 512"):
        encoders.load(encoder_folder, max_tokens=513)


def test_reading_only_a_texts_beginning_changes_none_of_its_first_tokens(encoder, cases):
    tokenizer = encoder.checkpoint.tokenizer
    for seed in cases(5):
        rng = np.random.default_rng(seed)
        parts = ["filler", "x", " ", "\n", " " * 90, "q" * 150, "\0" * 40, "\ud800", "東"]
        texts = ["".join(rng.choice(np.array(parts, object), rng.integers(60))) for _ in range(30)]
        count = int(rng.integers(1, 20))
        expected = [each.ids[:count].tolist() for each in tokenizer.encode(texts)]
        assert tokenizer.first_ids(texts, count) == expected


@pytest.mark.parametrize("copy", [lambda same: same, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_typed_separator_is_text_also_for_a_copy(encoder, copy):
    encoder = copy(encoder)
    (ids,) = encoder.featurize("[SEP]").ids
    assert "".join(encoder.checkpoint.tokenizer.pieces(ids)) == "[CLS][s##e##p][SEP]"


@pytest.mark.parametrize("is_fast", [True, False])
def test_products_are_narrow_by_default_only_where_that_is_fast(
    encoder, encoder_folder, is_fast, monkeypatch
):
    monkeypatch.setattr(running, "fastest_dtype", lambda: "bfloat16" if is_fast else "float32")
    default = encoders.load(encoder_folder)
    difference = abs(default.encode(TEXTS) - encoder.encode(TEXTS)).max()
    assert (difference > 0, difference < 0.01) == (is_fast, True)
    assert default.params.layers[0].up.weight.dtype == np.float32


def test_replaced_parameters_are_used_and_saved_with_every_setting(tmp_path):
    folder = tiny.write_encoder(
        tmp_path / "start",
        pooling={"pooling_mode": ["mean", "cls"], "include_prompt": False},
        dense=[{"in_features": 64, "out_features": 9, "bias": False}],
        general={"prompts": {"query": "who "}, "default_prompt_name": "query", "truncate_dim": 7},
        do_lower_case=True,
    )
    start = encoders.load(folder, max_tokens=50)
    before = start.encode(TEXTS)
    changed = start.replace(params=jax.tree.map(lambda leaf: leaf[::-1], start.params))
    changed.save(tmp_path / "saved")
    loaded = encoders.load(tmp_path / "saved")
    chex.assert_trees_all_equal(loaded.model, changed.model)
    assert (loaded.settings, before.shape) == (start.settings, (4, 7))
    np.testing.assert_array_equal(loaded.encode(TEXTS), changed.encode(TEXTS))
    assert abs(loaded.encode(TEXTS) - before).max() > 0.01
    assert qa.load(tmp_path / "saved").params.head is None
    with pytest.raises(JaxnlpError, match=r"layers\.1\.qkv\.weight' is absent"):
        start.replace(params=start.params.replace(layers=start.params.layers[:1]))


@pytest.mark.slow
def test_a_plain_transformer_is_averaged_and_says_so(tmp_path):
    with pytest.warns(JaxnlpWarning, match="their mean is taken"):
        plain = encoders.load(write_checkpoint(tmp_path), dtype="float32")
    vectors = plain.encode(TEXTS)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(vectors / lengths, mean_of_each_text(plain, TEXTS), atol=1e-5)
    assert lengths.min() > 2


@pytest.mark.parametrize(
    ("texts", "language", "name"),
    [
        (["refund please", "login broken"], "en", encoders.DEFAULT_MODEL),
        (["Ana Weber won in 2019."], "en", encoders.DEFAULT_MODEL),
        (["Ana ganó el premio."], "es", encoders.MULTILINGUAL_MODEL),
        (["", "12 34"], "en", encoders.DEFAULT_MODEL),
        (["Hello"] + ["¿Dónde está mi pedido?"] * 500, "es", encoders.MULTILINGUAL_MODEL),
        (["我喜欢这本书\ud800\0"], "zh", encoders.MULTILINGUAL_MODEL),
    ],
)
def test_auto_picks_an_encoder_by_language_and_says_which(texts, language, name, monkeypatch):
    monkeypatch.setattr(sentences, "load", lambda name: name)
    with pytest.warns(JaxnlpWarning, match=f"'{language}', so the encoder is {name}"):
        assert sentences.as_encoder("auto", texts) == name


def test_auto_without_texts_and_options_for_a_loaded_encoder_are_refused(encoder):
    with pytest.raises(JaxnlpError, match="here there are none"):
        encoders.load("auto")
    with pytest.raises(JaxnlpError, match="give 'max_tokens' to `load`"):
        list(encoders.find_duplicates(["ana"], encoder=encoder, max_tokens=5))


def test_a_terminal_gets_a_bar_that_counts_every_text(encoder, monkeypatch, capsys):
    encoder.encode(TEXTS * 75)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    encoder.encode(TEXTS * 75)
    out, err = capsys.readouterr()
    assert (out, "300/300" in err) == ("", True)


@pytest.mark.slow
def test_a_stored_encoder_gives_the_vectors_that_it_gave():
    stored = Path(__file__).parents[1] / "stored" / "version-2"
    expected = json.loads((stored / "encoder.json").read_text("utf-8"))
    vectors = encoders.load(stored / "encoder", dtype="float32").encode(list(expected))
    np.testing.assert_allclose(vectors, list(expected.values()), atol=1e-5)


DENSE = {"in_features": 32, "out_features": 4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pooling": {"pooling_mode": "median"}}, "'median'"),
        ({"dense": [DENSE | {"activation_function": "evil.Tanh"}]}, "'evil.Tanh'"),
        ({"dense": [DENSE | {"use_residual": True}]}, "use_residual is True"),
        ({"dense": [DENSE | {"in_features": 5}]}, r"linear.weight is float32 \(4, 5\)"),
        ({"transformer_task": "fill-mask"}, "'fill-mask'"),
        ({"max_seq_length": -1}, "max_seq_length must be"),
    ],
)
def test_a_setting_that_we_lack_is_named(tmp_path, options, message):
    with pytest.raises(ModelError, match=message):
        encoders.load(tiny.write_encoder(tmp_path, **options))


def test_a_module_is_never_read_from_outside_the_folder(tmp_path):
    modules = json.loads((tiny.write_encoder(tmp_path) / "modules.json").read_text())
    modules[1]["path"] = f"../{tmp_path.name}/1_Pooling"
    (tmp_path / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(ModelError, match="in a subfolder"):
        encoders.load(tmp_path)
