"""The checker beside right and mutated backward passes, in random settings."""

from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.benchmarks.planted_layers import SHAPES, random_setting
from jaxnlp.gradients import check

pytestmark = pytest.mark.slow


def verdict(way, setting, mutation):
    """Returns "OK", "FAILED" or "INCONCLUSIVE"."""
    f, manual = setting.f, partial(setting.backward, mutation=mutation)
    if way == "custom rule":
        f, manual = setting.with_custom_rule(mutation), None
    elif way == "jax":
        manual = jax.jit(manual)
    return check(f, setting.params(), manual=manual, seed=setting.seed).verdict().split(":")[0]


@pytest.mark.parametrize(
    ("way", "arithmetic", "count"),
    [
        ("numpy", "float64", 48),
        ("numpy", "float32", 48),
        ("numpy", "float16", 24),
        ("jax", "float64", 3),
        ("jax", "float32", 3),
        ("jax", "bfloat16", 3),
        ("custom rule", "float64", 6),
        ("custom rule", "float32", 3),
        ("custom rule", "bfloat16", 3),
    ],
)
def test_no_mutant_passes_and_no_right_gradient_fails(way, arithmetic, count, cases):
    right, mutants = Counter(), Counter()
    for case in cases(count):
        seed = 1000 + case + count * len(arithmetic + way)
        setting = random_setting(seed, arithmetic=arithmetic, xp=np if way == "numpy" else jnp)
        mutations = setting.mutations(is_custom_rule=way == "custom rule")
        mutation = mutations[(case + case // len(SHAPES)) % len(mutations)]
        right[verdict(way, setting, None)] += 1
        mutants[verdict(way, setting, mutation)] += 1
        assert not right["FAILED"], setting
        assert not mutants["OK"], (mutation, setting)
    print(f"{way}, {arithmetic}: right {dict(right)}, mutants {dict(mutants)}")
    untested = (right["INCONCLUSIVE"] + mutants["INCONCLUSIVE"]) / (2 * right.total())
    assert untested <= {"float64": 0.01, "float32": 0.2 if right.total() < 20 else 0.05}.get(
        arithmetic, 1
    )
