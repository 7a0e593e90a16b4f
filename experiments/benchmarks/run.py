"""Times every feature beside its peers, and writes the docs' table and the README's chart.

    python experiments/benchmarks/run.py [PART ...]

Each part replaces its own section of docs/figures.md. docs/benchmarks.md gives the method.
"""

import argparse
import re
import tempfile
from pathlib import Path

import report
from cases import (
    answering,
    auditing,
    classification,
    documents,
    embeddings,
    encoders,
    retrieval,
    training,
)
from harness import describe_machine
from headlines import write_headlines
from measuring import measure

DOCS = Path(__file__).resolve().parents[2] / "docs"
PARTS = {
    "classification": classification.cases,
    "million": classification.million,
    "audit": auditing.cases,
    "sentences": encoders.vectors,
    "duplicates": encoders.duplicates,
    "frozen": encoders.frozen,
    "few-examples": encoders.few_examples,
    "tuned": encoders.fine_tuned,
    "pairs": encoders.pairs,
    "word2vec": embeddings.word2vec,
    "subwords": embeddings.subwords,
    "phrases": embeddings.phrases,
    "word2vec-host": embeddings.host,
    "vectors": embeddings.vectors,
    "answers": answering.answers,
    "search": answering.search,
    "ranking": retrieval.cranfield,
    "documents": documents.cases,
    "index": retrieval.saved_index,
    "fine-tuning": answering.fine_tuning,
    "gradients": training.gradients,
    "loop": training.loop,
}


def run_part(name: str, only: str) -> list[report.Figures]:
    cases = []
    with tempfile.TemporaryDirectory() as folder:
        for case in PARTS[name](Path(folder)):
            if re.search(only, f"{case.job}, {case.input}"):
                cases.append(measure(case))
                for row in report.rows(cases[-1:]):
                    print(" | ".join(row), flush=True)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--only", default="", help="only print the cases that match this pattern")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    print(" | ".join(report.HEADER))
    for name in arguments.parts or PARTS:
        cases = run_part(name, arguments.only)
        if not arguments.only:
            machine = describe_machine("scikit-learn", "fasttext-numpy2", "gensim", "torch")
            report.write_part(DOCS / "figures.md", name, cases, machine)
            write_headlines(DOCS)


if __name__ == "__main__":
    main()
