"""Made-up corpora whose good vectors are known."""

import numpy as np

TOPICS = [[f"{letter}{i}" for i in range(8)] for letter in "abcd"]


def topic_lines(count=3000, topics=TOPICS, length=8, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(topics[i % len(topics)], length)) for i in range(count)]


def assert_topics_are_apart(vectors, topics=TOPICS):
    for topic in topics:
        for word in topic:
            assert {near for near, _ in vectors.neighbors(word, len(topic) - 1)} <= set(topic), word


STEMS = ["walk", "paint", "cañón", "собак"]
FORMS = [[stem + ending for ending in ("s", "ed", "ing", "er", "ers", "able")] for stem in STEMS]


def stem_lines(count=3000):
    """Each line holds forms of one stem."""
    return topic_lines(count, FORMS)
