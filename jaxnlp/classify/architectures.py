"""The models that a classifier can have, each with the way it is started and trained.

Every one is a stack of linear layers whose first is a table with a row for each feature. The
constants were chosen on validation data, for a loss summed over the batch.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import jax
import numpy as np
import optax

from jaxnlp.errors import require_choice, require_count, require_number
from jaxnlp.models import bag, logistic, mlp
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.logistic import Linear
from jaxnlp.models.sparse import Inputs
from jaxnlp.text import Characters, TfidfConfig, Words
from jaxnlp.text.unicode import unspaced_shares
from jaxnlp.training import row_adagrad

# Mean lengths in characters. The longer the texts, the fewer kinds of n-gram repay their cost.
SHORT_TEXT, LONG_TEXT = 400, 1500
MOST_FEATURES = 1 << 18
MOST_WEIGHTS = 1 << 27  # in the table; only hundreds of labels reach it


class Architecture(ABC):
    name: ClassVar[str]
    table: ClassVar[str]  # the first layer's weights, as a path in the parameters

    @abstractmethod
    def widths(self, classes: int) -> tuple[int, ...]:
        """The number of outputs of each layer."""

    @abstractmethod
    def from_layers(self, layers: Sequence[Linear]) -> Any: ...

    @abstractmethod
    def layers(self, params: Any) -> Sequence[Linear]: ...

    @abstractmethod
    def apply(self, params: Any, inputs: Inputs, key: jax.Array | None = None) -> jax.Array: ...

    @abstractmethod
    def optimizer(self, outputs: int, steps: int) -> optax.GradientTransformation: ...

    @property
    def margin(self) -> float:
        """By how many logits the true label should win, in a run that is calibrated."""
        return 0.0

    def start(self, features: int, classes: int, seed: int) -> list[Linear]:
        """The table starts at zero, so that a rare n-gram adds no noise to a prediction."""
        width = self.widths(classes)[0]
        return [Linear(np.zeros((features, width), np.float32), np.zeros(width, np.float32))]

    def default_features(self, texts: Sequence[str], classes: int) -> TfidfConfig:
        length = sum(map(len, texts)) / len(texts)
        # Where each character is a token, it takes a pair of them to make a word.
        unspaced, han = unspaced_shares(texts)
        has_pairs, size = length <= LONG_TEXT or unspaced > 0.05, 2 if han > 0.3 else 4
        return TfidfConfig(
            words=Words(1, 2 if has_pairs else 1, punctuation=length <= SHORT_TEXT),
            characters=Characters(size, size) if length <= SHORT_TEXT else None,
            max_features=min(MOST_FEATURES, MOST_WEIGHTS // self.widths(classes)[0]),
        )

    def shapes(self, features: int, classes: int) -> list[tuple[int, int]]:
        return list(pairwise((features, *self.widths(classes))))


@dataclass(frozen=True)
class Logistic(Architecture):
    """Logistic regression; its parameters are a `models.logistic.Linear`.

    Attributes:
        l2: The weight penalty, as in `models.logistic.loss`. A few epochs need none.
    """

    name: ClassVar[str] = "logistic"
    table: ClassVar[str] = "weight"
    l2: float = 0.0

    def __post_init__(self) -> None:
        require_number("l2", self.l2)

    @property
    def margin(self) -> float:
        return 0.0 if self.l2 else 8.0  # a penalty asks for the textbook's optimum

    def widths(self, classes: int) -> tuple[int, ...]:
        return (classes,)

    def from_layers(self, layers: Sequence[Linear]) -> Linear:
        return layers[0]

    def layers(self, params: Linear) -> Sequence[Linear]:
        return [params]

    def apply(self, params: Linear, inputs: Inputs, key: jax.Array | None = None) -> jax.Array:
        return logistic.apply(params, inputs)

    def optimizer(self, outputs: int, steps: int) -> optax.GradientTransformation:
        # The accumulator is a row's mean; these scale it to a sum, whatever the row's width.
        rate, initial = 2.5 / outputs**0.5, 0.15 / outputs
        # With a penalty there is an optimum to settle on, which takes a falling rate.
        return row_adagrad(optax.linear_schedule(rate, 0, steps) if self.l2 else rate, initial)


@dataclass(frozen=True)
class MLP(Architecture):
    """A multilayer perceptron; its parameters are a `models.mlp.MLP`.

    Attributes:
        hidden: The sizes of the hidden layers.
        activation: "relu", "tanh", "sigmoid" or "identity".
        dropout: The share of hidden units dropped in training.
    """

    name: ClassVar[str] = "mlp"
    table: ClassVar[str] = "layers.0.weight"
    hidden: tuple[int, ...] = (128, 64)
    activation: str = "relu"
    dropout: float = 0.0

    def __post_init__(self) -> None:
        hidden = self.hidden if isinstance(self.hidden, Sequence) else [self.hidden]
        object.__setattr__(self, "hidden", tuple(hidden) or (0,))
        mlp.Config(1, 1, self.hidden, self.activation, self.dropout)

    def widths(self, classes: int) -> tuple[int, ...]:
        return *self.hidden, classes

    def from_layers(self, layers: Sequence[Linear]) -> mlp.MLP:
        return mlp.MLP(tuple(layers), self.activation, self.dropout)

    def layers(self, params: mlp.MLP) -> Sequence[Linear]:
        return params.layers

    def apply(self, params: mlp.MLP, inputs: Inputs, key: jax.Array | None = None) -> jax.Array:
        return mlp.apply(params, inputs, key)

    def start(self, features: int, classes: int, seed: int) -> list[Linear]:
        (first,) = super().start(features, classes, seed)
        config = mlp.Config(self.hidden[0], classes, self.hidden[1:], self.activation)
        rest = jax.device_get(_init_mlp(jax.random.key(seed), config).layers)
        # A ReLU at exactly zero has no slope, so the zero table needs a positive bias.
        return [first.replace(bias=first.bias + 0.1), *rest]

    def optimizer(self, outputs: int, steps: int) -> optax.GradientTransformation:
        # A sigmoid has a quarter of the others' slope, so it needs longer steps.
        rate = 0.4 if self.activation == "sigmoid" else 0.1
        shares = [Linear(1.0, 0.02), *[Linear(0.2, 0.02)] * len(self.hidden)]
        return optax.chain(row_adagrad(rate, initial=0.01), _scale_each(self.from_layers(shares)))


@dataclass(frozen=True)
class Bag(Architecture):
    """fastText's model; its parameters are a `models.bag.Bag`.

    Attributes:
        dim: The size of an embedding.
        is_pretrained: Set by `train` when it is given vectors, which then change slowly.
    """

    name: ClassVar[str] = "bag"
    table: ClassVar[str] = "table.vectors"
    dim: int = 64
    is_pretrained: bool = False

    def __post_init__(self) -> None:
        require_count("dim", self.dim, maximum=10_000)

    @property
    def margin(self) -> float:
        return 0.0 if self.is_pretrained else 4.0

    def widths(self, classes: int) -> tuple[int, ...]:
        return self.dim, classes

    def from_layers(self, layers: Sequence[Linear]) -> bag.Bag:
        return bag.Bag(Embedding(np.pad(layers[0].weight, [(0, 1), (0, 0)])), layers[1])

    def layers(self, params: bag.Bag) -> Sequence[Linear]:
        table = np.asarray(params.table.vectors)[:-1]
        return Linear(table, np.zeros(self.dim, np.float32)), params.head

    def apply(self, params: bag.Bag, inputs: Inputs, key: jax.Array | None = None) -> jax.Array:
        return bag.apply(params, inputs)

    def start(self, features: int, classes: int, seed: int) -> list[Linear]:
        head = np.random.default_rng(seed).standard_normal((self.dim, classes), np.float32)
        return [
            *super().start(features, classes, seed),
            Linear(head / self.dim**0.5, np.zeros(classes, "f4")),
        ]

    def default_features(self, texts: Sequence[str], classes: int) -> TfidfConfig:
        return dataclasses.replace(super().default_features(texts, classes), shares=True)

    def optimizer(self, outputs: int, steps: int) -> optax.GradientTransformation:
        shares = bag.Bag(Embedding(0.05 if self.is_pretrained else 1.0), Linear(0.1, 0.05))
        return optax.chain(row_adagrad(1.0, initial=1e-4), _scale_each(shares))


_init_mlp = jax.jit(mlp.init, static_argnames="config")


def _scale_each(factors: Any) -> optax.GradientTransformation:
    return optax.stateless(lambda updates, _: jax.tree.map(lambda u, f: u * f, updates, factors))


ARCHITECTURES: dict[str, Any] = {kind.name: kind for kind in (Logistic, MLP, Bag)}


def as_architecture(model: str | Architecture) -> Architecture:
    if isinstance(model, Architecture):
        return model
    require_choice("model", model, ARCHITECTURES)
    return ARCHITECTURES[model]()


def to_settings(architecture: Any) -> dict[str, Any]:
    return {"name": architecture.name, **dataclasses.asdict(architecture)}


def from_settings(settings: dict[str, Any]) -> Architecture:
    options = {name: value for name, value in settings.items() if name != "name"}
    return ARCHITECTURES[settings["name"]](**options)
