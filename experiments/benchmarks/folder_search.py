"""How well a folder of XQuAD's 48 English articles is searched, beside the pipeline reading it all.

    python experiments/benchmarks/folder_search.py [--questions 30]

The pipeline takes most of a minute for each question on two cores, and needs JAXNLP_PEERS_PYTHON.
"""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

from cases.answering import f1, peer, write_articles, write_sample
from harness import data_path
from measuring import run_side, side

from jaxnlp import qa

PASSAGES = 8  # as `search` reads by default


def found_share(collection: qa.Collection, questions: list[qa.Question]) -> str:
    def is_found(question: qa.Question) -> bool:
        start, length = question.starts[0], len(question.answers[0])
        return any(
            (first := passage.text.find(question.context)) >= 0
            and passage.start <= first + start <= passage.end - length
            for passage in collection.rank(question.question, PASSAGES)
        )

    return f"{sum(map(is_found, questions)) / len(questions):.1%} of {len(questions):,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=30)
    count = parser.parse_args().questions
    questions = qa.read_questions(data_path("qa/xquad.en.json"))
    rewordings = Path(__file__).with_name("reworded_questions.json").read_text("utf-8")
    reworded = json.loads(rewordings)["questions"]
    asked = [dataclasses.replace(q, question=reworded[q.id]) for q in questions if q.id in reworded]
    with tempfile.TemporaryDirectory() as folder:
        articles = write_articles(Path(folder))
        collection = qa.Collection(articles)
        print(
            f"The answer is in the {PASSAGES} passages read, of {len(collection.passages)}, for "
            f"{found_share(collection, questions)} questions and "
            f"{found_share(collection, asked)} reworded ones"
        )
        path = write_sample(Path(folder), "xquad.en.json", count)
        for each in [
            side("jaxnlp", "answering.jaxnlp_search", path, articles),
            peer("transformers pipeline", "pipeline_search", path, articles),
        ]:
            answers = run_side(each, warm_seconds=1e-9)["output"]
            print(f"{each.name}: F1 {f1(path, answers)[0]:.3f} on {count} questions", flush=True)


if __name__ == "__main__":
    main()
