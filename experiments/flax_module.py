"""A Flax NNX module, with BatchNorm and dropout, trained by `jaxnlp.fit`."""

import numpy as np
import optax
from flax import nnx

import jaxnlp


class Network(nnx.Module):
    def __init__(self, rngs: nnx.Rngs):
        self.hidden = nnx.Linear(2, 32, rngs=rngs)
        self.norm = nnx.BatchNorm(32, momentum=0.9, rngs=rngs)
        self.dropout = nnx.Dropout(0.1)
        self.output = nnx.Linear(32, 2, rngs=rngs)

    def __call__(self, x, rngs=None):
        return self.output(self.dropout(nnx.relu(self.norm(self.hidden(x))), rngs=rngs))


def rings(count, rng):
    x = rng.normal(size=(count, 2))
    return x, (np.hypot(*x.T) > 1.2).astype(int)


def main():
    rng, network = np.random.default_rng(0), Network(nnx.Rngs(0))
    graph, params, statistics = nnx.split(network, nnx.Param, nnx.BatchStat)

    def loss(params, batch, key, statistics):
        module = nnx.merge(graph, params, statistics, copy=True)
        logits = module(batch[0], nnx.Rngs(dropout=key))
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch[1])
        return losses, {}, nnx.state(module, nnx.BatchStat)

    result = jaxnlp.fit(
        loss, params, optax.adam(0.01), rings(2000, rng), epochs=10, model_state=statistics
    )
    nnx.update(network, result.params, result.model_state)
    network.eval()
    x, y = rings(1000, rng)
    print(f"test accuracy {np.mean(network(x).argmax(-1) == y):.3f}")


if __name__ == "__main__":
    main()
