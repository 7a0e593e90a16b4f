"""Times every feature beside its peers, and writes the docs' table and the README's chart.

    python experiments/benchmarks/run.py [PART ...]

Each part's figures are kept in figures/benchmarks/. The table and the chart are written once every
part has some, so one part can be measured again alone. docs/benchmarks.md gives the method.
"""

import argparse
import json
import tempfile
from pathlib import Path

import report
from cases import answering, classification, embeddings, training
from harness import describe_machine
from measuring import measure

ROOT = Path(__file__).resolve().parents[2]
PARTS = {
    "classification": classification.cases,
    "million": classification.million,
    "word2vec": embeddings.word2vec,
    "vectors": embeddings.vectors,
    "answers": answering.answers,
    "search": answering.search,
    "fine-tuning": answering.fine_tuning,
    "gradients": training.gradients,
    "loop": training.loop,
}


def run_part(name: str, path: Path) -> None:
    cases = []
    with tempfile.TemporaryDirectory() as folder:
        for case in PARTS[name](Path(folder)):
            cases.append(measure(case))
            for row in report.rows(cases[-1:]):
                print(" | ".join(row), flush=True)
    machine = describe_machine("scikit-learn", "fasttext-numpy2", "gensim", "torch")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": machine, "cases": cases}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    paths = {name: ROOT / "figures" / "benchmarks" / f"{name}.json" for name in PARTS}
    print(" | ".join(report.HEADER))
    for name in chosen:
        run_part(name, paths[name])
    if missing := [name for name, path in paths.items() if not path.exists()]:
        print(f"The docs are unchanged until these parts have run too: {', '.join(missing)}")
        return
    parts = [json.loads(path.read_text()) for path in paths.values()]
    cases = [case for part in parts for case in part["cases"]]
    machines = list(dict.fromkeys(part["machine"] for part in parts))
    report.write_table(ROOT / "docs" / "benchmarks.md", cases, machines)
    report.write_chart(ROOT / "docs" / "benchmarks.svg", cases)
    print("Wrote docs/benchmarks.md and docs/benchmarks.svg")


if __name__ == "__main__":
    main()
