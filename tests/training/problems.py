"""Small training problems that the loop's tests share."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh


def mesh_of(count):
    return Mesh(np.array(jax.devices("cpu")[:count]), ("batch",))


def regression(count=33, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 3)).astype(np.float32)
    y = (x @ [1.0, -2.0, 0.5] + 0.3 + 0.1 * rng.normal(size=count)).astype(np.float32)
    return {"w": jnp.zeros(3), "b": jnp.zeros(())}, {"x": x, "y": y}


def squared(params, batch, key):
    return (batch["x"] @ params["w"] + params["b"] - batch["y"]) ** 2


def mean_squared(params, batch, key):
    return squared(params, batch, key).mean()


def noisy(params, batch, key):
    keep = jax.random.bernoulli(key, 0.8, batch["x"].shape)
    return squared(params, {**batch, "x": batch["x"] * keep}, key)


def lookup_problem(count=50, rows=12, seed=0):
    """Each example names four rows of a small table, so ids repeat within and across examples."""
    rng = np.random.default_rng(seed)
    params = {
        "table": rng.normal(size=(rows, 3)).astype(np.float32),
        "head": rng.normal(size=3).astype(np.float32),
    }
    data = {"ids": rng.integers(rows, size=(count, 4)), "y": rng.normal(size=count).astype("f4")}
    return params, data


def lookup_loss(params, batch, key, pool=lambda rows: rows.sum(1)):
    return (jnp.tanh(pool(params["table"][batch["ids"]])) @ params["head"] - batch["y"]) ** 2
