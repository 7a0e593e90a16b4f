"""`qa.train`: questions to labelled windows, windows to packed rows, rows through `fit`."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from jaxnlp.devices import on_one_device, require_not_forked, runs_on_cpu
from jaxnlp.encoders.fine_tuning import adamw, for_training, word_table
from jaxnlp.encoders.packing import as_tokens, pack
from jaxnlp.errors import require_count, require_counts, require_number
from jaxnlp.files.streams import PathLike
from jaxnlp.files.tables.questions import Question, as_questions
from jaxnlp.models import span_head
from jaxnlp.models.span_head import SpanModel
from jaxnlp.qa.loading import DEFAULT_MODEL, load
from jaxnlp.qa.passages import Passage
from jaxnlp.qa.reader import Reader
from jaxnlp.qa.targets import label_windows
from jaxnlp.text.arrays import next_multiple
from jaxnlp.training import (
    Callback,
    Examples,
    Microbatches,
    Validation,
    fit,
    freeze,
)
from jaxnlp.trees import checksum

WINDOWS_IN_ROW = 8

_frozen_loss = partial(span_head.model_loss, frozen=True)  # no dropout, so it serves validation too


class PackedWindows:
    """The training data, as a `Source` for `fit`. A row holds several windows, to spare padding.

    Its `description` goes into checkpoints, so a resume with edited questions is refused.
    """

    def __init__(
        self, reader: Reader, questions: Sequence[Question], batch_size: int, seed: int
    ) -> None:
        passages = [Passage.whole(question.context) for question in questions]
        tokenizer = reader.checkpoint.tokenizer
        groups = reader.windowing.split(tokenizer, [q.question for q in questions], passages)
        examples = label_windows(questions, groups)
        examples = [examples[i] for i in np.random.default_rng(seed).permutation(len(examples))]
        lengths = [len(window) for window, _ in examples]
        length = next_multiple(max(lengths), 32)
        rows = pack(lengths, length, WINDOWS_IN_ROW)
        slots = max(map(len, rows))
        answers = np.zeros((len(rows), slots, 2), np.int32)
        weights = np.zeros((len(rows), slots), np.float32)
        for i, row in enumerate(rows):
            starts = np.cumsum([0, *(lengths[j] for j in row[:-1])])
            answers[i, : len(row)] = starts[:, None] + [examples[j][1] for j in row]
            weights[i, : len(row)] = 1
        windows = [[examples[j][0] for j in row] for row in rows]
        tokens = as_tokens(windows, length, reader.checkpoint.first_position)
        size = max(1, round(batch_size * len(rows) / len(examples)))
        self.description = {
            "the model": reader.checkpoint.name,
            "the number of windows": len(examples),
            "the checksum of the windows": checksum((tokens, answers, weights)),
        }
        self._rows = Examples(((tokens, answers), weights), size)

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, seed: int, epoch: int, start: int, stop: int) -> Microbatches:
        """Returns microbatches of `(tokens, answers)`, weighted 1 for each real window."""
        rows = self._rows.read(seed, epoch, start, stop)
        batch, weights = rows.batch
        return Microbatches(batch, weights * rows.weights[..., None])


def train(
    data: PathLike | Iterable[Question],
    *,
    model: PathLike | Reader = DEFAULT_MODEL,
    freeze_encoder: bool = False,
    epochs: int = 2,
    batch_size: int = 16,
    learning_rate: float | None = None,
    dropout: float | None = None,
    validation: PathLike | Iterable[Question] | None = None,
    sparse_embeddings: bool = True,
    optimizer: optax.GradientTransformation | None = None,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    microbatches: int | None = None,
    remat: bool = False,
    compute_dtype: Any = None,
    mesh: Mesh | None = None,
) -> Reader:
    """Fine-tunes a checkpoint, and returns the new `Reader`. A plain encoder gets a span head.

    Args:
        data: A SQuAD 1.1 or 2.0 file, or questions. One with no answers is unanswerable.
        model: A name or folder as for `load`, or a loaded reader, whose windows are then used.
        freeze_encoder: Train the span head alone.
        epochs: Passes over the data.
        batch_size: About how many windows make a step.
        learning_rate: Its peak: 3e-5 by default, or 1e-3 for the head alone.
        dropout: Replaces the checkpoint's rates; 0 switches it off.
        validation: Questions whose loss is recorded after each epoch.
        sparse_embeddings: Update only the rows of the tokens in each batch. That is much faster
            for a large vocabulary; the other rows get no momentum or decay.
        optimizer: By default AdamW with clipping, a warm-up and a linear decay.
        seed: For the order, dropout and a new head.
        callbacks: As for `fit`.
        microbatches: The parts that a step is split into, to save memory. By default 4 on a CPU,
            where that is faster too, and 1 elsewhere.
        remat: Compute each layer again in the backward pass, to save memory at a cost in time.
        compute_dtype: As for `fit`.
        mesh: The devices that share each step; by default all. Their number changes no result.

    >>> train("train.json", model="FacebookAI/xlm-roberta-base").save("my-reader")  # doctest: +SKIP
    """
    require_not_forked()
    if microbatches is None:
        microbatches = 4 if runs_on_cpu() and batch_size >= 16 else 1
    require_counts(epochs=epochs, batch_size=batch_size, microbatches=microbatches)
    require_count("seed", seed, minimum=0)
    rate = (1e-3 if freeze_encoder else 3e-5) if learning_rate is None else learning_rate
    require_number("learning_rate", rate, positive=True)
    questions, held = as_questions(data), None if validation is None else as_questions(validation)
    reader = model if isinstance(model, Reader) else load(model)
    size = math.ceil(batch_size / microbatches)
    source = PackedWindows(reader, questions, size, seed)
    if held:
        scoring = Validation(_frozen_loss, PackedWindows(reader, held, size, seed), mesh=mesh)
        callbacks = [scoring, *callbacks]

    config = reader.params.encoder.config
    head = reader.params.head or span_head.init(jax.random.key(seed), config)
    table = word_table("0.ids", verify=optimizer is not None)
    optimizer = optimizer or adamw(rate, epochs * math.ceil(len(source) / microbatches))
    result = fit(
        _frozen_loss if freeze_encoder else span_head.model_loss,
        SpanModel(for_training(reader.params.encoder, dropout=dropout, remat=remat), head),
        freeze(optimizer, "encoder") if freeze_encoder else optimizer,
        source,
        epochs=epochs,
        key=seed,
        callbacks=callbacks,
        microbatches=microbatches,
        steps_per_dispatch=4,
        tables=[table] if sparse_embeddings and not freeze_encoder else [],
        compute_dtype=compute_dtype,
        mesh=mesh,
    )
    tuned = on_one_device(result.params)
    params = tuned.replace(encoder=tuned.encoder.replace(config=config))
    # Trained on answerable questions alone, a model soon forgets how to decline.
    no_answer = any(not question.answers for question in questions)
    checkpoint = dataclasses.replace(reader.checkpoint, no_answer=no_answer, history=result.history)
    return dataclasses.replace(reader, checkpoint=checkpoint, params=params)
