"""Can a model tell medieval from modern Spanish, and does it need non-linearity to do so?

    python experiments/medieval_spanish.py [--seeds 5] [--figure FILE]

Fragments of 100 words become character-trigram TF-IDF. The test fragments come from works that
gave no training fragment, and each seed splits the works anew. A published study reports medieval
recall of 0.75 for logistic regression and 1.00 for an MLP, and credits non-linearity. The
controls separate that from the optimizer, the penalty, and the editors' spelling conventions.
"""

import argparse
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np
import optax
from data_sets import data_path
from matplotlib.figure import Figure

from jaxnlp import classify
from jaxnlp.files import LabelledTexts
from jaxnlp.text import Characters, TfidfConfig

WORKS = {
    "medieval": "acedrex buen_amor carcel_de_amor caza_de_las_aves celestina conde_lucanor "
    "corbacho fuero_real libro_de_los_gatos mio_cid moamin_animalias_que_cazan tamorlan",
    "modern": "blasco_sangre_y_arena burgos_la_rampa storybooks tatoeba ud_ancora ud_coser "
    "ud_gsd unamuno_niebla",
}
FALCONRY = {"caza_de_las_aves", "moamin_animalias_que_cazan"}  # too alike to be split up
TRAINING_FRAGMENTS, TEST_FRAGMENTS, FRAGMENT_WORDS = {"medieval": 500, "modern": 498}, 200, 100
EXAMPLES = sum(TRAINING_FRAGMENTS.values())
TRIGRAMS = TfidfConfig(words=None, characters=Characters(3, 3), sublinear=False)

ADAM = {"optimizer": optax.adam(1e-3), "epochs": 30, "batch_size": 200}
MODELS = {
    "logistic, L2 (C=1), converged": {
        "model": classify.Logistic(l2=1 / EXAMPLES),
        "optimizer": optax.lbfgs(),
        "epochs": 40,
        "batch_size": EXAMPLES,
    },
    "MLP, ReLU, Adam": {"model": classify.MLP(), **ADAM},
    "MLP, no activations, Adam": {"model": classify.MLP(activation="identity"), **ADAM},
    "logistic, Adam": {**ADAM, "optimizer": optax.adam(3e-2)},
    "logistic, jaxnlp's defaults": {},
}


def remove_cues(text: str) -> str:
    """Leaves only unaccented letters. The medieval editions have & and ¶ but no commas."""
    letters = (c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
    return "".join(c if c.isalpha() else " " for c in letters)


# Whether each period's training fragments all come from one work, and how the text is cleaned.
CONDITIONS: dict[str, tuple[bool, Callable[[str], str]]] = {
    "many works, as edited": (False, str),
    "many works, cues removed": (False, remove_cues),
    "one work, as edited": (True, str),
    "one work, cues removed": (True, remove_cues),
}


def fragments_of(period: str, work: str) -> list[str]:
    words = data_path(f"spanish/{period}/{work}.txt").read_text("utf-8").split()
    starts = range(0, len(words) - FRAGMENT_WORDS + 1, FRAGMENT_WORDS)
    return [" ".join(words[start : start + FRAGMENT_WORDS]) for start in starts]


def choose_works(period: str, rng: np.random.Generator, one_work: bool) -> list[list[str]]:
    """The fragments to draw from for training and for testing."""
    works = {name: fragments_of(period, name) for name in WORKS[period].split()}
    while True:
        chosen = set(rng.choice(list(works), 1 if one_work else len(works) * 2 // 3, replace=False))
        left_out = chosen | FALCONRY if chosen & FALCONRY else chosen
        train = [fragment for name in sorted(chosen) for fragment in works[name]]
        test = [fragment for name in works if name not in left_out for fragment in works[name]]
        if len(train) >= TRAINING_FRAGMENTS[period] and len(test) >= TEST_FRAGMENTS:
            return [train, test]


def split_by_work(seed: int, one_work: bool) -> tuple[LabelledTexts, LabelledTexts]:
    rng = np.random.default_rng(seed)
    parts = LabelledTexts([], []), LabelledTexts([], [])
    for period in WORKS:
        sizes = TRAINING_FRAGMENTS[period], TEST_FRAGMENTS
        for part, pool, size in zip(parts, choose_works(period, rng, one_work), sizes, strict=True):
            part.texts.extend(pool[i] for i in rng.choice(len(pool), size, replace=False))
            part.labels.extend([period] * size)
    return parts


def run(one_work: bool, clean: Callable[[str], str], seeds: int) -> dict[str, np.ndarray]:
    """Each model's recalls [seeds, periods]. Prints the first seed's strongest trigrams."""
    recalls = {name: np.zeros((seeds, len(WORKS))) for name in MODELS}
    for seed in range(seeds):
        train, test = split_by_work(seed, one_work)
        texts, test_texts = list(map(clean, train.texts)), list(map(clean, test.texts))
        for name, options in MODELS.items():
            model = classify.train(
                texts, train.labels, features=TRIGRAMS, calibrate=False, seed=seed, **options
            )
            scores = model.evaluate(test_texts, test.labels).per_class
            recalls[name][seed] = [scores[period].recall for period in WORKS]
            if seed == 0:
                print(f"\n{name}")
                for period, found in model.top_ngrams(9).items():
                    print(f"  {period:9}", *(f"[{each.ngram}]" for each in found))
    return recalls


def draw(results: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for axes, (condition, recalls) in zip(panels, results.items(), strict=True):
        values = np.array(list(recalls.values()))  # [models, seeds, periods]
        for i, period in enumerate(WORKS):
            rows = np.arange(len(values)) + 0.3 * i - 0.15
            axes.plot(values[..., i], rows, ".", color=f"C{i}", alpha=0.4)
            axes.plot(values[..., i].mean(1), rows, "D", color=f"C{i}", label=f"{period}, mean")
        axes.set(title=condition, xlabel="recall on other works (a dot for each seed)")
        axes.set_yticks(range(len(recalls)), recalls)
        axes.grid(axis="x", alpha=0.3)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--figure", type=Path, default=Path("figures/medieval_spanish.png"))
    arguments = parser.parse_args()
    results = {}
    for condition, settings in CONDITIONS.items():
        print(f"\n== {condition} ==")
        results[condition] = run(*settings, arguments.seeds)
        print(f"\n{'recall: mean (lowest)':32}{'medieval':16}modern")
        for name, recalls in results[condition].items():
            print(f"{name:32}" + "   ".join(f"{r.mean():.3f} ({r.min():.3f})" for r in recalls.T))
    draw(results, arguments.figure)
    print(f"\nWrote {arguments.figure}")


if __name__ == "__main__":
    main()
