"""Gradient checks, and what the loop costs beside the bare step."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from measuring import Case, side


def gradients(folder: Path) -> Iterator[Case]:
    """torch perturbs each parameter in turn, which takes minutes for the largest network."""
    for sizes in ([9, 9, 2], [89, 100, 10], [190, 500, 10]):
        count = sum(a * b + b for a, b in pairwise(sizes))
        peers = [side("jax check_grads", "gradients.jax_check", sizes)]
        peers += [side("torch gradcheck", "gradients.torch_check", sizes)] * (count < 20_000)
        ours = side("jaxnlp", "gradients.jaxnlp_check", sizes)
        for peer in peers:
            name, command = f"{count:,} parameters", ["gradcheck", "mlp"] * (count < 1000)
            yield Case("Check gradients", name, ours, [peer], command)


def loop(folder: Path) -> Iterator[Case]:
    for name, problem in [
        ("MLP 4-8-2, 20,000 steps", ([4, 8, 2], 8, 2000)),
        ("MLP 256-512-512-10, 400 steps", ([256, 512, 512, 10], 256, 40)),
    ]:
        ours = side("jaxnlp", "loop.jaxnlp_fit", *problem)
        on_device = side("jaxnlp", "loop.jaxnlp_fit", *problem, True)
        scan = side("bare `lax.scan`", "loop.bare_scan", *problem)
        yield Case("`fit`", name, ours, [scan])
        yield Case("`fit`, data on the device", name, on_device, [scan])
        yield Case("`fit`", name, ours, [side("Python loop", "loop.python_loop", *problem)])
    for rows in (10_000, 2_000_000, 16_000_000):
        ours = side("jaxnlp", "loop.sparse_steps", rows, 1000)
        yield Case("1,000 row-sparse steps of 256 ids", f"{rows:,} rows", ours, [])
