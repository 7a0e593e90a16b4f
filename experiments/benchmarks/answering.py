"""Question answering beside the transformers 4.57 pipeline, PyTorch and ONNX Runtime.

    python -m venv peers && peers/bin/pip install "transformers==4.57.*" torch onnx onnxruntime
    python experiments/benchmarks/answering.py peers/bin/python [PART ...]

The model is deepset/roberta-base-squad2, in float32. Times are warm, except the first answer's.
jaxnlp and the pipeline are timed from strings to answers; the other peers stop at the logits.
"""

import argparse
import dataclasses
import json
import random
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

from harness import Process, data_path, describe_machine, markdown_table, run_process, timed

from jaxnlp import qa
from jaxnlp.qa.scores import score
from jaxnlp.training import Callback

HERE = Path(__file__).parent
FIRST_ANSWER = "import sys; from jaxnlp import qa; print(qa.load().answer(*sys.argv[1:]).text)"
reader = cache(qa.load)


def peer(python: str, job: str, questions: list[qa.Question]) -> tuple[dict, Process]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "questions.json")
        path.write_text(json.dumps(list(map(dataclasses.asdict, questions))))
        done = run_process([python, HERE / "answering_peers.py", job, path], HF_HUB_OFFLINE="1")
    return json.loads(done.output), done


def sample(name: str, count: int) -> list[qa.Question]:
    return random.Random(0).sample(qa.read_questions(data_path(f"qa/{name}")), count)


def throughput(python: str) -> str:
    questions = sample("squad2_dev_half.json.gz", 500)
    reader().evaluate(questions[:40])
    scores, seconds = timed(partial(reader().evaluate, questions))
    rows = [["**jaxnlp**", f"{500 / seconds:.2f}", f"{scores.f1:.2f}"]]
    for job in ("pipeline", "onnx_runtime"):
        result, _ = peer(python, job, questions)
        f1 = f"{score(questions, result['answers']).f1:.2f}" if result["answers"] else ""
        rows.append([job, f"{500 / result['seconds']:.2f}", f1])
    few = questions[:40]
    _, seconds = timed(lambda: [reader().answer(q.question, q.context) for q in few], warm_up=True)
    rows.append(["**jaxnlp**, one at a time (40)", f"{40 / seconds:.2f}", ""])
    rows.append(
        [
            "PyTorch, one at a time (40)",
            f"{40 / peer(python, 'pytorch', few)[0]['seconds']:.2f}",
            "",
        ]
    )
    return markdown_table(["500 SQuAD 2.0 questions", "Questions a second", "F1"], rows)


def cold(python: str) -> str:
    (question,), rows = sample("xquad.en.json", 1), []
    ours = [sys.executable, "-c", FIRST_ANSWER, question.question, question.context]
    for name, run in [
        ("**jaxnlp**", partial(run_process, ours)),
        ("pipeline", lambda: peer(python, "first_answer", [question])[1]),
    ]:
        median = sorted((run() for _ in range(3)), key=lambda done: done.seconds)[1]
        rows.append([name, f"{median.seconds:.2f}", f"{median.megabytes:.0f}"])
    return markdown_table(["First answer from a new process", "Seconds", "Peak MB"], rows)


def articles() -> dict[str, str]:
    """Named by number, so that no title helps the ranking."""
    data = json.loads(data_path("qa/xquad.en.json").read_text("utf-8"))["data"]
    return {
        f"{i}.txt": "\n\n".join(p["context"] for p in a["paragraphs"]) for i, a in enumerate(data)
    }


def found_share(collection: qa.Collection, questions: list[qa.Question]) -> str:
    def is_found(question: qa.Question) -> bool:
        return any(
            (first := passage.text.find(question.context)) >= 0
            and passage.start
            <= first + question.starts[0]
            <= passage.end - len(question.answers[0])
            for passage in collection.rank(question.question, qa.reader.PASSAGES_READ)
        )

    return f"{sum(map(is_found, questions)) / len(questions):.1%} of {len(questions):,}"


def collection(python: str) -> str:
    """The pipeline takes most of a minute for each question, so it gets few."""
    documents, questions = articles(), sample("xquad.en.json", 1190)
    rows = []
    for some in (questions[:60], questions[:5]):
        answers, seconds = timed(
            lambda some=some: [reader().search(q.question, documents).answer.text for q in some]
        )
        rows.append(
            [
                "**jaxnlp**, indexing anew each time",
                len(some),
                f"{seconds / len(some):.2f}",
                f"{score(some, answers).f1:.1f}",
            ]
        )
    everything = "\n\n".join(documents.values())
    result, _ = peer(python, "pipeline", [dataclasses.replace(q, context=everything) for q in some])
    f1 = score(some, result["answers"]).f1
    rows.append(
        ["pipeline, reading all", len(some), f"{result['seconds'] / len(some):.2f}", f"{f1:.1f}"]
    )
    reworded = json.loads((HERE / "reworded_questions.json").read_text("utf-8"))["questions"]
    asked = [dataclasses.replace(q, question=reworded[q.id]) for q in questions if q.id in reworded]
    index = qa.Collection(documents)
    return (
        markdown_table(["48 articles", "Questions", "Seconds each", "F1"], rows)
        + f"\n\nThe answer's passage was among the 8 read, of {len(index.passages)}, for "
        f"{found_share(index, questions)} questions and {found_share(index, asked)} reworded ones."
    )


class Clock(Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_pause(self, state, record) -> None:
        self.times.append(time.perf_counter())


def fine_tuning(python: str) -> str:
    questions, clock = sample("squad1_train_part.json.gz", 32), Clock()
    _, total = timed(partial(qa.train, questions, model=reader(), epochs=2, callbacks=[clock]))
    epoch = clock.times[1] - clock.times[0]
    rows = [["**jaxnlp**", f"{32 / epoch:.2f}", f"{total - 2 * epoch:.0f}"]]
    rows.append(["PyTorch", f"{32 / peer(python, 'fine_tuning', questions)[0]['seconds']:.2f}", ""])
    return markdown_table(["Fine-tuning", "Questions a second", "Seconds to compile"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (throughput, cold, collection, fine_tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the peers' interpreter")
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    print(describe_machine())
    reader()  # downloads the model for both sides
    for part in arguments.parts:
        print(f"\n{parts[part](arguments.python)}", flush=True)


if __name__ == "__main__":
    main()
