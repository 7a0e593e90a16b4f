"""A small network with a NumPy backward pass into which mistakes can be planted, one at a time.

embeddings -> masked mean -> tanh layer + skip -> dropout -> ReLU layer -> softmax, with L2
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

L2, KEEP = 1e-3, 0.75

MISTAKES = [
    "wrong sign",
    "wrong sign in one bias",
    "sum for mean",
    "mean taken twice",
    "mean over n - 1",
    "1% too large",
    "0.01% too large",
    "square matrix transposed",
    "weight not transposed on the way back",
    "reshaped, not transposed",
    "repeated ids counted once",
    "padding not masked",
    "L2 left out",
    "L2 without its factor of 2",
    "skip connection left out",
    "tanh slope left out",
    "tanh slope from its input",
    "ReLU mask left out",
    "dropout mask left out",
    "dropout scale left out",
    "labels off by one",
    "last example dropped",
    "bias from the first example only",
    "two gradients swapped",
    "one entry wrong",
    "one parameter all zero",
    "bias with an extra axis",
    "a NaN",
]


@dataclass(frozen=True)
class Problem:
    params: dict[str, np.ndarray]
    data: dict[str, np.ndarray]


def make_problem(seed: int, *, scale: float | None = None, at_kink: bool | None = None) -> Problem:
    """Sizes, precision, the loss's scale and whether ReLUs sit at zero all vary with the seed."""
    rng = np.random.default_rng(seed)
    words, dim, hidden, classes, batch = [(9, 4, 6, 3, 6), (40, 8, 12, 5, 9)][seed % 2]
    shapes = {"table": (words, dim), "w1": (dim, dim), "b1": dim, "w2": (dim, hidden), "b2": hidden}
    shapes |= {"w3": (hidden, classes), "b3": classes, "gain": dim}
    dtype = np.float32 if seed % 3 == 0 else np.float64
    params = {name: rng.normal(0, 0.7, shape).astype(dtype) for name, shape in shapes.items()}
    data = {
        "ids": rng.integers(words, size=(batch, 4)),
        "real": np.arange(4) < rng.integers(1, 5, (batch, 1)),
        "kept": rng.random((batch, dim)) < KEEP,
        "labels": rng.integers(classes, size=batch),
        "scale": np.array(10.0 ** rng.integers(-6, 4) if scale is None else scale),
    }
    data["ids"][1], data["real"][1], data["real"][2, -1] = data["ids"][1, 0], True, False
    if seed % 5 == 4 if at_kink is None else at_kink:
        params["b2"][:], data["kept"][0] = 0, False
    return Problem(params, data)


def _forward(params: Any, data: Any, xp: Any) -> dict[str, Any]:
    share = data["real"] / data["real"].sum(1, keepdims=True)
    mean = (params["table"][data["ids"]] * share[..., None]).sum(1)
    z1 = mean @ params["w1"] + params["b1"]
    mixed = xp.tanh(z1) + mean * params["gain"]
    dropped = mixed * data["kept"] / KEEP
    z2 = dropped @ params["w2"] + params["b2"]
    hidden = xp.maximum(z2, 0)
    logits = hidden @ params["w3"] + params["b3"]
    return dict(share=share, mean=mean, z1=z1, dropped=dropped, z2=z2, hidden=hidden, logits=logits)  # noqa: C408


def loss(params: Any, data: Any) -> jax.Array:
    log_p = jax.nn.log_softmax(_forward(params, data, jnp)["logits"])
    cross_entropy = -log_p[jnp.arange(len(log_p)), data["labels"]].mean()
    return data["scale"] * (cross_entropy + L2 * (params["w3"] ** 2).sum())


def backward(params: Any, data: Any, mistake: str | None = None) -> dict[str, np.ndarray]:
    def unless(name: str, right: Any, wrong: Any) -> Any:
        return wrong if mistake == name else right

    params = {name: np.asarray(value) for name, value in params.items()}
    seen, batch = _forward(params, data, np), len(data["labels"])
    p = np.exp(seen["logits"] - seen["logits"].max(1, keepdims=True))
    labels = unless("labels off by one", data["labels"], data["labels"] - 1)
    d_logits = p / p.sum(1, keepdims=True) - np.eye(p.shape[1])[labels]
    d_logits /= {"sum for mean": 1, "mean taken twice": batch**2, "mean over n - 1": batch - 1}.get(
        mistake, batch
    )
    d_logits[-1] *= unless("last example dropped", 1, 0)
    decay = {"L2 left out": 0, "L2 without its factor of 2": L2}.get(mistake, 2 * L2)
    grads = {"w3": seen["hidden"].T @ d_logits + decay * params["w3"], "b3": d_logits.sum(0)}

    d_z2 = d_logits @ params["w3"].T * unless("ReLU mask left out", seen["z2"] > 0, 1)
    grads["w2"] = unless(
        "reshaped, not transposed",
        seen["dropped"].T @ d_z2,
        (d_z2.T @ seen["dropped"]).reshape(params["w2"].shape),
    )
    grads["b2"] = unless("bias from the first example only", d_z2, d_z2[:1]).sum(0)
    d_mixed = d_z2 @ params["w2"].T * unless("dropout mask left out", data["kept"], 1)
    d_mixed /= unless("dropout scale left out", KEEP, 1)

    slope = 1 - unless("tanh slope from its input", np.tanh(seen["z1"]), seen["z1"]) ** 2
    d_z1 = d_mixed * unless("tanh slope left out", slope, 1)
    grads["w1"] = unless("square matrix transposed", seen["mean"].T @ d_z1, d_z1.T @ seen["mean"])
    grads["b1"] = d_z1.sum(0) * unless("wrong sign in one bias", 1, -1)
    grads["gain"] = (d_mixed * seen["mean"]).sum(0) * unless("one parameter all zero", 1, 0)
    d_mean = d_z1 @ unless("weight not transposed on the way back", params["w1"].T, params["w1"])
    d_mean += d_mixed * params["gain"] * unless("skip connection left out", 1, 0)

    share = unless("padding not masked", seen["share"], np.full(data["ids"].shape, 0.25))
    grads["table"] = np.zeros(params["table"].shape)
    if mistake == "repeated ids counted once":
        grads["table"][data["ids"]] += share[..., None] * d_mean[:, None]
    else:
        np.add.at(grads["table"], data["ids"], share[..., None] * d_mean[:, None])

    if mistake == "two gradients swapped":
        grads["b1"], grads["gain"] = grads["gain"], grads["b1"]
    grads["w2"][2, 3] += unless("one entry wrong", 0, 0.01 * abs(grads["w2"]).max())
    grads["w1"][0, 0] *= unless("a NaN", 1, np.nan)
    grads["b3"] = unless("bias with an extra axis", grads["b3"], grads["b3"][:, None])
    factor = {"wrong sign": -1, "1% too large": 1.01, "0.01% too large": 1.0001}.get(mistake, 1)
    return {name: factor * data["scale"] * grad for name, grad in grads.items()}
