"""Common layers with backward passes by hand, in the settings that mislead gradient checkers.

A `Setting` chooses the layer, its mask, its scales, its precision and the form of its result.
Any of the `MUTATIONS` can then be planted in its backward pass.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

MUTATIONS = [
    "wrong sign",
    "doubled",
    "1% too large",
    "one parameter all zero",
    "one entry half as large again",
    "entries in reverse order",
    "cotangent ignored",
    "cotangent in reverse order",
]


def _logsumexp(z: Any, xp: Any) -> Any:
    top = z.max(-1, keepdims=True)
    return top + xp.log(xp.exp(z - top).sum(-1, keepdims=True))


def _softmax(z: Any, xp: Any) -> Any:
    return xp.exp(z - _logsumexp(z, xp))


# Each layer returns its output, and a function from that output's cotangent to the gradient.


def log_softmax(p: Any, xp: Any) -> Any:
    z = p["scores"] + p["bias"]

    def backward(d_y: Any) -> Any:
        d_z = d_y - _softmax(z, xp) * d_y.sum(-1, keepdims=True)
        return {"scores": d_z, "bias": d_z.sum(0)}

    return z - _logsumexp(z, xp), backward


def crf(p: Any, xp: Any) -> Any:
    """The forward algorithm: the log-weight of all the paths that end at each tag."""
    alpha, steps = p["emissions"][0], []
    for emission in p["emissions"][1:]:
        steps.append(alpha + p["scores"])
        alpha = _logsumexp(steps[-1], xp)[:, 0] + emission

    def backward(d_alpha: Any) -> Any:
        d_scores, d_emissions = 0, [d_alpha]
        for step in reversed(steps):
            d_step = _softmax(step, xp) * d_emissions[0][:, None]
            d_scores, d_emissions = d_scores + d_step, [d_step.sum(0), *d_emissions]
        return {"scores": d_scores, "emissions": xp.stack(d_emissions)}

    return alpha, backward


def attention(p: Any, xp: Any) -> Any:
    shares = _softmax(p["x"] @ p["x"].T + p["scores"], xp)

    def backward(d_y: Any) -> Any:
        d_shares = d_y @ p["values"].T
        d_z = shares * (d_shares - (d_shares * shares).sum(-1, keepdims=True))
        return {"x": (d_z + d_z.T) @ p["x"], "scores": d_z, "values": shares.T @ d_y}

    return shares @ p["values"], backward


def relu_network(p: Any, xp: Any) -> Any:
    hidden = p["x"] @ p["w1"]
    if xp is np:
        hidden[hidden < 0] = 0
    else:
        hidden = jax.nn.relu(hidden)

    def backward(d_y: Any) -> Any:
        d_z = d_y @ p["w2"].T * (hidden > 0)
        return {"x": d_z @ p["w1"].T, "w1": p["x"].T @ d_z, "w2": hidden.T @ d_y}

    return hidden @ p["w2"], backward


def layer_norm(p: Any, xp: Any) -> Any:
    centred = p["x"] - p["x"].mean(-1, keepdims=True)
    spread = xp.sqrt((centred**2).mean(-1, keepdims=True) + 1e-3)
    unit = centred / spread

    def backward(d_y: Any) -> Any:
        d_unit = d_y * p["gain"]
        d_x = d_unit - d_unit.mean(-1, keepdims=True)
        d_x = d_x - unit * (d_unit * unit).mean(-1, keepdims=True)
        return {"x": d_x / spread, "gain": (d_y * unit).sum(0)}

    return unit * p["gain"], backward


def saturating_gate(p: Any, xp: Any) -> Any:
    gate = xp.tanh(4 * p["x"])
    return gate * p["gain"], lambda d_y: {
        "x": 4 * d_y * p["gain"] * (1 - gate**2),
        "gain": (d_y * gate).sum(0),
    }


SHAPES = {
    log_softmax: {"scores": (4, 4), "bias": (4,)},
    crf: {"scores": (4, 4), "emissions": (3, 4)},
    attention: {"x": (4, 2), "scores": (4, 4), "values": (4, 3)},
    relu_network: {"x": (4, 5), "w1": (5, 40), "w2": (40, 3)},
    layer_norm: {"x": (2, 6), "gain": (6,)},
    saturating_gate: {"x": (4, 4), "gain": (4,)},
}


@dataclass(frozen=True)
class Setting:
    """A layer as a function `f(params)` with `backward(params, cotangent)`.

    Attributes:
        seed: For the parameters.
        layer: One of `SHAPES`.
        mask: What stands in the forbidden entries of the "scores", if any are.
        scales: Multipliers of the outputs; a pytree's second leaf gets the second.
        units: The sizes of the parameters in turn, which the layer divides out again.
        dtypes: Those in which the parameters come, in turn.
        arithmetic: The dtype to which the layer casts them. The results are cast back.
        result: "number", "array" or "pytree".
        xp: NumPy or `jax.numpy`.
    """

    seed: int
    layer: Any
    mask: float | None = None
    scales: tuple[float, float] = (1.0, 1.0)
    units: tuple[float, ...] = (1.0, 1.0, 1.0)
    dtypes: tuple[str, ...] = ("float64",) * 3
    arithmetic: str = "float64"
    result: str = "number"
    xp: Any = jnp

    def params(self) -> dict[str, np.ndarray]:
        rng, params = np.random.default_rng(self.seed), {}
        parts = zip(SHAPES[self.layer].items(), self.units, self.dtypes, strict=False)
        for (name, shape), unit, dtype in parts:
            params[name] = unit * rng.normal(0, 0.7, shape)
            if name == "scores" and self.mask is not None:
                is_forbidden = (rng.random(shape) < rng.uniform(0.2, 0.8)) & ~np.eye(4, dtype=bool)
                is_forbidden[0, 1], is_forbidden[1, 0], is_forbidden[2, 3] = True, False, False
                params[name][is_forbidden] = self.mask * min(unit, 1)
            params[name] = params[name].astype(jnp.dtype(dtype))
        return params

    def _run(self, params: Any) -> Any:
        """Returns the layer's flat output in float64, and its backward pass."""
        units = dict(zip(SHAPES[self.layer], self.units, strict=False))
        inputs = {name: (params[name] / units[name]).astype(self.arithmetic) for name in units}
        y, backward = self.layer(inputs, self.xp)

        def pull_back(d_y: Any) -> Any:
            size = abs(d_y).max() + 1e-300  # scaled, as losses are, lest float16 underflow
            grads = backward((d_y / size).reshape(y.shape).astype(y.dtype))
            return {name: size * grads[name].astype(float) / units[name] for name in units}

        return y.astype(float).ravel(), pull_back

    def _weights(self, y: Any) -> Any:
        """Returns the weights that sum the outputs to a number. Masked outputs get none."""
        return self.scales[0] * np.cos(np.arange(y.size)) * (y > -1e15)

    def f(self, params: Any) -> Any:
        y, _ = self._run(params)
        if self.result == "number":
            return self._weights(y) @ self.xp.where(y > -1e15, y, 0)
        if self.result == "array":
            return self.scales[0] * y
        return {"head": self.scales[0] * y[:2], "tail": (self.scales[1] * y[2:],)}

    def backward(self, params: Any, cotangent: Any = 1.0, *, mutation: str | None = None) -> Any:
        xp = self.xp
        y, pull_back = self._run(params)
        if mutation == "cotangent ignored":
            cotangent = jax.tree.map(xp.ones_like, cotangent)
        if mutation == "cotangent in reverse order":
            cotangent = jax.tree.map(xp.flip, cotangent)
        if self.result == "number":
            d_y = cotangent * self._weights(y)
        else:
            parts = zip(self.scales, jax.tree.leaves(cotangent), strict=False)
            d_y = xp.concatenate([scale * part for scale, part in parts])
        grads = pull_back(d_y)
        name = sorted(grads)[self.seed % len(grads)]
        return {**grads, name: _mutated(grads[name], mutation, xp)}

    def mutation(self, *, is_custom_rule: bool) -> str:
        """Returns one of the `MUTATIONS`, chosen by the seed among those that make a difference."""
        choices = list(MUTATIONS)
        if self.result == "number":
            choices.remove("cotangent in reverse order")
            if not is_custom_rule:  # a manual gradient of a number is given no cotangent
                choices.remove("cotangent ignored")
        return choices[np.random.default_rng([self.seed, 2]).integers(len(choices))]


