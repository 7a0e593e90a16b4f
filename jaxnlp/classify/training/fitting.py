"""Running a classifier's `init` and `loss` through `fit`, on texts that are already features."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax.sharding import Mesh
from scipy.sparse import csr_array

from jaxnlp.classify import recipe
from jaxnlp.classify.architectures import Architecture, Layered, Logistic, OwnModel
from jaxnlp.classify.features import NgramsAndVectors, PretrainedRows, ngrams_of
from jaxnlp.classify.labels import LabelSet
from jaxnlp.classify.training.batches import NO_FEATURE, Batches
from jaxnlp.classify.training.calibration import HeldOut, validation_scores
from jaxnlp.classify.training.optimizers import default_optimizer
from jaxnlp.classify.training.padding import padded_size
from jaxnlp.classify.training.splits import Examples, Split
from jaxnlp.errors import require_count
from jaxnlp.text import Tfidf
from jaxnlp.text.vocabulary import fingerprint
from jaxnlp.training import Callback, Result, Table, fit
from jaxnlp.trees import checksum

_NEVER = -20.0  # the bias of a padding class, which leaves it no probability to speak of


class Featurized(NamedTuple):
    """A fitted featurizer, and what it made of the examples."""

    featurizer: Any
    rows: csr_array  # of the training texts
    unseen_rows: csr_array  # of the validation texts, or else of the held-out ones that are scored
    pretrained: PretrainedRows | None  # for a bag model to start from


@dataclass(frozen=True)
class FitOptions:
    """The arguments of `train` that shape the run."""

    epochs: int | None
    batch_size: int | None
    optimizer: optax.GradientTransformation | None
    seed: int
    microbatches: int
    compute_dtype: Any
    mesh: Mesh | None

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        require_count("microbatches", self.microbatches)


def fit_model(
    architecture: Architecture,
    split: Split,
    inputs: Featurized,
    options: FitOptions,
    callbacks: Sequence[Callback] = (),
) -> tuple[Result, HeldOut | None]:
    """Trains the model. Returns the result, and its logits for examples that it had not seen."""
    examples = split.training
    outputs = architecture.padded_classes(len(examples.label_set))
    size = options.batch_size or max(1, _usual_batch_size(examples) // options.microbatches)
    is_penalised = bool(getattr(architecture, "l2", 0))
    batches = Batches(inputs.rows, examples.targets(outputs), examples.weights, size, is_penalised)
    batches.describe = partial(_describe, architecture, inputs.featurizer, split)
    epoch_steps = math.ceil(len(batches) / options.microbatches)
    epochs = options.epochs or _usual_epochs(architecture, inputs, epoch_steps)

    held_out = None
    if split.is_held.any():
        early_epochs = min(max(epochs // 2, recipe.FEWEST_EARLY_EPOCHS), epochs - 1)
        batches.hold_back(split.is_held, early_epochs)
        scored = examples[np.flatnonzero(split.is_scored)]
        held_out = HeldOut(architecture, scored, inputs.unseen_rows, early_epochs * epoch_steps)
    elif split.validation:
        validation = architecture, split.validation, inputs.unseen_rows
        held_out = HeldOut(*validation, step=None)
        callbacks = [validation_scores(*validation, options.mesh), *callbacks]

    loss, optimizer = _loss_and_optimizer(architecture, outputs, epochs * epoch_steps)
    tables = []
    # A lone batch touches every row, and a dense step allows optimizers such as L-BFGS.
    if architecture.table is not None and epoch_steps > 1:
        verify = options.optimizer is not None or isinstance(architecture, OwnModel)
        tables = [Table(architecture.table, "0.features", NO_FEATURE, distinct=True, verify=verify)]
    result = fit(
        loss,
        _first_params(architecture, inputs, outputs, examples, options.seed),
        options.optimizer or optimizer,
        batches,
        epochs=epochs,
        key=options.seed,
        callbacks=[*callbacks, held_out] if held_out else callbacks,
        microbatches=options.microbatches,
        steps_per_dispatch=recipe.STEPS_PER_DISPATCH,
        reduction="sum",
        tables=tables,
        compute_dtype=options.compute_dtype,
        mesh=options.mesh,
    )
    return result, held_out


def _usual_epochs(architecture: Architecture, inputs: Featurized, epoch_steps: int) -> int:
    if isinstance(inputs.featurizer, NgramsAndVectors):
        fewest = recipe.FEWEST_EPOCHS_WITH_VECTORS
    elif isinstance(architecture, Logistic) and inputs.rows.shape[0] >= recipe.HUGE_SET:
        fewest = recipe.HUGE_SET_EPOCHS
    else:
        fewest = recipe.FEWEST_EPOCHS
    return max(fewest, math.ceil(recipe.FEWEST_STEPS / epoch_steps))


def _usual_batch_size(examples: Examples) -> int:
    size = len(examples) // recipe.FEWEST_BATCHES
    return min(max(size, recipe.SMALLEST_BATCH), recipe.BATCH_SIZE)


@lru_cache(maxsize=16)
def _loss_and_optimizer(
    architecture: Architecture, outputs: int, steps: int
) -> tuple[Callable[..., jax.Array], optax.GradientTransformation]:
    """Returns the same two objects for equal arguments, so that `fit` reuses its compiled step."""
    return architecture.loss, default_optimizer(architecture, outputs, steps)


def _first_params(
    architecture: Architecture, inputs: Featurized, outputs: int, examples: Examples, seed: int
) -> Any:
    """Returns the model's `init`. A built-in one gets unused rows, so that shapes recur."""
    features, pretrained = inputs.rows.shape[1], inputs.pretrained
    # Unlike jax.random.key, this compiles nothing.
    bits = np.random.SeedSequence(seed).generate_state(2)
    key = jax.random.wrap_key_data(jax.device_put(bits), impl="threefry2x32")
    if not isinstance(architecture, Layered):
        return architecture.init(key, features, outputs)
    layers = list(architecture.layers(architecture.init(key, padded_size(features), outputs)))
    bias, classes = np.array(layers[-1].bias), len(examples.label_set)
    bias[classes:] = _NEVER
    if examples.label_set.is_multiple:
        # Most labels are absent from most texts. Learning that would use up Adagrad's long steps.
        present = (examples.labels.sum(0) + 0.5) / (len(examples) + 1)
        bias[:classes] = np.log(present / (1 - present))
    layers[-1] = layers[-1].replace(bias=bias)
    if pretrained:
        layers[0] = layers[0].replace(weight=np.array(layers[0].weight))
        layers[0].weight[pretrained.columns] = pretrained.vectors
    return architecture.from_layers(layers)


