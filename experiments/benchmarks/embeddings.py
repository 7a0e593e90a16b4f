"""word2vec and vector queries beside gensim.

    python experiments/benchmarks/embeddings.py [english] [spanish] [queries] [memory]

Each training run is a new process. Its time runs from an uncompressed file to vectors, so it
includes the vocabulary and compiling, but not imports. gensim has `corpus_file` and a worker for
each core. Both use 100 dimensions, a window of 5, 5 negatives and a minimum count of 5.
"""

import argparse
import gzip
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from harness import CORES, data_path, describe_machine, markdown_table, run_process, timed

CORPORA = {
    "english": ("en_wikipedia", ["questions-words.txt", "wordsim353.tsv", "simlex999.txt"]),
    "spanish": ("es_novels", ["es_wordsim353.tsv", "es_simlex999.tsv"]),
}
RUNS = {
    "**jaxnlp skip-gram**": {"method": "skipgram"},
    "gensim skip-gram, 3 epochs": {"sg": 1, "epochs": 3},
    "gensim skip-gram, tuned": {"sg": 1, "epochs": 2, "alpha": 0.05, "sample": 1e-4},
    "**jaxnlp CBOW**": {"method": "cbow"},
    "gensim CBOW, 5 epochs": {"sg": 0, "epochs": 5},
    "gensim CBOW, tuned": {"sg": 0, "epochs": 3, "alpha": 0.075, "sample": 1e-4},
}


def train_here(run: str, corpus: str, out: str, *epochs: str) -> None:
    """What a child process does; it prints the seconds."""
    if "jaxnlp" in run:
        from jaxnlp import embed

        options = RUNS[run] | {"epochs": int(epochs[0]) if epochs else None}
        vectors, seconds = timed(partial(embed.train, corpus, **options))
        vectors.export(out)
    else:
        from gensim.models import Word2Vec

        model, seconds = timed(partial(Word2Vec, corpus_file=corpus, workers=CORES, **RUNS[run]))
        model.wv.save_word2vec_format(out, binary=True)
    print(seconds)


def train_in_child(run: str, corpus: Path, *epochs: int) -> tuple[float, float, Path]:
    out = corpus.with_suffix(".bin")
    child = run_process([sys.executable, __file__, "--child", run, corpus, out, *epochs])
    return float(child.output), child.megabytes, out


def unpack(name: str, folder: Path) -> Path:
    text = gzip.decompress(data_path(f"embed/{name}.txt.gz").read_bytes())
    (path := folder / f"{name}.txt").write_bytes(text)
    return path


def training(language: str, folder: Path) -> str:
    from jaxnlp import embed

    name, tests = CORPORA[language]
    corpus, rows = unpack(name, folder), []
    for run in RUNS:
        seconds, megabytes, out = train_in_child(run, corpus)
        vectors = embed.load(out)
        scores = [vectors.evaluate(data_path(f"embed/eval/{test}")) for test in tests]
        values = [s.accuracy if isinstance(s, embed.AnalogyScores) else s.spearman for s in scores]
        rows.append([run, f"{seconds:.1f}", *(f"{v:.3f}" for v in values), f"{megabytes:.0f}"])
    return markdown_table([language, "Seconds", *(Path(t).stem for t in tests), "Peak MB"], rows)


def queries(folder: Path) -> str:
    from gensim.models import KeyedVectors

    from jaxnlp import embed

    ours = embed.train(data_path("embed/en_wikipedia.txt.gz"), method="cbow")
    binary, text = folder / "v.bin", folder / "v.txt"
    ours.export(binary), ours.export(text)
    load, analogies = KeyedVectors.load_word2vec_format, data_path("embed/eval/questions-words.txt")
    theirs = load(binary, binary=True)
    jobs = {
        "19,544 analogies": (
            lambda: ours.evaluate(analogies),
            lambda: theirs.evaluate_word_analogies(analogies),
            1,
        ),
        "One word's neighbours": (
            lambda: ours.neighbors("king"),
            lambda: theirs.most_similar("king"),
            200,
        ),
        "Load a binary file": (lambda: embed.load(binary), lambda: load(binary, binary=True), 3),
        "Load a text file": (lambda: embed.load(text), lambda: load(text), 3),
    }
    rows = []
    for job, (*calls, repeats) in jobs.items():
        mine, peer = (timed(call, repeats)[1] for call in calls)
        rows.append([job, f"{1e3 * mine:.2f}", f"{1e3 * peer:.2f}", f"{peer / mine:.1f}"])
    return markdown_table([f"{len(ours):,} words", "jaxnlp (ms)", "gensim (ms)", "Ratio"], rows)


def memory(folder: Path) -> str:
    """Ten copies of the text, cut down to the words that are common enough in one."""
    lines = unpack("en_wikipedia", folder).read_text("utf-8").splitlines()
    counts = Counter(word for line in lines for word in line.split())
    text = "".join(" ".join(w for w in line.split() if counts[w] >= 5) + "\n" for line in lines)
    rows = []
    for copies in (1, 10):
        with (corpus := folder / "copies.txt").open("w", encoding="utf-8") as file:
            file.writelines([text] * copies)
        seconds, megabytes, _ = train_in_child("**jaxnlp CBOW**", corpus, 1)
        rows.append([copies, f"{seconds:.1f}", f"{megabytes:.0f}"])
    return markdown_table(["Copies of the text (CBOW, 1 epoch)", "Seconds", "Peak MB"], rows)


def main() -> None:
    parts = {
        **{name: partial(training, name) for name in CORPORA},
        "queries": queries,
        "memory": memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        train_here(*arguments.child)
        return
    print(describe_machine("gensim"))
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            print(f"\n{parts[part](Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
