"""The models that a classifier can have: those of `jaxnlp.models`, or a user's own."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias, runtime_checkable

import jax
import numpy as np

from jaxnlp.classify import recipe
from jaxnlp.errors import JaxnlpError, require_count, require_number
from jaxnlp.models import bag, logistic, mlp
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.logistic import Linear
from jaxnlp.models.sparse import Inputs
from jaxnlp.text.arrays import next_multiple

_VECTOR_LANES = 8


@runtime_checkable
class Model(Protocol):
    """What `train` needs of a model of your own.

    The inputs are sparse, so multiply them with `jaxnlp.models.sparse.product`. If the model has
    an attribute `table`, the dotted path of the weights in that product, steps are row-sparse.
    """

    def init(self, key: jax.Array, features: int, classes: int) -> Any:
        """Returns the first parameters, as any pytree."""

    def apply(self, params: Any, inputs: Inputs) -> jax.Array:
        """Returns logits [texts, classes] for inputs [texts, features]."""

    def loss(self, params: Any, batch: tuple[Inputs, jax.Array], key: jax.Array) -> jax.Array:
        """Returns each text's loss, for inputs and labels as `models.logistic.loss` takes them."""


class OwnModel:
    """A user's `Model`, which is `.model`, with the defaults that training needs."""

    def __init__(self, model: Model) -> None:
        self.model, self.name = model, type(model).__name__
        self.init, self.apply, self.loss = model.init, model.apply, model.loss
        self.table: str | None = getattr(model, "table", None)

    def __repr__(self) -> str:
        return self.name

    def padded_classes(self, classes: int) -> int:
        """Returns the number of outputs to train, which has no padding."""
        return classes


class Layered(ABC):
    """A built-in `Model`: linear layers, of which the first is a table with a row for each feature.

    Saving, explaining and calibrating work on those layers, whatever the parameters' own type.
    """

    name: ClassVar[str]
    table: ClassVar[str]  # the first layer's weights, as a path in the parameters

    @abstractmethod
    def init(self, key: jax.Array, features: int, classes: int) -> Any:
        """Returns the first parameters."""

    @abstractmethod
    def apply(self, params: Any, inputs: Inputs) -> jax.Array:
        """Returns logits [texts, classes]."""

    @abstractmethod
    def loss(self, params: Any, batch: tuple[Inputs, jax.Array], key: jax.Array) -> jax.Array:
        """Returns each text's loss."""

    @abstractmethod
    def widths(self, classes: int) -> tuple[int, ...]:
        """Returns the number of outputs of each layer."""

    @abstractmethod
    def layers(self, params: Any) -> Sequence[Linear]:
        """Returns the parameters as layers."""

    @abstractmethod
    def from_layers(self, layers: Sequence[Linear]) -> Any:
        """Returns the layers as parameters."""

    def padded_classes(self, classes: int) -> int:
        """Returns the number of outputs to compute. Whole vector registers are twice as fast."""
        return 4 if classes <= 4 else next_multiple(classes, _VECTOR_LANES)


@dataclass(frozen=True)
class Logistic(Layered):
    """Logistic regression; its parameters are a `models.logistic.Linear`.

    Attributes:
        l2: The weight penalty, as in `models.logistic.loss`. A few epochs need none.
        margin: By how many logits the true label should win, as in `models.logistic.loss`.
    """

    name: ClassVar[str] = "logistic"
    table: ClassVar[str] = "weight"
    l2: float = 0.0
    margin: float = 0.0

    def __post_init__(self) -> None:
        require_number("l2", self.l2)
        require_number("margin", self.margin)

    def init(self, key: jax.Array, features: int, classes: int) -> Linear:
        return logistic.init(key, logistic.Config(features, classes))

    def apply(self, params: Linear, inputs: Inputs) -> jax.Array:
        return logistic.apply(params, inputs)

    def loss(self, params: Linear, batch: tuple[Inputs, jax.Array], key: jax.Array) -> jax.Array:
        return logistic.loss(params, batch, key, l2=self.l2, margin=self.margin)

    def widths(self, classes: int) -> tuple[int, ...]:
        return (classes,)

    def layers(self, params: Linear) -> Sequence[Linear]:
        return [params]

    def from_layers(self, layers: Sequence[Linear]) -> Linear:
        return layers[0]

    def padded_classes(self, classes: int) -> int:
        # The penalty treats exactly two classes differently, and padding would hide them.
        return classes if self.l2 and classes == 2 else super().padded_classes(classes)