def finished(
    architecture: Architecture, params: Any, features: int, labels: LabelSet
) -> tuple[Any, LabelSet]:
    """Returns a built-in model without its padding, and with the labels' scale in its weights."""
    if not isinstance(architecture, Layered):
        return jax.device_put(jax.device_get(params)), labels
    layers = jax.device_get(list(architecture.layers(params)))
    layers[0] = layers[0].replace(weight=layers[0].weight[:features])
    scale = np.float32(labels.scale)
    layers[-1] = jax.tree.map(lambda array: array[..., : len(labels)] * scale, layers[-1])
    return jax.device_put(architecture.from_layers(layers)), dataclasses.replace(labels, scale=1.0)


def _describe(architecture: Architecture, featurizer: Any, split: Split) -> dict[str, Any]:
    """Returns what a resumed run must share with the first. An error names the first to differ."""
    examples, ngrams = split.training, ngrams_of(featurizer)
    is_tfidf, has_encoder = isinstance(ngrams, Tfidf), isinstance(featurizer, NgramsAndVectors)
    return {
        "the recipe": recipe.VERSION,
        "the model": str(architecture),
        "the label set": examples.label_set.names,
        "the checksum of the examples": [
            fingerprint(examples.texts),
            checksum((examples.labels, examples.weights)),
        ],
        "the vocabulary": fingerprint(ngrams.names) if is_tfidf else type(ngrams).__name__,
        "the encoder's checksum": checksum(featurizer.encoder.model) if has_encoder else None,
        "the number of held-out texts": int(split.is_held.sum()),
    }
