"""What can be checked without a GPU: which attention is lowered, and what it is given."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxnlp.encoders import running
from jaxnlp.encoders.fine_tuning import for_training
from jaxnlp.gradients.cases import random_like
from jaxnlp.models import encoder, fused_attention

KERNEL = "__cudnn$fmha"


@pytest.fixture
def ampere(monkeypatch):
    """JAX's own checks of types and shapes still run."""
    monkeypatch.setattr(fused_attention, "has_ampere_gpu", lambda: True)
    cudnn = "jax._src.cudnn.fused_attention_stablehlo"
    monkeypatch.setattr(f"{cudnn}.check_cudnn_version", lambda: 91100)
    yield
    jax.clear_caches()


def lowered_step(platform="cuda", dtype="bfloat16", length=6, dropout=0, remat=False, **sizes):
    config = encoder.Config(9, **{"width": 16, "heads": 2, "layers": 1, "feed_forward": 8} | sizes)

    def step(key, tokens):
        params = running.cast(encoder.init(key, config), dtype)
        params = for_training(params, dropout=dropout, remat=remat)
        return jax.grad(lambda params: encoder.apply(params, tokens, key).sum())(params)

    tokens = encoder.Tokens(*np.ones((4, 3, length), np.int32))
    traced = jax.jit(step).trace(jax.random.key(0), tokens)
    return traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.slow
@pytest.mark.usefixtures("ampere")
@pytest.mark.parametrize("options", [{}, {"remat": True}])
def test_both_passes_are_fused_on_a_recent_gpu(options):
    text = lowered_step(**options)
    assert f"{KERNEL}ScaleBiasSoftmax(" in text.replace('"', "")
    assert f"{KERNEL}ScaleBiasSoftmaxBackward" in text


@pytest.mark.slow
@pytest.mark.usefixtures("ampere")
@pytest.mark.parametrize(
    "options",
    [
        {"platform": "cpu"},
        {"dtype": "float32"},
        {"length": 7},
        {"heads": 4},
        {"width": 136, "heads": 1},
        {"dropout": 0.1},
        {"distance_buckets": 32},
    ],
    ids=str,
)
def test_attention_is_plain_where_a_condition_fails(options):
    assert KERNEL not in lowered_step(**options)


@pytest.mark.parametrize(
    ("capability", "found"), [("7.5", 0), ("8.0", 1), ("12.0", 1), ("gfx90a", 0)]
)
def test_only_recent_nvidia_gpus_count(capability, found, monkeypatch):
    assert not fused_attention.has_ampere_gpu()
    device = type("Device", (), {"compute_capability": capability})
    monkeypatch.setattr(fused_attention, "usable_devices", lambda: [device])
    assert fused_attention.has_ampere_gpu() == found


def test_the_kernel_is_asked_for_the_same_attention(monkeypatch):
    plain = jax.nn.dot_product_attention
    monkeypatch.setattr(
        jax.nn, "dot_product_attention", lambda *qkv, mask, implementation: plain(*qkv, mask=mask)
    )
    config = encoder.Config(9, width=16, heads=2)
    qkv = np.random.default_rng(0).standard_normal((2, 6, 48), "f4")
    segments = np.array([[1, 1, 2, 2, 2, 0], [1, 1, 1, 1, 0, 0]])

    @jax.jit
    def both(qkv):
        fused = fused_attention.attention(qkv, encoder.may_attend(segments), 2, jnp.float32)
        return fused, encoder.attention(qkv, segments, config)

    np.testing.assert_allclose(*both(qkv), atol=1e-5)


@pytest.mark.slow
def test_remat_keeps_a_fraction_of_the_activations():
    config = encoder.Config(9, width=16, heads=2, layers=3, feed_forward=64)
    params = random_like(encoder.init, config, np.random.default_rng(0))
    tokens = encoder.Tokens(*np.ones((4, 8, 64), np.int32))

    def kept(params):
        backward = jax.eval_shape(
            lambda p: jax.vjp(lambda p: encoder.apply(p, tokens), p)[1], params
        )
        return sum(leaf.size for leaf in jax.tree.leaves(backward))

    assert kept(params.with_config(remat=True)) < kept(params) / 5
