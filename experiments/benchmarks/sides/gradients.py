"""Checking the gradient of a tanh MLP on 32 examples, in float64."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from sides import Work


def _problem(sizes: list[int]) -> tuple[list[tuple[np.ndarray, np.ndarray]], tuple[Any, Any]]:
    rng = np.random.default_rng(0)
    layers = [(rng.normal(0, a**-0.5, (a, b)), rng.normal(0, 0.1, b)) for a, b in pairwise(sizes)]
    return layers, (rng.normal(size=(32, sizes[0])), rng.integers(sizes[-1], size=32))


def jaxnlp_check(sizes: list[int]) -> Work:
    import jax

    from jaxnlp import gradients
    from jaxnlp.models import logistic, mlp

    layers, batch = _problem(sizes)
    params = mlp.MLP(tuple(logistic.Linear(*layer) for layer in layers), "tanh")

    def loss(params: mlp.MLP, batch: Any) -> Any:
        return mlp.loss(params, batch).sum()

    manual = jax.jit(gradients.mlp.backward)
    return Work(partial(gradients.assert_correct, loss, params, batch, manual=manual))


def jax_check(sizes: list[int]) -> Work:
    """It compares one random direction, for all the parameters together."""
    import jax
    from jax.test_util import check_grads

    jax.config.update("jax_enable_x64", True)
    layers, (x, y) = _problem(sizes)

    @jax.jit
    def loss(layers: Any) -> Any:
        (w1, b1), (w2, b2) = layers
        logits = jax.numpy.tanh(x @ w1 + b1) @ w2 + b2
        return -jax.nn.log_softmax(logits)[np.arange(len(y)), y].sum()

    return Work(partial(check_grads, loss, (layers,), order=1, modes=["rev"], eps=1e-6))


def torch_check(sizes: list[int]) -> Work:
    import torch

    layers, batch = _problem(sizes)
    x, y = map(torch.tensor, batch)

    def loss(w1: Any, b1: Any, w2: Any, b2: Any) -> Any:
        logits = torch.tanh(x @ w1 + b1) @ w2 + b2
        return torch.nn.functional.cross_entropy(logits, y, reduction="sum")

    tensors = [torch.tensor(array, requires_grad=True) for layer in layers for array in layer]
    return Work(partial(torch.autograd.gradcheck, loss, tensors))
