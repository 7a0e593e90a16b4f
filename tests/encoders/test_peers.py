"""Vectors and losses beside those of sentence-transformers."""

from itertools import pairwise

import numpy as np
import optax
import pytest

from jaxnlp import encoders
from jaxnlp.encoders.families import FAMILIES
from jaxnlp.errors import JaxnlpWarning
from jaxnlp.files import read_labelled
from jaxnlp.models import pooling
from jaxnlp.models.encoder import distance_bias
from tests.encoders import tiny

pytestmark = pytest.mark.heavy

ACTIVATIONS = ["linear.Identity", "activation.Tanh", "activation.ReLU", "activation.GELU"]


@pytest.fixture
def peer():
    library = pytest.importorskip("sentence_transformers")
    return lambda name: library.SentenceTransformer(str(name), device="cpu")


def random_modules(rng):
    modes = rng.choice(pooling.MODES, rng.integers(1, 4), replace=False).tolist()
    widths = [tiny.WIDTH * len(modes), *rng.integers(8, 20, rng.integers(3)).tolist()]
    dense = [
        {
            "in_features": inputs,
            "out_features": outputs,
            "bias": bool(rng.integers(2)),
            "activation_function": f"torch.nn.modules.{rng.choice(ACTIVATIONS)}",
        }
        for inputs, outputs in pairwise(widths)
    ]
    general = {"prompts": {"query": "who won: "}, "truncate_dim": [None, 6][rng.integers(2)]}
    return {
        "pooling": {"pooling_mode": modes, "include_prompt": bool(rng.integers(2))},
        "dense": dense,
        "normalize": bool(rng.integers(2)),
        "general": general | {"default_prompt_name": [None, "query"][rng.integers(2)]},
    }


@pytest.mark.parametrize(("number", "family"), list(enumerate(FAMILIES)))
def test_any_modules_on_each_family_match_as_published_and_as_saved_by_either(
    number, family, peer, tmp_path, cases
):
    texts = tiny.made_up_texts([0, 1, 5, 9, 40, 40, 70, 150, 300])
    for seed in cases(2):
        folder, ours, theirs = (tmp_path / f"{name} {seed}" for name in ("start", "ours", "theirs"))
        tiny.write_with_transformers(folder, family)
        reference = peer(
            tiny.add_modules(folder, **random_modules(np.random.default_rng([number, seed])))
        )
        reference.save(str(theirs), create_model_card=False)
        expected = reference.encode(texts)
        for each in (folder, theirs):
            encoder = encoders.load(each, dtype="float32")
            with pytest.warns(JaxnlpWarning, match="1 of 9 texts"):
                found = encoder.encode(texts)
            np.testing.assert_allclose(found, expected, atol=1e-4 * np.ptp(expected))
        prompted = encoder.encode(texts[:4], prompt="to ")
        np.testing.assert_allclose(prompted, reference.encode(texts[:4], prompt="to "), atol=1e-3)
        encoder.save(ours)
        np.testing.assert_allclose(peer(ours).encode(texts), expected, atol=1e-5)


def test_distances_fall_into_mpnets_buckets():
    torch = pytest.importorskip("torch")
    from transformers.models.mpnet.modeling_mpnet import MPNetEncoder

    expected = MPNetEncoder.relative_position_bucket(torch.arange(512) - torch.arange(512)[:, None])
    np.testing.assert_array_equal(distance_bias(np.arange(32)[:, None], 512)[0], expected)


def test_training_on_pairs_takes_pytorchs_steps(peer, tmp_path):
    torch = pytest.importorskip("torch")
    tiny.write_with_transformers(tmp_path, "mpnet")
    folder = tiny.add_modules(tmp_path, dense=[{"in_features": 32, "out_features": 8}])
    texts = tiny.made_up_texts(range(3, 15))
    pairs = list(zip(texts[:6], texts[6:], strict=True))
    tuned = encoders.train(pairs, model=folder, epochs=3, dropout=0, optimizer=optax.adam(1e-3))

    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    model, losses = peer(folder).eval(), []
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(3):
        features = [model.tokenize(side) for side in (texts[:6], texts[6:])]
        loss = MultipleNegativesRankingLoss(model)(features, None)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    np.testing.assert_allclose([r["loss"] for r in tuned.checkpoint.history], losses, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::jaxnlp.errors.JaxnlpWarning")
@pytest.mark.parametrize(
    "name",
    [
        encoders.DEFAULT_MODEL,
        "sentence-transformers/all-mpnet-base-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_published_models_give_the_same_vectors_under_defaults(name, peer, data_folder):
    texts = ["", " Ça va?  The ﬁne… ½ of 東京's 1,234\r\nRe\u0301sumés 🎉 "]
    texts += ["\0\u200b\t", "x" * 300]
    for file in ("banking77/test.csv", "tweets_es/test.csv"):
        texts += read_labelled(data_folder / "classify" / file).texts[:600:75]
    texts += [" ".join(texts[4:12]), " ".join(texts * 2)]
    theirs = peer(name).encode(texts, batch_size=2)
    for dtype in ("float32", "bfloat16"):  # each is the default on some hardware
        ours = encoders.load(name, dtype=dtype).encode(texts)
        lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
        lowest = ((ours * theirs).sum(1) / np.prod(lengths, axis=0)).min()
        print(f"lowest cosine in {dtype}: {lowest:.6f}")
        assert lowest >= 0.9999
        np.testing.assert_allclose(*lengths, rtol=0.005)
