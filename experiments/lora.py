"""Trains a LoRA adapter (Hu and others, 2021) for a sentence encoder, with no change to jaxnlp.

    python experiments/lora.py DATA OUT [--encoder NAME] [--steps N]

Each attention projection W becomes W + B A, and only the thin matrices A and B learn. DATA is a
table of labelled texts. The merged encoder is saved in OUT, which sentence-transformers loads too.
"""

import argparse
import math

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxnlp
from jaxnlp import encoders, training
from jaxnlp.files import read_labelled
from jaxnlp.models import sentence

RANK = 8


def init(key, model):
    """B starts at zero, so that training starts from the pretrained model."""
    width, keys = model.encoder.config.width, jax.random.split(key, len(model.encoder.layers))
    return [
        {"a": jax.random.normal(key, (RANK, width)) / width**0.5, "b": jnp.zeros((3 * width, RANK))}
        for key in keys
    ]


def merge(params):
    """Returns the `SentenceModel` with each adapter added to its layer's weight."""
    model, layers = jax.lax.stop_gradient(params["model"]), []
    for layer, adapter in zip(model.encoder.layers, params["adapters"], strict=True):
        weight = layer.qkv.weight + adapter["b"] @ adapter["a"]
        layers.append(layer.replace(qkv=layer.qkv.replace(weight=weight)))
    return model.replace(encoder=model.encoder.replace(layers=tuple(layers)))


def loss(params, batch, key):
    return sentence.contrastive_loss(merge(params), batch)


def neighbour_accuracy(encoder, texts, labels, is_held_out):
    """Returns how often a held-out text's nearest training text has its label."""
    vectors = encoder.encode(texts)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors[is_held_out] @ vectors[~is_held_out].T).argmax(1)
    return np.mean(labels[~is_held_out][nearest] == labels[is_held_out])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out")
    parser.add_argument("--encoder", default=encoders.DEFAULT_MODEL)
    parser.add_argument("--steps", type=int, default=50)
    options = parser.parse_args(arguments)

    texts, labels = map(np.array, read_labelled(options.data))
    is_held_out = np.random.default_rng(0).random(len(texts)) < 0.2
    encoder = encoders.load(options.encoder)
    epochs = math.ceil(32 * options.steps / len(texts))
    batches = encoders.label_batches(
        encoder, texts[~is_held_out], labels[~is_held_out], batch_size=32, epochs=epochs
    )
    params = {"model": encoder.model, "adapters": init(jax.random.key(0), encoder.model)}
    optimizer = training.freeze(optax.adam(training.warmup_schedule(1e-2, options.steps)), "model")
    result = jaxnlp.fit(
        loss, params, optimizer, batches, steps=options.steps, callbacks=[training.ProgressBar()]
    )
    adapted = encoder.replace(params=merge(result.params).encoder)
    adapted.save(options.out)
    for name, each in [("before", encoder), ("after", adapted)]:
        print(
            f"held-out accuracy {name}: {neighbour_accuracy(each, texts, labels, is_held_out):.3f}"
        )


if __name__ == "__main__":
    main()
