"""Ways to answer with less arithmetic, and what each could gain.

    python experiments/benchmarks/answering_shortcuts.py [products] [bfloat16] [deferring]

`products` times one of the encoder's matrix products in narrower types. No scheme for quantising
can be faster than its bare product.
`bfloat16` counts the answers of 2,000 that it leaves unchanged.
`deferring` lets a model of six layers answer, and the default one take over below a score. The
score is chosen in hindsight, which flatters the method.
"""

import random
import sys
from functools import cache, partial

import jax
import numpy as np
from cases.answering import SMALL_MODEL
from harness import data_path, describe_machine, markdown_table, timed

from jaxnlp import qa

QUESTIONS, AGREEMENT_QUESTIONS = 300, 2000
TYPES = [
    ("float32", "float32", "float32"),
    ("bfloat16", "bfloat16", "float32"),
    ("int8", "int8", "int32"),
    ("uint8", "int8", "int32"),
    ("int8", "int8", "float32"),
]


def products() -> str:
    """1,024 tokens through 768 by 3,072 weights, in the faster of the weights' two layouts."""
    rng, seconds = np.random.default_rng(0), {}
    x, weights = rng.integers(100, size=(1024, 768)), rng.integers(100, size=(768, 3072))
    for types in TYPES:
        times = []
        for axis, laid_out in enumerate((weights, weights.T.copy())):
            axes = ((1,), (axis,)), ((), ())
            dot = jax.jit(
                partial(
                    jax.lax.dot_general, dimension_numbers=axes, preferred_element_type=types[2]
                )
            )
            pair = jax.numpy.asarray(x, types[0]), jax.numpy.asarray(laid_out, types[1])
            times.append(timed(lambda f=dot, p=pair: f(*p).block_until_ready(), 7, True)[1])
        seconds[types] = min(times)
    rows = [[*types, f"{seconds[TYPES[0]] / time:.2f}"] for types, time in seconds.items()]
    return markdown_table(["Inputs", "Weights", "Sums", "Speed against float32"], rows)


@cache
def answers(
    name: str, dtype: str = "float32", count: int = QUESTIONS
) -> tuple[list[qa.Answer], float]:
    """To the same random questions, with the seconds that they took."""
    questions = qa.read_questions(data_path("qa/squad2_dev_half.json.gz"))
    questions = random.Random(1).sample(questions, count)
    pairs = [each.question for each in questions], [each.context for each in questions]
    return timed(partial(qa.load(name, dtype=dtype).answer_many, *pairs))


def bfloat16() -> str:
    exact, slow = answers(qa.DEFAULT_MODEL, "float32", AGREEMENT_QUESTIONS)
    rounded, fast = answers(qa.DEFAULT_MODEL, "bfloat16", AGREEMENT_QUESTIONS)
    same = sum(a.text == b.text for a, b in zip(exact, rounded, strict=True))
    return (
        f"bfloat16 is {slow / fast:.2f} times as fast, and {same:,} of {len(exact):,} answers "
        f"({same / len(exact):.2%}) equal float32's"
    )


def deferring() -> str:
    (small, small_seconds), (large, large_seconds) = answers(SMALL_MODEL), answers(qa.DEFAULT_MODEL)
    surest_first = np.argsort([-answer.score for answer in small])
    changed = np.cumsum([small[i].text != large[i].text for i in surest_first])
    rows = []
    for unchanged in (0.99, 0.97, 0.95):
        deferred = 1 - np.sum(changed <= round((1 - unchanged) * QUESTIONS)) / QUESTIONS
        speed = large_seconds / (small_seconds + deferred * large_seconds)
        rows.append([f"{unchanged:.0%}", f"{deferred:.0%}", f"{speed:.2f}"])
    return markdown_table(["Answers unchanged", "Deferred", "Speed against the default"], rows)


if __name__ == "__main__":
    print(describe_machine())
    parts = {"products": products, "bfloat16": bfloat16, "deferring": deferring}
    for name in sys.argv[1:] or parts:
        print(f"\n{parts[name]()}", flush=True)
