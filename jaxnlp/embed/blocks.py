"""A `Source` of shuffled blocks of corpus, read from disk a buffer at a time.

Each epoch deals the corpus's stretches at random into buffers. A buffer is subsampled, cut into
blocks and shuffled, from a seed of its own, so any microbatch can be made again from its number.
"""

import math
import zlib
from functools import cached_property, lru_cache

import numpy as np

from jaxnlp.embed.corpus import EncodedCorpus
from jaxnlp.models.word2vec import Blocks
from jaxnlp.text.word_numbers import LINE_END
from jaxnlp.threads import in_threads
from jaxnlp.training import Microbatches, epoch_order

STRETCH = 2048  # words read from disk together
STRETCHES_IN_BUFFER = 512
STRETCHES_IN_PART = 64  # subsampled together; few enough to stay in the cache
MOST_STRETCHES = 2048  # that the repeats of a short text may add up to
NOISE_POWER = 0.75


def keep_chances(counts: np.ndarray, sample: float) -> np.ndarray:
    """Returns each word's chance of surviving subsampling.

    For a word of frequency f it is sqrt(sample / f) + sample / f, and 1 if `sample` is 0.
    """
    ratio = sample * counts.sum() / np.maximum(counts, 1)
    return np.minimum(np.sqrt(ratio) + ratio if sample else 1, counts > 0).astype(np.float32)


def expected_pairs(corpus: EncodedCorpus, chances: np.ndarray, window: int) -> float:
    """Returns about how many pairs of words an epoch has, judged from up to a buffer of text.

    Args:
        corpus: The text.
        chances: For each of its words, the chance of being kept.
        window: How far apart a pair's words may be.
    """
    stretches, buffers = _layout(corpus)
    text = corpus.read(STRETCH * np.arange(0, stretches, buffers), STRETCH)
    kept, lines = chances.take(text), np.cumsum(text == LINE_END, dtype=np.int32)
    places = kept.nonzero()[0]
    kept, lines = kept[places], lines[places]
    pairs = (kept[k:] * kept[:-k] * (lines[k:] == lines[:-k]) for k in range(1, window + 1))
    return buffers * float(sum(each.sum() for each in pairs))


def _layout(corpus: EncodedCorpus) -> tuple[int, int]:
    """Returns how many stretches the corpus has, and how many buffers they fill."""
    stretches = math.ceil(corpus.counts.sum() / STRETCH)
    return stretches, math.ceil(stretches / STRETCHES_IN_BUFFER)


class CorpusBlocks:
    """A `Source` for `fit`, whose microbatches are `models.word2vec.Blocks`.

    Args:
        corpus: The text.
        rows: For each of its words, the row of the table, or -1 to drop the word.
        sample: The strength of subsampling.
        shape: A microbatch's [blocks, length].
        settings: What a resumed run must share with the first, besides the corpus.
    """

    def __init__(
        self,
        corpus: EncodedCorpus,
        rows: np.ndarray,
        sample: float,
        shape: tuple[int, int],
        settings: dict[str, str] | None = None,
    ) -> None:
        self._corpus, self._rows, self._shape = corpus, rows.clip(0).astype(np.int32), shape
        counts = corpus.counts * (rows >= 0)
        self._keep = keep_chances(counts, sample)
        # A word is kept if 16 random bits fall below this, which is quicker than drawing floats.
        self._thresholds = np.ceil(self._keep * (2**16 - 1)).astype(np.uint16)
        # Negatives come from the batch, so they follow `kept`; weights make that `wanted`.
        kept, wanted = counts * self._keep, counts**NOISE_POWER
        # Exact sums, because the order of the words varies from run to run.
        total_kept = math.fsum(kept)
        scale = total_kept / math.fsum(wanted)
        self._noise = (wanted * scale / np.maximum(kept, 1e-9)).astype("f4")
        self._stretches, self._buffers = _layout(corpus)
        self._per_buffer = math.ceil(total_kept / self._buffers / math.prod(shape))
        # A text that is shorter than its microbatches is subsampled several times over.
        passes = self._buffers * self._per_buffer * math.prod(shape) / total_kept
        self._passes = min(math.ceil(passes - 0.05), max(1, MOST_STRETCHES // self._stretches))
        self._settings = settings or {}
        self._buffer = lru_cache(maxsize=1)(self._fill_buffer)

    def __len__(self) -> int:
        return self._buffers * self._per_buffer

    @cached_property
    def description(self) -> dict[str, str]:
        """What a resumed run must share with the first. It takes a pass over the corpus."""
        # Rows, not the corpus's own numbers, which depend on the order in which threads met words.
        marks = np.where(self._keep > 0, self._rows, -1).astype("<i4")
        marks[LINE_END], checksum = -2, 0
        for numbers in self._corpus.chunks():
            checksum = zlib.crc32(marks.take(numbers).data, checksum)
        return {**self._settings, "the corpus": f"{checksum:08x}"}

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns an epoch's microbatches from `start` up to `stop`."""
        parts = []
        for number in range(start // self._per_buffer, math.ceil(stop / self._per_buffer)):
            blocks, order = self._buffer(seed, epoch, number)
            first = number * self._per_buffer
            parts.append(blocks.take(order[max(0, start - first) : stop - first], axis=1))
        words, lines = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        words = words.astype(np.intp)  # once, or each `take` would do it
        batch = Blocks(self._rows.take(words), lines, self._noise.take(words))
        return Microbatches(batch, (words != LINE_END).astype(np.float32))

    def _fill_buffer(self, seed: int, epoch: int, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Subsamples a buffer's text, and cuts it into blocks.

        Returns:
            The word and line numbers, [2, all blocks, length], and the shuffled numbers of the
            blocks to train on, [microbatches, blocks].
        """
        rng = np.random.default_rng([seed, epoch, number])
        stretches = epoch_order(seed, epoch, self._stretches)[number :: self._buffers]
        stretches = np.tile(stretches, self._passes)
        firsts = range(0, len(stretches), STRETCHES_IN_PART)
        generators = dict(zip(firsts, rng.bit_generator.spawn(len(firsts)), strict=True))
        parts = in_threads(lambda i: self._subsample(stretches, i, generators[i]), firsts)

        blocks, length = self._shape
        # Padding of a random length moves the cuts, so that no pair is parted in every epoch.
        before = rng.integers(length)
        after = length - (before + sum(part.shape[1] for part in parts)) % length
        padding = np.full((2, length), LINE_END, np.int32)
        kept = np.concatenate([padding[:, :before], *parts, padding[:, :after]], axis=1)
        count, wanted = kept.shape[1] // length, self._per_buffer * blocks
        order = rng.permutation(max(wanted, count))[:wanted] % count
        return kept.reshape(2, count, length), order.reshape(-1, blocks)

    def _subsample(
        self, stretches: np.ndarray, first: int, generator: np.random.BitGenerator
    ) -> np.ndarray:
        """Returns the word and line numbers [2, words] kept from one part of some stretches."""
        text = self._corpus.read(STRETCH * stretches[first : first + STRETCHES_IN_PART], STRETCH)
        bits = generator.random_raw(len(text) // 4 + 1).view(np.uint16)[: len(text)]
        places = np.flatnonzero(bits < self._thresholds.take(text))
        # Lines are numbered from 1, and so that no other part's have the same numbers.
        lengths = np.diff(places.searchsorted(np.flatnonzero(text == LINE_END)), prepend=0)
        numbers = np.arange(1, len(lengths) + 1, dtype=np.int32) + first * (STRETCH + 1)
        return np.stack([text.take(places), np.repeat(numbers, lengths)])
