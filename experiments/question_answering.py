"""From tokens to logits to an answer, and how well English training carries over to Spanish.

    python experiments/question_answering.py [walk] [gap] [fine-tune] [--questions 400]

`fine-tune` is long on a CPU. It saves checkpoints as it goes, and its model in --out.
"""

import argparse
import random
from pathlib import Path

import numpy as np
from data_sets import data_path
from matplotlib.figure import Figure

from jaxnlp import qa
from jaxnlp.training import training_session

MULTILINGUAL = "FacebookAI/xlm-roberta-base"
QUESTION = "Who repaired the lighthouse?"
CONTEXT = (
    "The storm of 1921 wrecked the lighthouse. Inés Roca repaired it with her brother in 1923."
)


def xquad(language: str, count: int) -> list[qa.Question]:
    """The same questions in each language."""
    questions = qa.read_questions(data_path(f"qa/xquad.{language}.json"))
    return random.Random(0).sample(questions, min(count, len(questions)))


def walk(reader: qa.Reader, figure_path: Path) -> None:
    (window,) = reader.tokenize(QUESTION, CONTEXT)
    (logits,) = reader.logits([window])
    pieces = reader.checkpoint.tokenizer.pieces(window.ids)
    print(
        f"Question: {QUESTION}\nContext: {CONTEXT}\n\n{'token':16}{'id':>6}{'start':>8}{'end':>8}"
    )
    for piece, number, (start, end) in zip(pieces, window.ids, logits, strict=True):
        print(f"{piece:16}{number:6}{start:8.2f}{end:8.2f}")
    print()
    for answer in reader.decode([window], [logits], k=3):
        print(answer)

    figure = Figure(figsize=(11, 4), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(pieces))
    axes.bar(places - 0.2, logits[:, 0], 0.4, label="start")
    axes.bar(places + 0.2, logits[:, 1], 0.4, label="end")
    axes.set_xticks(places, [piece.removeprefix("Ġ") for piece in pieces], rotation=70)
    axes.set(title=QUESTION, ylabel="logit")
    axes.legend()
    figure_path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(figure_path, dpi=110)
    print(f"Wrote {figure_path}")


def separate_choices(reader: qa.Reader, questions: list[qa.Question]) -> None:
    """Takes the best start and the best end each on its own, as many tutorials do."""
    print("\nWhere choosing start and end separately fails")
    failures = 0
    for question in questions:
        window = reader.tokenize(question.question, question.context)[0]
        (logits,) = reader.logits([window])
        start, end = logits.argmax(0)
        is_inside = window.context.start <= start <= end < window.context.stop
        if (start, end) != (0, 0) and not (
            is_inside and end - start < reader.windowing.longest_answer
        ):
            failures += 1
            if failures <= 3:
                best = reader.decode([window], [logits])[0].text
                print(f"  {question.question}\n    tokens {start} to {end}; as a pair: {best!r}")
    print(f"  {failures} of {len(questions)} are reversed, too long or half outside the context")


def language_gap(name: str, reader: qa.Reader, count: int) -> None:
    print(f"\n{name}, on XQuAD")
    for language in ("en", "es"):
        print(f"  {language}: {reader.evaluate(xquad(language, count))}", flush=True)


def fine_tune(model: str, data: Path, out: str) -> None:
    """Plain `qa.train` for one epoch. If it is interrupted, the same command goes on."""
    with training_session(out, [data, model], resume=True) as callbacks:
        reader = qa.train(data, model=model, epochs=1, callbacks=callbacks)
        reader.save(out)
    print(f"Saved {out}; last loss {reader.checkpoint.history[-1]['loss']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["walk", "gap", "fine-tune"])
    parser.add_argument("--questions", type=int, default=400)
    parser.add_argument("--figure", type=Path, default=Path("figures/question_answering.png"))
    parser.add_argument("--out", default="multilingual-reader")
    parser.add_argument("--model", default=MULTILINGUAL, help="the encoder to fine-tune")
    parser.add_argument("--data", type=Path, help="by default an eighth of SQuAD 1.1")
    arguments = parser.parse_args()
    if "walk" in arguments.parts:
        reader = qa.load()
        walk(reader, arguments.figure)
        separate_choices(reader, xquad("en", min(arguments.questions, 100)))
    if "gap" in arguments.parts:
        # Every XQuAD question has an answer, so both models must always give one.
        language_gap(qa.DEFAULT_MODEL, qa.load(no_answer=False), arguments.questions)
    if "fine-tune" in arguments.parts:
        data = arguments.data or data_path("qa/squad1_train_part.json.gz")
        fine_tune(arguments.model, data, arguments.out)
        name = f"{arguments.model}, fine-tuned in English"
        language_gap(name, qa.load(arguments.out), arguments.questions)


if __name__ == "__main__":
    main()