def with_custom_rule(f: Any, backward: Any) -> Any:
    """Returns `f(params)` with `backward(params, cotangent)` as its `custom_vjp`."""
    wrapped = jax.custom_vjp(f)
    wrapped.defvjp(lambda x: (f(x), x), lambda x, d_y: (backward(x, d_y),))
    return wrapped


def _mutated(grad: Any, mutation: str | None, xp: Any) -> Any:
    if mutation == "entries in reverse order":
        return xp.flip(grad)
    if mutation == "one entry half as large again":  # the third largest
        place = xp.argsort(abs(grad).ravel())[-3]
        return grad * (1 + 0.5 * (np.arange(grad.size) == place).reshape(grad.shape))
    factors = {"wrong sign": -1, "doubled": 2, "1% too large": 1.01, "one parameter all zero": 0}
    return factors.get(mutation, 1) * grad


def random_setting(seed: int, **fixed: Any) -> Setting:
    """Returns a setting with everything chosen by the seed, apart from the `fixed` fields."""
    rng = np.random.default_rng([seed, 1])

    def choose(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    def scale() -> float:
        return choose(1.0, 10.0 ** rng.integers(-8, 9))

    setting = Setting(
        seed,
        layer=list(SHAPES)[seed % len(SHAPES)],
        mask=choose(None, -np.inf, -1e30),
        scales=(scale(), scale()),
        units=(scale(), scale(), scale()),
        dtypes=tuple(choose("float64", "float32", "bfloat16") for _ in range(3)),
        result=choose("number", "array", "pytree"),
    )
    return replace(setting, **fixed)


def settings_by_kind(seed: int) -> dict[str, Setting]:
    """Returns NumPy layers that are each awkward in one way, and otherwise plain."""
    varied = random_setting(seed)
    plain = Setting(seed, varied.layer, xp=np)
    maskable = replace(plain, layer=[log_softmax, crf, attention][seed % 3])
    return {
        "masks of -inf": replace(maskable, mask=-np.inf),
        "masks of -1e30": replace(maskable, mask=-1e30),
        "scales from 1e-8 to 1e8": replace(plain, scales=varied.scales, units=varied.units),
        "array results": replace(plain, result="array"),
        "pytree results": replace(plain, result="pytree"),
        "mixed dtypes, float32 inside": replace(plain, dtypes=varied.dtypes, arithmetic="float32"),
    }
