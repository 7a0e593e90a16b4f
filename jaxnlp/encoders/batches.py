"""Batches of packed texts, as a `Source` for `fit` and the losses in `models.sentence`."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxnlp.encoders.packing import Segment, as_tokens, pack_longest_first
from jaxnlp.encoders.sentences import SentenceEncoder
from jaxnlp.errors import JaxnlpError, require_count
from jaxnlp.models.sentence import Texts
from jaxnlp.text.arrays import next_multiple
from jaxnlp.text.inputs import as_texts
from jaxnlp.training import Microbatches, epoch_order
from jaxnlp.trees import checksum


class TextBatches:
    """A `Source` of `(Texts, alike)`, in which each microbatch is one batch of examples.

    All the batches are planned in advance, so that they can share one shape. An example that comes
    again in an epoch only fills a batch up: it is compared with the others, but has no loss.

    Args:
        encoder: The encoder that the texts are for.
        segments: The tokenized texts.
        examples: The numbers of each example's texts; [examples] or [examples, 2].
        keys: What tells which examples are alike, such as their labels; [examples, ...].
        alike: From a batch's keys to its booleans [batch, batch].
        plan: The examples' numbers, [epochs, batches, batch]. Later epochs use it again.
    """

    def __init__(
        self,
        encoder: SentenceEncoder,
        segments: Sequence[Segment],
        examples: np.ndarray,
        keys: np.ndarray,
        alike: Callable[[np.ndarray], np.ndarray],
        plan: np.ndarray,
    ) -> None:
        self._segments, self._examples, self._plan = segments, examples, plan
        self._keys, self._alike = keys, alike
        self._first, self._skip = encoder.checkpoint.first_position, encoder.tokens_skipped()
        self._length = next_multiple(max(64, *map(len, segments)), 16)
        self._rows = max(len(self._pack(batch)) for epoch in plan for batch in epoch)
        data = [each.ids for each in segments], examples, keys, plan[0]
        self.description = {
            "the model": encoder.checkpoint.name,
            "the checksum of the texts": checksum(data),
        }

    def __len__(self) -> int:
        return self._plan.shape[1]

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns batches `start` to `stop - 1` of an epoch. The plan alone orders them."""
        plan = self._plan[epoch % len(self._plan)]
        weights = np.zeros(plan.shape, np.float32)
        weights.flat[np.unique(plan, return_index=True)[1]] = 1
        batches = [(self._texts(each), self._alike(self._keys[each])) for each in plan[start:stop]]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *batches)
        return Microbatches(stacked, weights[start:stop])

    def _pack(self, batch: np.ndarray) -> list[list[int]]:
        """Returns rows of the numbers of a batch's texts. One that recurs is there once."""
        numbers = np.unique(self._examples[batch]).tolist()
        return pack_longest_first(self._segments, numbers, self._length)

    def _texts(self, batch: np.ndarray) -> Texts:
        rows = self._pack(batch)
        segments = [[self._segments[number] for number in row] for row in rows]
        where = {n: (i, slot) for i, row in enumerate(rows) for slot, n in enumerate(row, start=1)}
        numbers = self._examples[batch]
        places = np.array([where[n] for n in numbers.flat], np.int32).T.reshape(2, *numbers.shape)
        tokens = as_tokens(segments, self._length, self._first, self._rows)
        return Texts(tokens, places[0], places[1], np.int32(self._skip))


