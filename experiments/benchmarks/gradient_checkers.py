"""The mistakes that `gradients.check`, JAX's `check_grads` and torch's `gradcheck` catch.

    python experiments/benchmarks/gradient_checkers.py

The first table plants each mistake in a small network, once with a loss of ordinary size and once
with one 10,000 times smaller. The second plants mutations in NumPy layers, which every checker
gets as a custom backward rule, in settings of one awkward kind at a time.

The peers get float64 and their default tolerances. Any exception counts as an alarm.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import planted_layers as layers
import planted_mistakes as planted
import torch
from harness import describe_machine, markdown_table
from jax.test_util import check_grads

from jaxnlp import gradients

compiled_loss = jax.jit(planted.loss)


class Subject(NamedTuple):
    """What is checked: `f(params)`, and `backward(params, cotangent)`, which may be wrong.

    The peers take `backward` only as a custom rule. jaxnlp takes it as `manual=` if `is_manual`.
    """

    f: Callable[..., Any]
    backward: Callable[..., Any]
    params: dict[str, np.ndarray]
    is_manual: bool = False


def network(problem: planted.Problem, mistake: str | None) -> Subject:
    def backward(params: Any, d_loss: Any = 1.0) -> Any:
        grads = planted.backward(params, problem.data, mistake)
        return {name: d_loss * grad for name, grad in grads.items()}

    loss = partial(compiled_loss, data=problem.data)
    return Subject(loss, backward, problem.params, is_manual=True)


def layer(setting: layers.Setting, mutation: str | None) -> Subject:
    def in_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *trees: function(*jax.tree.map(np.asarray, trees))

    backward = partial(setting.backward, mutation=mutation)
    return Subject(in_numpy(setting.f), in_numpy(backward), setting.params())


def in_float64(params: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.astype(float), params)


def ours(subject: Subject) -> str:
    if subject.is_manual:
        report = gradients.check(subject.f, subject.params, manual=subject.backward)
    else:
        report = gradients.check(
            layers.with_custom_rule(subject.f, subject.backward), subject.params
        )
    verdict = report.verdict()
    return {"OK": "pass", "FAILED": "alarm", "INCONCLUSIVE": "untested"}[verdict.split(":")[0]]


def jax_checker(subject: Subject) -> str:
    wrapped = layers.with_custom_rule(subject.f, subject.backward)
    check_grads(wrapped, (in_float64(subject.params),), order=1, modes=["rev"])
    return "pass"


def torch_checker(subject: Subject) -> str:
    class Wrapped(torch.autograd.Function):
        @staticmethod
        def forward(context, *tensors):
            arrays = [tensor.numpy().copy() for tensor in tensors]
            context.params = dict(zip(subject.params, arrays, strict=True))
            outputs, context.structure = jax.tree.flatten(subject.f(context.params))
            return tuple(torch.tensor(np.array(output)) for output in outputs)

        @staticmethod
        def backward(context, *weights):
            cotangent = context.structure.unflatten([weight.numpy() for weight in weights])
            grads = subject.backward(context.params, cotangent)
            return tuple(torch.tensor(grads[name]) for name in subject.params)

    params = in_float64(subject.params)
    tensors = [torch.tensor(params[name], requires_grad=True) for name in subject.params]
    torch.autograd.gradcheck(Wrapped.apply, tensors)
    return "pass"


CHECKERS = {
    "**jaxnlp**": ours,
    "jax.test_util.check_grads": jax_checker,
    "torch.autograd.gradcheck": torch_checker,
}


def outcomes(checker: Callable[[Subject], str], subjects: list[Subject]) -> Counter[str]:
    """Counts the subjects that get "pass", "alarm" and "untested"."""
    counts: Counter[str] = Counter()
    for subject in subjects:
        try:
            counts[checker(subject)] += 1
        except (AssertionError, RuntimeError, ValueError, TypeError):
            counts["alarm"] += 1
    return counts


def alarms(checker: Callable[[Subject], str], subjects: list[Subject]) -> str:
    counts = outcomes(checker, subjects)
    text = f"{counts['alarm']} of {len(subjects)}"
    return f"{text} ({counts['untested']} untested)" if counts["untested"] else text


def network_table(correct: int) -> str:
    columns = [
        [network(planted.make_problem(1, scale=scale), mistake) for mistake in planted.MISTAKES]
        for scale in (1, 1e-4)
    ]
    columns.append([network(planted.make_problem(seed), None) for seed in range(correct)])
    rows = [
        [name, *(alarms(checker, subjects) for subjects in columns)]
        for name, checker in CHECKERS.items()
    ]
    return markdown_table(["Checker", "Mistakes caught", "In a small loss", "False alarms"], rows)


def layers_table(count: int) -> str:
    rows, by_seed = [], [layers.settings_by_kind(seed) for seed in range(count)]
    for kind in by_seed[0]:
        settings = [each[kind] for each in by_seed]
        mutants = [layer(each, each.mutation(is_custom_rule=True)) for each in settings]
        correct = [layer(each, None) for each in settings]
        for name, checker in CHECKERS.items():
            rows.append([kind, name, alarms(checker, mutants), alarms(checker, correct)])
    return markdown_table(["Kind", "Checker", "Mistakes caught", "False alarms"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=200, help="correct networks to check")
    parser.add_argument("--layers", type=int, default=24, help="settings of each kind")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(describe_machine("torch"))
    with jax.enable_x64():
        print(f"\n{network_table(options.networks)}", flush=True)
        print(f"\n{layers_table(options.layers)}")


if __name__ == "__main__":
    main()
