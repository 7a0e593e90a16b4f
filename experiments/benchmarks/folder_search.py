"""How well passages are found, by words alone and with a sentence encoder.

    python experiments/benchmarks/folder_search.py [cranfield] [articles] [pipeline]

`cranfield` gives nDCG@10 on that collection. `articles` counts how often the answer lies in the
passages that are read, of XQuAD's 48 English articles. `pipeline` compares the answers' F1 with
that of the transformers pipeline reading all the articles. That takes most of a minute for each
question on two cores, and needs JAXNLP_PEERS_PYTHON.
"""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

from cases.answering import f1, peer, write_articles, write_sample
from cases.retrieval import CRANFIELD, ndcg
from harness import data_path
from measuring import run_side, side
from sides.retrieval import read_texts, top_documents

from jaxnlp import qa

ENCODERS = {"Words alone": None, "With an encoder": "auto"}
PASSAGES = 8  # as `search` reads by default


def cranfield() -> None:
    documents, queries = (read_texts(data_path(name)) for name in CRANFIELD)
    for name, encoder in ENCODERS.items():
        found = top_documents(qa.Collection(documents, encoder=encoder), list(queries.values()))
        print(f"{name}: nDCG@10 {ndcg(found)[0]:.4f} on Cranfield", flush=True)


def found_share(collection: qa.Collection, questions: list[qa.Question]) -> str:
    def is_found(question: qa.Question, passages: list[qa.Passage]) -> bool:
        start, length = question.starts[0], len(question.answers[0])
        return any(
            (first := passage.text.find(question.context)) >= 0
            and passage.start <= first + start <= passage.end - length
            for passage in passages
        )

    ranked = collection.rank_many([each.question for each in questions], PASSAGES)
    return f"{sum(map(is_found, questions, ranked)) / len(questions):.1%} of {len(questions):,}"


def answers_read(articles: Path) -> None:
    questions = qa.read_questions(data_path("qa/xquad.en.json"))
    rewordings = Path(__file__).with_name("reworded_questions.json").read_text("utf-8")
    reworded = json.loads(rewordings)["questions"]
    asked = [dataclasses.replace(q, question=reworded[q.id]) for q in questions if q.id in reworded]
    for name, encoder in ENCODERS.items():
        collection = qa.Collection(articles, encoder=encoder)
        print(
            f"{name}: the answer is in the {PASSAGES} passages read, of "
            f"{len(collection.passages)}, for {found_share(collection, questions)} questions and "
            f"{found_share(collection, asked)} reworded ones"
        )


def beside_pipeline(articles: Path, count: int) -> None:
    path = write_sample(articles.parent, "xquad.en.json", count)
    for each in [
        side("jaxnlp", "answering.jaxnlp_search", path, articles),
        peer("transformers pipeline", "pipeline_search", path, articles),
    ]:
        answers = run_side(each, warm_seconds=1e-9)["output"]
        print(f"{each.name}: F1 {f1(path, answers)[0]:.3f} on {count} questions", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cranfield", "articles", "pipeline"])
    parser.add_argument("--questions", type=int, default=30, help="for the pipeline")
    arguments = parser.parse_args()
    if "cranfield" in arguments.parts:
        cranfield()
    with tempfile.TemporaryDirectory() as folder:
        articles = write_articles(Path(folder))
        if "articles" in arguments.parts:
            answers_read(articles)
        if "pipeline" in arguments.parts:
            beside_pipeline(articles, arguments.questions)


if __name__ == "__main__":
    main()
