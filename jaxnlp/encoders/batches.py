"""Batches of packed texts, as a `Source` for `fit` and the losses in `models.sentence`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxnlp.encoders.packing import as_tokens, pack_longest_first
from jaxnlp.encoders.sentences import SentenceEncoder
from jaxnlp.errors import JaxnlpError, require_count, require_counts
from jaxnlp.models.sentence import Texts
from jaxnlp.text.arrays import next_multiple
from jaxnlp.text.inputs import as_texts
from jaxnlp.training import Microbatches, epoch_order
from jaxnlp.trees import checksum


class TextBatches:
    """A `Source` of `(Texts, alike)`, in which each microbatch is one batch of examples.

    Every batch needs one shape, so all the epochs' orders are drawn in advance, from `seed`. An
    epoch's last batch is filled up with other examples, which count only as rivals.

    Args:
        encoder: Whose tokenizer and length limit to use.
        texts: The texts.
        examples: The numbers of each example's texts; [examples] or [examples, 2].
        keys: What tells which examples are alike, such as their labels; [examples, ...].
        alike: From a batch's keys to its booleans [batch, batch].
        batch_size: The examples in a batch.
        epochs: How many orders to draw. Later epochs use them again.
        seed: For the orders.
    """

    def __init__(
        self,
        encoder: SentenceEncoder,
        texts: Sequence[str],
        examples: np.ndarray,
        keys: np.ndarray,
        alike: Callable[[np.ndarray], np.ndarray],
        *,
        batch_size: int = 32,
        epochs: int = 1,
        seed: int = 0,
    ) -> None:
        require_count("batch_size", batch_size, minimum=2)
        require_counts(epochs=epochs)
        require_count("seed", seed, minimum=0)
        self._segments, self._examples = encoder.tokenize(texts), examples
        self._keys, self._alike = keys, alike
        self._first, self._skip = encoder.checkpoint.first_position, encoder.tokens_skipped()
        self._length = next_multiple(max(map(len, self._segments)), 64)
        size = min(batch_size, len(examples))
        places = np.arange(next_multiple(len(examples), size)).reshape(-1, size)
        self._weights = (places < len(examples)).astype(np.float32)
        orders = (epoch_order(seed, epoch, len(examples)) for epoch in range(epochs))
        self._plan = [order[places % len(examples)] for order in orders]
        self._rows = max(len(self._pack(batch)) for epoch in self._plan for batch in epoch)
        data = [each.ids for each in self._segments], examples, keys
        self.description = {
            "the model": encoder.checkpoint.name,
            "the checksum of the texts": checksum(data),
        }

    def __len__(self) -> int:
        return len(self._weights)

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns batches `start` to `stop - 1` of an epoch. The constructor's seed orders them."""
        chosen = self._plan[epoch % len(self._plan)][start:stop]
        batches = [(self._texts(batch), self._alike(self._keys[batch])) for batch in chosen]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *batches)
        return Microbatches(stacked, self._weights[start:stop].copy())

    def _pack(self, batch: np.ndarray) -> list[list[int]]:
        """Returns rows of the numbers of a batch's texts. One that recurs is there once."""
        numbers = np.unique(self._examples[batch]).tolist()
        return pack_longest_first(self._segments, numbers, self._length)

    def _texts(self, batch: np.ndarray) -> Texts:
        rows = self._pack(batch)
        rows += [[]] * (self._rows - len(rows))
        segments = [[self._segments[number] for number in row] for row in rows]
        where = {n: (i, slot) for i, row in enumerate(rows) for slot, n in enumerate(row, start=1)}
        numbers = self._examples[batch]
        places = np.array([where[n] for n in numbers.flat], np.int32).T.reshape(2, *numbers.shape)
        tokens = as_tokens(segments, self._length, self._first)
        return Texts(tokens, places[0], places[1], np.int32(self._skip))


def pair_batches(
    encoder: SentenceEncoder, pairs: Iterable[Sequence[str]], **options: int
) -> TextBatches:
    """Returns batches for `models.sentence.ranking_loss`. The options are `TextBatches`' own.

    Texts that are equal, or are paired anywhere in the data, never count as each other's rivals.
    """
    numbers: dict[str, int] = {}
    found = [[numbers.setdefault(text, len(numbers)) for text in pair] for pair in as_pairs(pairs)]
    examples = np.array(found)
    known = {(a, b) for a, b in found} | {(b, a) for a, b in found}

    def alike(some: np.ndarray) -> np.ndarray:
        firsts, seconds = some.T.tolist()
        return np.array([[a == b or (a, b) in known for b in seconds] for a in firsts])

    return TextBatches(encoder, list(numbers), examples, examples, alike, **options)


def label_batches(
    encoder: SentenceEncoder, texts: Iterable[str], labels: np.ndarray, **options: int
) -> TextBatches:
    """Returns batches for `models.sentence.gram_loss`. The options are `TextBatches`' own.

    `labels` is [texts], or booleans [texts, labels]; texts that share a label are alike.
    """
    texts, labels = as_texts(texts), np.asarray(labels)
    if len(texts) != len(labels) or len(texts) < 2:
        raise JaxnlpError(
            f"there are {len(texts):,} texts and {len(labels):,} labels; they must be equally "
            "many, and at least 2"
        )
    if labels.ndim == 1:
        labels = np.unique(labels, return_inverse=True)[1]

    def alike(some: np.ndarray) -> np.ndarray:
        return some[:, None] == some if some.ndim == 1 else some @ some.T > 0

    return TextBatches(encoder, texts, np.arange(len(texts)), labels, alike, **options)


def as_pairs(pairs: Iterable[Any]) -> list[list[str]]:
    """Returns two or more pairs of strings as lists, or raises an error naming the first fault."""
    found = [as_texts(pair, f"pairs[{number}]") for number, pair in enumerate(pairs)]
    for number, pair in enumerate(found):
        if len(pair) != 2:
            raise JaxnlpError(f"pairs[{number}] must be two texts; got {pair!r:.80}")
    if len(found) < 2:
        raise JaxnlpError(
            "there must be at least 2 pairs, since each learns by contrast with others"
        )
    return found
