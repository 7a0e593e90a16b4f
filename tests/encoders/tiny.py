"""Tiny random sentence encoders, and made-up texts for them."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.qa import tiny

WIDTH = tiny.CONFIG["hidden_size"]
WORDS = tiny.WORDS


def add_modules(folder, *, pooling=None, dense=(), normalize=True, general=None, **transformer):
    """Makes a checkpoint one of sentence-transformers. `dense` holds each layer's config.json."""
    pooling = pooling or {"pooling_mode_mean_tokens": True}
    kinds = ["Transformer", "Pooling", *["Dense"] * len(dense), *["Normalize"] * normalize]
    paths = ["", *(f"{i}_{kind}" for i, kind in enumerate(kinds) if i)]
    files = {
        "modules.json": [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for i, (kind, path) in enumerate(zip(kinds, paths, strict=True))
        ],
        "sentence_bert_config.json": {"max_seq_length": 200, **transformer},
        "config_sentence_transformers.json": general or {},
        "1_Pooling/config.json": {"word_embedding_dimension": WIDTH, **pooling},
    } | {f"{path}/config.json": layer for path, layer in zip(paths[2:], dense, strict=False)}
    for name, value in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(value))
    rng = np.random.default_rng(0)
    for path, layer in zip(paths[2:], dense, strict=False):
        tensors = {
            "linear.weight": rng.normal(0, 0.2, (layer["out_features"], layer["in_features"]))
        }
        if layer.get("bias", True):
            tensors["linear.bias"] = rng.normal(0, 0.2, layer["out_features"])
        save_file(
            {k: v.astype("f4") for k, v in tensors.items()}, folder / path / "model.safetensors"
        )
    return folder


def write_encoder(folder, **options):
    """Needs neither torch nor a network."""

    def spread(tensors):
        # With biases of about 1, every text would get nearly the same vector.
        return {name: 0 * array if "bias" in name else array for name, array in tensors.items()}

    return add_modules(tiny.write_checkpoint(folder, spread), **options)


def write_with_transformers(folder, family, kind="AutoModel"):
    """Saves a random model of a family, with a word-piece tokenizer, and returns it."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4}
    if family == "distilbert":
        sizes["hidden_dim"] = 40
    else:
        sizes |= {"intermediate_size": 40, "layer_norm_eps": 1e-2}
    if family == "electra":
        sizes["embedding_size"] = 24
    if family in ("roberta", "xlm-roberta", "camembert"):
        sizes["type_vocab_size"] = 1
    config = transformers.AutoConfig.for_model(
        family, vocab_size=200, initializer_range=0.3, pad_token_id=1, **sizes
    )
    transformers.set_seed(0)
    model = getattr(transformers, kind).from_config(config)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(["[UNK]", "[PAD]", *tiny.VOCABULARY[2:]]))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    return model


def made_up_texts(lengths, seed=0):
    """Each word is one token."""
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, length)) for length in lengths]


def made_up_pairs(count, seed=0):
    """A letter goes with one digit, among other words."""
    rng = np.random.default_rng(seed)
    fillers = iter(made_up_texts(rng.integers(1, 4, 2 * count), seed))
    keys = rng.integers(8, size=count)
    return [(f"{'abcdefgh'[k]} {next(fillers)}", f"{next(fillers)} {k}") for k in keys]
