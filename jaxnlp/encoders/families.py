"""How each family of checkpoints names its settings and its tensors."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jaxnlp.errors import ModelError
from jaxnlp.models.encoder import Config

_LEAVES = {"weight": "weight", "bias": "bias", "scale": "weight", "shift": "bias"}
_OUTSIDE_THE_LAYERS = {
    "embeddings.words": "embeddings.word_embeddings.weight",
    "embeddings.positions": "embeddings.position_embeddings.weight",
    "embeddings.types": "embeddings.token_type_embeddings.weight",
    "embeddings.norm.scale": "embeddings.LayerNorm.weight",
    "embeddings.norm.shift": "embeddings.LayerNorm.bias",
    "embeddings.projection.weight": "embeddings_project.weight",
    "embeddings.projection.bias": "embeddings_project.bias",
    "distances": "encoder.relative_attention_bias.weight",
}


def require_settings(stored: Mapping[str, Any], supported: Mapping[str, Any]) -> None:
    """Raises a `ModelError` if a stored setting has another value than the one supported."""
    for name, value in supported.items():
        if stored.get(name) not in (None, value):
            raise ModelError(f"{name} is {stored[name]!r}, and only {value!r} is supported")


@dataclass(frozen=True)
class Family:
    """The names that one architecture's checkpoints use.

    Attributes:
        name: How transformers' classes for it begin, such as "Bert".
        prefix: What precedes the encoder's tensor names in a checkpoint that has a head.
        settings: For each field of our `Config`, its name in config.json.
        activation: The name of the activation's setting in config.json.
        layer: What precedes a layer's number in tensor names.
        parts: For each field of our `Layer`, the stored modules that it joins.
        fixed: Fields of our `Config` whose default differs from BERT's.
        positions_follow_padding: Whether position ids begin after the padding token's id.
    """

    name: str
    prefix: str
    settings: Mapping[str, str]
    activation: str
    layer: str
    parts: Mapping[str, tuple[str, ...]]
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    positions_follow_padding: bool = False

    def config(self, stored: Mapping[str, Any]) -> Config:
        """Returns the sizes in a config.json, and refuses settings that the model lacks."""
        plain = {
            self.activation: "gelu",
            "position_embedding_type": "absolute",
            "is_decoder": False,
        }
        require_settings(stored, plain)
        given = {ours: stored[theirs] for ours, theirs in self.settings.items() if theirs in stored}
        return Config(**{"vocabulary": stored.get("vocab_size"), **self.fixed, **given})

    def first_position(self, stored: Mapping[str, Any]) -> int:
        """Returns the position id of a text's first token, given a config.json."""
        return int(stored.get("pad_token_id", 1)) + 1 if self.positions_follow_padding else 0

    def tensor_names(self, path: str) -> list[str]:
        """Returns the stored tensors, without the prefix, that make up a leaf of an `Encoder`."""
        if path in _OUTSIDE_THE_LAYERS:
            return [_OUTSIDE_THE_LAYERS[path]]
        _, depth, part, leaf = path.split(".")
        return [f"{self.layer}.{depth}.{name}.{_LEAVES[leaf]}" for name in self.parts[part]]


BERT = Family(
    name="Bert",
    prefix="bert.",
    settings={
        "width": "hidden_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "feed_forward": "intermediate_size",
        "positions": "max_position_embeddings",
        "token_types": "type_vocab_size",
        "epsilon": "layer_norm_eps",
        "dropout": "hidden_dropout_prob",
        "attention_dropout": "attention_probs_dropout_prob",
    },
    activation="hidden_act",
    layer="encoder.layer",
    parts={
        "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
        "output": ("attention.output.dense",),
        "attention_norm": ("attention.output.LayerNorm",),
        "up": ("intermediate.dense",),
        "down": ("output.dense",),
        "output_norm": ("output.LayerNorm",),
    },
)
ROBERTA = dataclasses.replace(
    BERT, name="Roberta", prefix="roberta.", positions_follow_padding=True
)
DISTILBERT = Family(
    name="DistilBert",
    prefix="distilbert.",
    settings={
        "width": "dim",
        "layers": "n_layers",
        "heads": "n_heads",
        "feed_forward": "hidden_dim",
        "positions": "max_position_embeddings",
        "dropout": "dropout",
        "attention_dropout": "attention_dropout",
    },
    activation="activation",
    layer="transformer.layer",
    parts={
        "qkv": ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "output": ("attention.out_lin",),
        "attention_norm": ("sa_layer_norm",),
        "up": ("ffn.lin1",),
        "down": ("ffn.lin2",),
        "output_norm": ("output_layer_norm",),
    },
    fixed={"token_types": 0, "layers": 6},
)
ELECTRA = dataclasses.replace(
    BERT,
    name="Electra",
    prefix="electra.",
    settings={**BERT.settings, "embedding_width": "embedding_size"},
    fixed={"embedding_width": 128, "width": 256, "heads": 4, "feed_forward": 1024},
)
MPNET = dataclasses.replace(
    ROBERTA,
    name="MPNet",
    prefix="mpnet.",
    settings={ours: theirs for ours, theirs in BERT.settings.items() if ours != "token_types"},
    parts={
        **BERT.parts,
        "qkv": ("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        "output": ("attention.attn.o",),
        "attention_norm": ("attention.LayerNorm",),
    },
    fixed={"token_types": 0, "distance_buckets": 32},
)
FAMILIES = {
    "bert": BERT,
    "camembert": dataclasses.replace(ROBERTA, name="Camembert"),
    "distilbert": DISTILBERT,
    "electra": ELECTRA,
    "mpnet": MPNET,
    "roberta": ROBERTA,
    "xlm-roberta": dataclasses.replace(ROBERTA, name="XLMRoberta"),
}


def family_of(stored: Mapping[str, Any]) -> Family:
    """Returns the family that a config.json names, or raises a `ModelError`."""
    kind = stored.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise ModelError(
            f"its model_type is {kind!r}; the supported ones are {', '.join(FAMILIES)}"
        )
    return FAMILIES[kind]
