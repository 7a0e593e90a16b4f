"""Seeded, made-up texts for tests."""

import numpy as np


def topic_texts(count=300, classes=3, seed=0, noise=0.0):
    """Texts of common words and a few of their class's own, with a share of wrong labels."""
    rng = np.random.default_rng(seed)
    texts, labels = [], []
    for i in range(count):
        topic = i % classes
        words = [f"w{n}" for n in rng.integers(40, size=6)]
        words += [f"{chr(97 + topic % 26) * 3}{topic}x{n}" for n in rng.integers(5, size=2)]
        texts.append(" ".join(rng.permutation(words)))
        labels.append(f"class {rng.integers(classes) if rng.random() < noise else topic}")
    return texts, labels


def random_texts(rng, count, alphabet="abcdé ñ  ,.!_1\n", longest=40):
    return ["".join(rng.choice(list(alphabet), rng.integers(longest))) for _ in range(count)]


def joined_examples(texts, labels, count, seed=0):
    """Texts with several labels, each made of one to three texts with one."""
    rng = np.random.default_rng(seed)
    groups = [rng.integers(len(texts), size=rng.integers(1, 4)) for _ in range(count)]
    return [" ".join(texts[i] for i in g) for g in groups], [
        sorted({labels[i] for i in g}) for g in groups
    ]
