"""The checker beside right and mutated backward passes, in random settings."""

import math
import zlib
from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.benchmarks.planted_layers import random_setting, with_custom_rule
from jaxnlp.gradients import check

pytestmark = pytest.mark.slow


def verdict(way, setting, mutation):
    """Returns "OK", "FAILED" or "INCONCLUSIVE"."""
    f, manual = setting.f, partial(setting.backward, mutation=mutation)
    if way == "custom rule":
        f, manual = with_custom_rule(f, manual), None
    elif way == "jax":
        manual = jax.jit(manual)
    return check(f, setting.params(), manual=manual, seed=setting.seed).verdict().split(":")[0]


@pytest.mark.parametrize(
    ("way", "arithmetic", "count", "untested_share"),
    [
        ("numpy", "float64", 36, 0.01),
        ("numpy", "float32", 36, 0.05),
        ("numpy", "float16", 12, None),  # half precision can show only large mistakes
        ("jax", "float64", 3, 0.01),
        ("jax", "float32", 3, 0.05),
        ("jax", "bfloat16", 2, None),
        ("custom rule", "float64", 3, 0.01),
        ("custom rule", "float32", 3, 0.05),
        ("custom rule", "bfloat16", 2, None),
    ],
)
def test_no_mutant_passes_and_no_right_gradient_fails(
    way, arithmetic, count, untested_share, cases
):
    first_seed = zlib.crc32(f"{way} {arithmetic}".encode())  # so that each row has its own layers
    right, mutants, misjudged = Counter(), Counter(), []
    for case in cases(count):
        xp = np if way == "numpy" else jnp
        setting = random_setting(first_seed + case, arithmetic=arithmetic, xp=xp)
        mutation = setting.mutation(is_custom_rule=way == "custom rule")
        of_right, of_mutant = verdict(way, setting, None), verdict(way, setting, mutation)
        right[of_right] += 1
        mutants[of_mutant] += 1
        if of_right == "FAILED" or of_mutant == "OK":
            misjudged.append((setting, mutation, of_right, of_mutant))
    print(f"{way}, {arithmetic}: right {dict(right)}, mutants {dict(mutants)}")
    assert not misjudged
    if untested_share is not None:
        limit = math.ceil(untested_share * right.total())
        assert max(right["INCONCLUSIVE"], mutants["INCONCLUSIVE"]) <= limit