@dataclass(frozen=True)
class MLP(Layered):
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
        mlp.Config(1, 1, self.hidden, self.activation, self.dropout)  # which checks them

    def init(self, key: jax.Array, features: int, classes: int) -> mlp.MLP:
        options = self.hidden, self.activation, self.dropout
        return mlp.init(key, mlp.Config(features, classes, *options, zero_table=True))

    def apply(self, params: mlp.MLP, inputs: Inputs) -> jax.Array:
        return mlp.apply(params, inputs)

    def loss(self, params: mlp.MLP, batch: tuple[Inputs, jax.Array], key: jax.Array) -> jax.Array:
        return mlp.loss(params, batch, key)

    def widths(self, classes: int) -> tuple[int, ...]:
        return *self.hidden, classes

    def layers(self, params: mlp.MLP) -> Sequence[Linear]:
        return params.layers

    def from_layers(self, layers: Sequence[Linear]) -> mlp.MLP:
        return mlp.MLP(tuple(layers), self.activation, self.dropout)


@dataclass(frozen=True)
class Bag(Layered):
    """fastText's model; its parameters are a `models.bag.Bag`.

    Attributes:
        dim: The size of an embedding: by default 64, or that of the vectors it starts from.
        is_pretrained: Set by `train` when it is given vectors, which then change slowly.
        margin: By how many logits the true label should win, as in `models.logistic.loss`.
    """

    name: ClassVar[str] = "bag"
    table: ClassVar[str] = "table.vectors"
    dim: int | None = None
    is_pretrained: bool = False
    margin: float = 0.0

    def __post_init__(self) -> None:
        if self.dim is not None:
            require_count("dim", self.dim, maximum=10_000)
        require_number("margin", self.margin)

    def init(self, key: jax.Array, features: int, classes: int) -> bag.Bag:
        dim = self.widths(classes)[0]
        return bag.init(key, bag.Config(features, classes, dim, zero_table=True))

    def apply(self, params: bag.Bag, inputs: Inputs) -> jax.Array:
        return bag.apply(params, inputs)

    def loss(self, params: bag.Bag, batch: tuple[Inputs, jax.Array], key: jax.Array) -> jax.Array:
        return bag.loss(params, batch, key, margin=self.margin)

    def widths(self, classes: int) -> tuple[int, ...]:
        return self.dim or recipe.BAG_DIM, classes

    def layers(self, params: bag.Bag) -> Sequence[Linear]:
        table = np.asarray(params.table.vectors)[:-1]  # the last row is the unknown word's
        return Linear(table, np.zeros(table.shape[1], np.float32)), params.head

    def from_layers(self, layers: Sequence[Linear]) -> bag.Bag:
        return bag.Bag(Embedding(np.pad(layers[0].weight, [(0, 1), (0, 0)])), layers[1])


Architecture: TypeAlias = Layered | OwnModel
ARCHITECTURES: dict[str, Any] = {kind.name: kind for kind in (Logistic, MLP, Bag)}


def as_architecture(model: str | Model, vector_size: int | None = None) -> Architecture:
    """Returns what `train(model=...)` stands for, given the size of any pretrained vectors."""
    if isinstance(model, str) and model in ARCHITECTURES:
        model = ARCHITECTURES[model]()
    if isinstance(model, Bag):
        dim = model.dim or vector_size or recipe.BAG_DIM
        if vector_size not in (None, dim):
            raise JaxnlpError(
                f"dim is {dim}, but the vectors have {vector_size} dimensions; leave dim out"
            )
        return dataclasses.replace(model, dim=dim, is_pretrained=vector_size is not None)
    if vector_size is not None:
        raise JaxnlpError('vectors go with model="bag"')
    if isinstance(model, Layered | OwnModel):
        return model
    if isinstance(model, type) or not isinstance(model, Model):
        raise JaxnlpError(
            f"model must be one of {', '.join(ARCHITECTURES)}, or an instance with the methods "
            f"init, apply and loss; got {model!r}"
        )
    return OwnModel(model)
