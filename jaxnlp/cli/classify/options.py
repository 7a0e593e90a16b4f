"""The command line's options for training a classifier."""

import dataclasses
from typing import Any, Literal

from cyclopts import Group, Parameter

from jaxnlp.cli.output import Flag
from jaxnlp.errors import JaxnlpError


@Parameter(name="*", group=Group("Training", sort_key=1))
@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    """How to train.

    Attributes:
        model: The kind of model.
        encoder: Put a pretrained encoder's sentence vectors beside the n-grams: auto (chosen by the
            texts' language), a folder, or a name on the Hugging Face hub, which is downloaded once.
        fine_tune: Also tune the encoder on the labels, which is slower.
        hidden: The MLP's hidden layers, such as 128,64.
        activation: The MLP's activation.
        dropout: The share of the MLP's hidden units dropped in training.
        l2: Logistic regression's weight penalty.
        dim: The size of a bag model's embeddings.
        vectors: Word vectors for a bag model to start from: a saved folder or a file.
        words: The sizes of word n-grams, such as 1-2, or none.
        characters: The sizes of character n-grams, such as 3-5, or none.
        balanced: Give every class the same total weight.
        weight_column: A column of numbers that says how much each row counts.
        epochs: Passes over the data; by default 3, more for a small set, or 2 for a huge one.
        seed: For shuffling, splitting and the first weights.
    """

    model: Literal["logistic", "mlp", "bag"] = "logistic"
    encoder: str | None = None
    fine_tune: Flag = False
    hidden: str | None = None
    activation: Literal["relu", "tanh", "sigmoid", "identity"] | None = None
    dropout: float | None = None
    l2: float | None = None
    dim: int | None = None
    vectors: str | None = None
    words: str | None = None
    characters: str | None = None
    balanced: Flag = False
    weight_column: str | None = None
    epochs: int | None = None
    seed: int = 0

    def inputs(self) -> list[str | None]:
        """Returns the files and folders, besides the data, that training may read."""
        return [self.vectors, self.encoder]

    def arguments(self) -> dict[str, Any]:
        """Returns the keywords for `classify.train_table` and `classify.audit_table`."""
        from jaxnlp.classify.architectures import ARCHITECTURES
        from jaxnlp.text import Characters, Words

        hidden = self.hidden and _numbers("--hidden", self.hidden, ",")
        given: dict[str, Any] = {"hidden": hidden, "activation": self.activation}
        given |= {"dropout": self.dropout, "l2": self.l2, "dim": self.dim}
        options = {name: value for name, value in given.items() if value is not None}
        kind = ARCHITECTURES[self.model]
        if unused := options.keys() - {field.name for field in dataclasses.fields(kind)}:
            raise JaxnlpError(f"--{min(unused)} does not apply to --model {self.model}")
        features = {}
        for name, ngrams, sizes in (
            ("words", Words, self.words),
            ("characters", Characters, self.characters),
        ):
            if sizes is not None:
                ends = () if sizes.lower() == "none" else _numbers(f"--{name}", sizes, "-")
                features[name] = ngrams(ends[0], ends[-1]) if ends else None
        return {
            "model": kind(**options),
            "features": features,
            "encoder": self.encoder,
            "fine_tune": self.fine_tune,
            "vectors": _load_vectors(self.vectors) if self.vectors else None,
            "class_weight": "balanced" if self.balanced else None,
            "weight_column": self.weight_column,
            "epochs": self.epochs,
            "seed": self.seed,
        }


def _load_vectors(path: str) -> Any:
    from jaxnlp import embed

    return embed.load(path)


def _numbers(option: str, text: str, separator: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.split(separator)]
    if not all(part.isdecimal() for part in parts):
        raise JaxnlpError(f"{option} takes whole numbers joined by {separator!r}; got {text!r}")
    return tuple(map(int, parts))