def pair_batches(
    encoder: SentenceEncoder,
    pairs: Iterable[Sequence[str]],
    *,
    batch_size: int = 32,
    epochs: int = 1,
    seed: int = 0,
) -> TextBatches:
    """Returns shuffled batches of pairs for `models.sentence.ranking_loss`.

    Texts that are equal, or are paired anywhere in the data, never count as a wrong choice.

    Args:
        encoder: Whose tokenizer and length limit to use.
        pairs: Each is two texts that belong together.
        batch_size: The pairs in a batch.
        epochs: How many orders to draw. Later epochs use them again.
        seed: For the orders.
    """
    _require_plan(batch_size, epochs, seed)
    numbers: dict[str, int] = {}
    found = [[numbers.setdefault(text, len(numbers)) for text in pair] for pair in as_pairs(pairs)]
    known = {(a, b) for a, b in found} | {(b, a) for a, b in found}

    def alike(some: np.ndarray) -> np.ndarray:
        firsts, seconds = some.T.tolist()
        return np.array([[a == b or (a, b) in known for b in seconds] for a in firsts])

    examples, size = np.array(found), min(batch_size, len(found))
    shape = math.ceil(len(found) / size), size
    orders = (epoch_order(seed, epoch, len(found)) for epoch in range(epochs))
    plan = np.stack([np.resize(order, shape) for order in orders])
    return TextBatches(encoder, encoder.tokenize(list(numbers)), examples, examples, alike, plan)


def label_batches(
    encoder: SentenceEncoder,
    texts: Iterable[str],
    labels: np.ndarray,
    *,
    batch_size: int = 32,
    epochs: int = 1,
    max_tokens: int | None = None,
    seed: int = 0,
) -> TextBatches:
    """Returns batches of labelled texts for `models.sentence.contrastive_loss`.

    Texts that share a label are alike. They come two by two, so that a batch has alike pairs
    however many labels there are.

    Args:
        encoder: Whose tokenizer and length limit to use.
        texts: The texts.
        labels: One for each text, [texts]; or booleans [texts, labels] for multi-label data.
        batch_size: About how many texts make a batch; all the batches get equally many.
        epochs: How many orders to draw. Later epochs use them again.
        max_tokens: Where texts are cut, if that is before the encoder's own limit.
        seed: For the orders.
    """
    _require_plan(batch_size, epochs, seed)
    texts, labels = as_texts(texts), np.asarray(labels)
    if labels.ndim not in (1, 2) or not labels.size or len(texts) != len(labels) or len(texts) < 2:
        raise JaxnlpError(
            f"there are {len(texts):,} texts, and the labels have the shape {labels.shape}; there "
            "must be at least 2 texts, and a label or a row of booleans for each"
        )
    labels = np.unique(labels, return_inverse=True)[1] if labels.ndim == 1 else labels.astype(bool)

    def alike(some: np.ndarray) -> np.ndarray:
        return some[:, None] == some if some.ndim == 1 else some @ some.T

    segments = encoder.tokenize(texts, max_tokens=max_tokens)
    batches = math.ceil(len(texts) / batch_size)
    lengths = np.array(list(map(len, segments)))
    rngs = (np.random.default_rng([seed, epoch]) for epoch in range(epochs))
    plan = np.stack([_deal_by_label(labels, lengths, batches, rng) for rng in rngs])
    return TextBatches(encoder, segments, np.arange(len(texts)), labels, alike, plan)


def _deal_by_label(
    labels: np.ndarray, lengths: np.ndarray, batches: int, rng: np.random.Generator
) -> np.ndarray:
    """Returns one epoch's numbers of texts, [batches, batch], dealt in pairs of one label."""
    if labels.ndim == 2:  # any one of a text's labels stands for it
        labels = np.where(labels.any(1), (labels * rng.random(labels.shape, "f")).argmax(1), -1)
    shuffled = rng.permutation(len(labels))
    chosen = np.resize(shuffled, next_multiple(len(labels), 2 * batches))
    pairs = chosen[np.argsort(labels[chosen], kind="stable")].reshape(-1, 2)
    # Each round gives every batch one pair of about the same length. So the batches have nearly
    # equal numbers of tokens, and little padding brings them to one shape.
    pairs = rng.permutation(pairs)
    rounds = np.argsort(lengths[pairs].sum(1), kind="stable").reshape(-1, batches)
    return pairs[rng.permuted(rounds, axis=1).T].reshape(batches, -1)


def _require_plan(batch_size: int, epochs: int, seed: int) -> None:
    require_count("batch_size", batch_size, minimum=2)
    require_count("epochs", epochs)
    require_count("seed", seed, minimum=0)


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
