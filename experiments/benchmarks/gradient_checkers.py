"""`gradients.check` beside `jax.test_util.check_grads` and `torch.autograd.gradcheck`.

    python experiments/benchmarks/gradient_checkers.py

The peers get float64 and their default tolerances. Each mistake is planted once in a loss of
ordinary size and once in one 10,000 times smaller. Any exception counts as an alarm.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import jax
import numpy as np
import planted_mistakes as planted
import torch
from harness import describe_machine, markdown_table, timed
from jax.test_util import check_grads

from jaxnlp import gradients
from jaxnlp.gradients.cases import random_like
from jaxnlp.models import mlp

compiled_loss = jax.jit(planted.loss)


def ours(problem: planted.Problem, mistake: str | None) -> None:
    manual = partial(planted.backward, mistake=mistake)
    gradients.assert_correct(planted.loss, problem.params, problem.data, manual=manual)


def jax_checker(problem: planted.Problem, mistake: str | None) -> None:
    params = jax.tree.map(lambda leaf: leaf.astype(float), problem.params)
    check_grads(planted.with_custom_rule(mistake, problem.data), (params,), order=1, modes=["rev"])


def torch_checker(problem: planted.Problem, mistake: str | None) -> None:
    class Loss(torch.autograd.Function):
        @staticmethod
        def forward(context, *tensors):
            context.params = {
                n: t.numpy().copy() for n, t in zip(problem.params, tensors, strict=True)
            }
            return torch.tensor(
                float(compiled_loss(context.params, problem.data)), dtype=torch.double
            )

        @staticmethod
        def backward(context, d_loss):
            grads = planted.backward(context.params, problem.data, mistake)
            return tuple(d_loss * torch.tensor(grads[name]) for name in problem.params)

    tensors = [
        torch.tensor(p, dtype=torch.double, requires_grad=True) for p in problem.params.values()
    ]
    torch.autograd.gradcheck(Loss.apply, tensors)


CHECKERS = {
    "**jaxnlp**": ours,
    "jax.test_util.check_grads": jax_checker,
    "torch.autograd.gradcheck": torch_checker,
}


def raises(checker: Callable[..., None], problem: planted.Problem, mistake: str | None) -> bool:
    try:
        checker(problem, mistake)
    except (AssertionError, RuntimeError, ValueError, TypeError):
        return True
    return False


def power(checker: Callable[..., None]) -> list[str]:
    caught = [
        sum(raises(checker, planted.make_problem(1, scale=scale), m) for m in planted.MISTAKES)
        for scale in (1, 1e-4)
    ]
    alarms = sum(raises(checker, planted.make_problem(seed), None) for seed in range(200))
    return [*(f"{count} of {len(planted.MISTAKES)}" for count in caught), f"{alarms} of 200"]


def speed(sizes: tuple[int, ...], with_torch: bool) -> list[str]:
    rng = np.random.default_rng(0)
    params = random_like(mlp.init, mlp.Config(sizes[0], sizes[-1], sizes[1:-1], "tanh"), rng)
    params = jax.tree.map(lambda leaf: leaf / len(leaf) ** 0.5, params)
    batch = rng.normal(size=(32, sizes[0])), rng.integers(sizes[-1], size=32)
    check = partial(
        gradients.assert_correct,
        lambda params, batch: mlp.loss(params, batch).sum(),
        params,
        batch,
        manual=jax.jit(gradients.mlp.backward),
    )
    count = sum(a * b + b for a, b in pairwise(sizes))
    row = [f"{count:,}", f"{timed(check)[1]:.2f}", f"{timed(check, 5)[1]:.3f}"]
    if not with_torch:
        return [*row, "not run"]
    x, y = map(torch.tensor, batch)

    def torch_loss(w1, b1, w2, b2):
        return torch.nn.functional.cross_entropy(
            torch.tanh(x @ w1 + b1) @ w2 + b2, y, reduction="sum"
        )

    tensors = [torch.tensor(leaf, requires_grad=True) for leaf in jax.tree.leaves(params)]
    return [*row, f"{timed(lambda: torch.autograd.gradcheck(torch_loss, tensors), 3)[1]:.2f}"]


def main() -> None:
    warnings.simplefilter("ignore")
    print(describe_machine("torch"), end="\n\n")
    header = ["MLP parameters", "jaxnlp, first call (s)", "jaxnlp, again (s)", "torch (s)"]
    print(markdown_table(header, [speed((89, 100, 10), True), speed((990, 1000, 10), False)]))
    with jax.enable_x64():
        rows = [[name, *power(checker)] for name, checker in CHECKERS.items()]
    header = ["Checker", "Mistakes caught", "In a small loss", "False alarms"]
    print(f"\n{markdown_table(header, rows)}")


if __name__ == "__main__":
    main()
