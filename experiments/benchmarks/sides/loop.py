"""`fit` beside the bare step. It shuffles its batches, and the others get them ready."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

import jaxnlp
from jaxnlp.models import mlp
from jaxnlp.training import Table, TrainState, make_step
from sides import Work

OPTIMIZER = optax.adam(1e-3)
EPOCHS = 10


def _problem(sizes: list[int], batch_size: int, batches: int) -> tuple[mlp.MLP, Any]:
    rng, count = np.random.default_rng(0), batch_size * batches
    data = rng.standard_normal((count, sizes[0]), "f4"), rng.integers(sizes[-1], size=count)
    return mlp.init(jax.random.key(0), mlp.Config(sizes[0], sizes[-1], tuple(sizes[1:-1]))), data


def jaxnlp_fit(sizes: list[int], batch_size: int, batches: int, on_device: bool = False) -> Work:
    params, data = _problem(sizes, batch_size, batches)
    if on_device:
        data = jax.device_put(data)
    options = {"batch_size": batch_size, "epochs": EPOCHS}
    return Work(partial(jaxnlp.fit, mlp.loss, params, OPTIMIZER, data, **options))


def _by_hand(params: mlp.MLP, advance: Callable[..., Any], items: list[Any]) -> None:
    state = TrainState.create(params, OPTIMIZER)
    for item in items * EPOCHS:
        state, _ = advance(state, item)
    jax.block_until_ready(state)


def bare_scan(sizes: list[int], batch_size: int, batches: int) -> Work:
    params, data = _problem(sizes, batch_size, batches)
    stacked = jax.device_put(tuple(a.reshape(batches, batch_size, *a.shape[1:]) for a in data))
    scan = jax.jit(partial(jax.lax.scan, make_step(mlp.loss, OPTIMIZER)), donate_argnums=0)
    return Work(partial(_by_hand, params, scan, [stacked]))


def python_loop(sizes: list[int], batch_size: int, batches: int) -> Work:
    params, data = _problem(sizes, batch_size, batches)
    listed = jax.device_put(list(zip(*(np.split(a, batches) for a in data), strict=True)))
    return Work(partial(_by_hand, params, make_step(mlp.loss, OPTIMIZER), listed))


def _lookup_loss(table: jax.Array, ids: jax.Array, key: jax.Array) -> jax.Array:
    return (table[ids].sum(1) - 1) ** 2


def sparse_steps(rows: int, steps: int) -> Work:
    """Steps of 256 ids into a table of 8 columns."""
    ids = jax.device_put(np.random.default_rng(0).integers(rows, size=(steps, 256)))
    step = make_step(_lookup_loss, optax.sgd(0.1), tables=[Table("", "")])
    scan = jax.jit(partial(jax.lax.scan, step), donate_argnums=0)
    states = [TrainState.create(np.zeros((rows, 8), "f4"), optax.sgd(0.1))]
    return Work(lambda: states.append(jax.block_until_ready(scan(states.pop(), ids)[0])))
