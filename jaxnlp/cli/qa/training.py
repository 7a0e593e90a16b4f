"""The commands that use questions with known answers: `jaxnlp qa evaluate` and `train`."""

import dataclasses

from jaxnlp.cli.output import Flag, Json, show, show_json, tell
from jaxnlp.cli.qa.options import Columns, Model
from jaxnlp.cli.running import Running


def evaluate(
    data: str,
    /,
    *,
    sample: int | None = None,
    threshold: float = 0,
    json: Json = False,
    columns: Columns | None = None,
    model: Model | None = None,
) -> None:
    """Give SQuAD's exact match and F1, from 0 to 100.

    Args:
        data: SQuAD 1.1 or 2.0 JSON, or a table with question, context and answers.
        sample: Score only so many questions, the same random ones each time.
        threshold: An answer with a lower score counts as no answer.
    """
    from jaxnlp import qa

    questions, model = (columns or Columns()).read(data), model or Model()
    reader = qa.reader_for([each.context for each in questions], model.model, **model.options())
    scores = reader.evaluate(questions, threshold=threshold, sample=sample)
    show_json(scores.to_dict()) if json else show(scores)


def train(
    data: str,
    /,
    *,
    out: str,
    freeze_encoder: Flag = False,
    epochs: int = 2,
    batch_size: int = 16,
    learning_rate: float | None = None,
    validation: str | None = None,
    remat: Flag = False,
    seed: int = 0,
    json: Json = False,
    columns: Columns | None = None,
    model: Model | None = None,
    running: Running | None = None,
) -> None:
    """Fine-tune a model, and save it in a form that transformers loads too.

    Args:
        data: Questions with answers, as for evaluate.
        out: The folder to save the model as.
        freeze_encoder: Train the span head alone.
        epochs: Passes over the data.
        batch_size: About how many windows make a step.
        learning_rate: Its peak: 3e-5 by default, or 1e-3 for the head alone.
        validation: Questions whose loss is recorded after each epoch.
        remat: Compute each layer again in the backward pass, to save memory at a cost in time.
        seed: For the order, dropout and a new head.
    """
    from jaxnlp import qa

    columns, model, running = columns or Columns(), model or Model(), running or Running()
    if model.dtype == "bfloat16":
        running = dataclasses.replace(running, bfloat16=True)
    with running.session(out, [data, validation, model.model]) as session:
        questions, held = columns.read(data), columns.read(validation) if validation else None
        reader = qa.train(
            questions,
            model=qa.load(model.model, **model.options()),
            freeze_encoder=freeze_encoder,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            validation=held,
            remat=remat,
            seed=seed,
            callbacks=session.callbacks,
            **session.options,
        )
        if not session.is_first:
            return
        reader.save(out)
    loss = reader.checkpoint.history[-1]["loss"]
    tell(f"Saved {out}: {len(questions):,} questions, last loss {loss:.3f}")
    if json:
        show_json({"questions": len(questions), "history": reader.checkpoint.history})
