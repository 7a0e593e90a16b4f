"""The mistakes that `gradients.check`, JAX's `check_grads` and torch's `gradcheck` catch.

    python experiments/benchmarks/gradient_checkers.py

The peers get float64 and their default tolerances. Each mistake is planted once in a loss of
ordinary size and once in one 10,000 times smaller. Any exception counts as an alarm.
"""

import warnings
from collections.abc import Callable
from functools import partial

import jax
import planted_mistakes as planted
import torch
from harness import describe_machine, markdown_table
from jax.test_util import check_grads

from jaxnlp import gradients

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


def main() -> None:
    warnings.simplefilter("ignore")
    print(describe_machine("torch"))
    with jax.enable_x64():
        rows = [[name, *power(checker)] for name, checker in CHECKERS.items()]
    header = ["Checker", "Mistakes caught", "In a small loss", "False alarms"]
    print(f"\n{markdown_table(header, rows)}")


if __name__ == "__main__":
    main()
