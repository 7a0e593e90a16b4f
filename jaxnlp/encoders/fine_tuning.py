"""What fine-tuning needs for any task: an optimizer, dropout rates and the word table."""

from functools import lru_cache, partial

import jax
import optax

from jaxnlp.models.encoder import Encoder
from jaxnlp.training import Table, freeze, warmup_schedule


@lru_cache(maxsize=16)
def adamw(
    rate: float, steps: int, *frozen: str, momentum: float = 0.9
) -> optax.GradientTransformation:
    """Returns AdamW with clipping, a warm-up and a linear decay, for all but the frozen paths.

    It is cached, so that `fit` reuses its compiled step.
    """
    decays = partial(jax.tree.map, lambda leaf: leaf.ndim > 1)  # not biases or norms
    optimizer = optax.adamw(warmup_schedule(rate, steps), momentum, weight_decay=0.01, mask=decays)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optimizer)
    return freeze(optimizer, *frozen) if frozen else optimizer


def for_training(params: Encoder, *, dropout: float | None, remat: bool) -> Encoder:
    """Returns the encoder with the `Config` to train under. A `dropout` of None keeps its rates."""
    if dropout is not None:
        params = params.with_config(dropout=dropout, attention_dropout=dropout)
    return params.with_config(remat=remat, fused_attention=True)


def word_table(ids: str, *, verify: bool) -> Table:
    """Returns the `Table` of word vectors of a model that has an `encoder`.

    Args:
        ids: The path of the token ids in a batch.
        verify: As for `Table`. `adamw` and our losses, which only index with the ids, need
            no check.
    """
    return Table("encoder.embeddings.words", ids, verify=verify)
