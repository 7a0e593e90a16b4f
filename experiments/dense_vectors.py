"""Why dense vectors, and why trained ones: one-hot, random and word2vec vectors on Spanish novels.

python experiments/dense_vectors.py [--figures FOLDER]
"""

import argparse
from pathlib import Path

import jax
import numpy as np
from data_sets import data_path
from matplotlib.figure import Figure

from jaxnlp import embed
from jaxnlp.models import embedding

WORDS = ["padre", "madre", "hijo", "mesa", "silla", "frío", "caliente", "rojo", "azul"]
OPPOSITES = [("frío", "caliente"), ("grande", "pequeño"), ("bueno", "malo"), ("rico", "pobre")]
ANALOGIES = [("hombre", "padre", "mujer"), ("él", "ella", "ellos"), ("hombre", "rey", "mujer")]
MAP = (
    "padre madre hijo hija hermano hermana tío tía mesa silla cama sofá puerta ventana rojo azul "
    "verde blanco negro dos tres cuatro cinco diez madrid parís sevilla toledo frío caliente"
)


def show_sizes(trained: embed.Vectors) -> None:
    print("\nThe size of a float32 table")
    for words, dim in [(50_000, 50_000), (50_000, 300), (len(trained), trained.dim)]:
        config = embedding.Config(words, dim)
        table = jax.eval_shape(
            lambda key, c=config: embedding.init(key, c), jax.random.key(0)
        ).vectors
        print(f"  {words:,} x {dim:,}: {table.size * table.dtype.itemsize / 1e6:,.0f} MB")


def show_lookup(trained: embed.Vectors) -> np.ndarray:
    ids = trained.featurize(WORDS)[:, 0]
    one_hot = jax.nn.one_hot(ids, len(trained) + 1)
    product, rows = one_hot @ trained.params.vectors, embedding.apply(trained.params, ids)
    print(
        f"\nA lookup is a product: one_hot {one_hot.shape} @ table {trained.params.vectors.shape}"
    )
    print(f"  {WORDS[0]!r} is row {ids[0]}: {np.asarray(rows[0, :4]).round(3)} ...")
    print(f"  largest difference between the product and the lookup: {abs(product - rows).max()}")
    return np.asarray(one_hot)


def show_cosines(tables: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(13, 4.4), layout="constrained")
    for axes, (name, rows) in zip(figure.subplots(1, len(tables)), tables.items(), strict=True):
        cosines = np.asarray(embedding.cosine(rows[:, None], rows[None]))
        print(f"\nCosines, {name}\n{'':9}" + "".join(f"{word:>9}" for word in WORDS))
        for word, row in zip(WORDS, cosines, strict=True):
            print(f"{word:9}" + "".join(f"{cosine:9.2f}" for cosine in row))
        image = axes.imshow(cosines, vmin=-1, vmax=1, cmap="RdBu_r")
        axes.set_title(name)
        axes.set_xticks(range(len(WORDS)), WORDS, rotation=60)
        axes.set_yticks(range(len(WORDS)), WORDS)
    figure.colorbar(image, label="cosine")
    figure.savefig(path, dpi=110)


def listed(found: list[tuple[str, float]]) -> str:
    return ", ".join(f"{word} {cosine:.2f}" for word, cosine in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, default=Path("figures"))
    folder = parser.parse_args().figures
    folder.mkdir(parents=True, exist_ok=True)

    trained = embed.train(data_path("embed/es_novels.txt.gz"), epochs=8)
    config = embedding.Config(len(trained), trained.dim)
    random = trained.replace(params=embedding.init(jax.random.key(0), config))
    print(f"Trained {trained}")
    show_sizes(trained)
    tables = {"one-hot": show_lookup(trained), "random": random[WORDS], "trained": trained[WORDS]}
    show_cosines(tables, folder / "dense_vectors_cosines.png")

    print("\nNeighbours")
    for word in ("padre", "mesa", "frío"):
        for name, vectors in (("random", random), ("trained", trained)):
            print(f"  {word}, {name}: {listed(vectors.neighbors(word, 5))}")
    print("\nOpposites occur in the same contexts, so they land close together")
    for word, opposite in OPPOSITES:
        rank = [near for near, _ in trained.neighbors(word, len(trained))].index(opposite) + 1
        cosine = trained.similarity(word, opposite)
        print(f"  {word}, {opposite}: cosine {cosine:.2f}, neighbour {rank:,} of {len(trained):,}")
    print("\nAnalogies")
    for a, b, c in ANALOGIES:
        print(f"  {a} is to {b} as {c} is to: {listed(trained.analogy(a, b, c, 3))}")
    trained.plot(MAP.split(), folder / "dense_vectors_map.png")
    print(f"\nWrote two figures to {folder}")


if __name__ == "__main__":
    main()
