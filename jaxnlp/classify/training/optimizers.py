"""Each model's default optimizer: row-wise Adagrad, with the rates of `recipe.py`."""

from typing import Any

import jax
import optax

from jaxnlp.classify import recipe
from jaxnlp.classify.architectures import MLP, Architecture, Bag, Logistic
from jaxnlp.models import bag
from jaxnlp.models.embedding import Embedding
from jaxnlp.models.logistic import Linear
from jaxnlp.training import row_adagrad


def default_optimizer(
    architecture: Architecture, outputs: int, steps: int
) -> optax.GradientTransformation:
    """Returns the optimizer for a model with so many outputs, in a run of so many steps."""
    match architecture:
        case Logistic():
            # The accumulator is a row's mean; this scales it to a sum.
            rate, initial = recipe.LOGISTIC.rate / outputs**0.5, recipe.LOGISTIC.initial / outputs
            settings = recipe.Adagrad(rate, initial)
            shares: Any = Linear(1.0, recipe.LOGISTIC.bias_share)
        case MLP():
            settings = recipe.SIGMOID_MLP if architecture.activation == "sigmoid" else recipe.MLP
            later = [Linear(settings.weight_share, settings.bias_share)] * len(architecture.hidden)
            shares = architecture.from_layers([Linear(1.0, settings.bias_share), *later])
        case Bag():
            settings = recipe.BAG
            table = Embedding(recipe.PRETRAINED_SHARE if architecture.is_pretrained else 1.0)
            shares = bag.Bag(table, Linear(settings.weight_share, settings.bias_share))
        case _:
            return _adagrad(recipe.OWN_MODEL, steps)
    return optax.chain(_adagrad(settings, steps), _scale_each(shares))


def _adagrad(settings: recipe.Adagrad, steps: int) -> optax.GradientTransformation:
    steady = int(steps * (1 - recipe.SETTLING_SHARE))
    rate = optax.linear_schedule(settings.rate, 0, steps - steady, transition_begin=steady)
    return row_adagrad(rate, settings.initial)


def _scale_each(factors: Any) -> optax.GradientTransformation:
    return optax.stateless(lambda updates, _: jax.tree.map(lambda u, f: u * f, updates, factors))
