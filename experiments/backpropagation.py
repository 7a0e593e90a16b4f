"""The textbook network: inputs in [0, 1], z = Wx, a sigmoid, and squared error against a target.

    python experiments/backpropagation.py [--figure FILE]

The weights change after each example, epoch after epoch, by the hand-written backward pass.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import optax
from matplotlib.figure import Figure

import jaxnlp
from jaxnlp import gradients
from jaxnlp.models import mlp
from jaxnlp.training import Examples, Result

INPUTS = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
XOR = np.array([[0.0], [1.0], [1.0], [0.0]])
BY_HAND = gradients.mlp.squared_error_backward
OPTIMIZER, EPOCHS = optax.sgd(2.0), 4000


def start(hidden: tuple[int, ...]) -> mlp.MLP:
    return mlp.init(jax.random.key(0), mlp.Config(2, 1, hidden, "sigmoid"))


def total_error(params: mlp.MLP, batch: tuple[np.ndarray, np.ndarray]) -> jax.Array:
    return mlp.squared_error_loss(params, batch).sum()


def train(hidden: tuple[int, ...], rows: slice = slice(None), gradient=BY_HAND) -> Result:
    one_at_a_time = Examples((INPUTS[rows], XOR[rows]), size=1, shuffle=False)
    arguments = mlp.squared_error_loss, start(hidden), OPTIMIZER, one_at_a_time
    return jaxnlp.fit(*arguments, epochs=EPOCHS, gradient=gradient)


def show(title: str, result: Result) -> list[float]:
    outputs = jax.nn.sigmoid(mlp.apply(result.params, INPUTS))[:, 0]
    errors = mlp.squared_error_loss(result.params, (INPUTS, XOR))
    print(f"\n{title}\n  input    target  output  error")
    for x, (target,), output, error in zip(INPUTS, XOR, outputs, errors, strict=True):
        print(f"  {x}  {target:6.0f}  {output:6.3f}  {error:.5f}")
    print(f"  {int(np.sum(errors < 0.05))} of 4 right")
    return [record["loss"] for record in result.history]


def difference_errors(steps: np.ndarray, dtype: type) -> dict[str, list[float]]:
    """The relative error of each kind of finite difference, for one weight."""
    params, batch = jax.tree.map(lambda a: np.asarray(a, dtype), (start((4,)), (INPUTS, XOR)))
    truth = float(BY_HAND(params, batch).layers[1].weight[0, 0])

    def loss(step: float) -> float:
        moved = jax.tree.map(np.copy, params)
        moved.layers[1].weight[0, 0] += step
        return float(total_error(moved, batch))

    slopes = {
        "forward": [(loss(h) - loss(0)) / h for h in steps],
        "central": [(loss(h) - loss(-h)) / (2 * h) for h in steps],
    }
    return {kind: [abs(slope / truth - 1) for slope in found] for kind, found in slopes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, default=Path("figures/backpropagation.png"))
    path = parser.parse_args().figure
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    learning, agreement, differences = figure.subplots(1, 3)

    runs = {
        "repeating [0, 1] alone": train((4,), slice(1, 2)),
        "XOR, one layer": train(()),
        "XOR, a hidden layer": train((4,)),
    }
    curves = {title: show(title, result) for title, result in runs.items()}
    for title, curve in curves.items():
        learning.loglog(np.arange(1, EPOCHS + 1), curve, label=title)
    learning.set(title="Error on the examples trained on", xlabel="epoch")

    by_hand, automatic = runs["XOR, a hidden layer"], train((4,), gradient=None)
    gap = np.abs(by_hand.losses - automatic.losses).max()
    print(f"\nBy hand and by jax.grad, {len(by_hand.losses):,} losses differ by at most {gap:.1e}")
    agreement.semilogy(curves["XOR, a hidden layer"], linewidth=5, alpha=0.4, label="by hand")
    agreement.semilogy([record["loss"] for record in automatic.history], "k--", label="jax.grad")
    agreement.set(title="The two learning curves", xlabel="epoch")

    print("\nFinite differences: the best step, and the relative error there")
    steps = np.logspace(-13, 0, 40)
    for dtype in (np.float32, np.float64):
        for kind, errors in difference_errors(steps, dtype).items():
            name = f"{kind}, {dtype.__name__}"
            print(f"  {name:18}{steps[np.argmin(errors)]:8.0e}{min(errors):8.0e}")
            differences.loglog(steps, errors, ".-", label=name)
    differences.set(title="Finite differences: relative error", xlabel="step size")

    print(f"\n{gradients.check(total_error, start((4,)), (INPUTS, XOR), manual=BY_HAND)}")
    for axes in figure.axes:
        axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"\nWrote {path}")


if __name__ == "__main__":
    with jax.enable_x64():
        main()
