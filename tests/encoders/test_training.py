import chex
import jax
import numpy as np
import pytest

from experiments import lora
from jaxnlp import encoders
from jaxnlp.errors import JaxnlpError
from jaxnlp.gradients import sentence_cases
from jaxnlp.models import encoder as transformer
from jaxnlp.models import pairs
from tests.encoders import tiny
from tests.gradients.agreement import assert_equals_autodiff
from tests.training.problems import mesh_of


def share_matched(encoder, held):
    firsts, seconds = zip(*held, strict=True)
    nearest = (encoder.encode(firsts) @ encoder.encode(seconds).T).argmax(1)
    return np.mean([seconds[i][-1] == seconds[j][-1] for i, j in enumerate(nearest)])


@pytest.mark.slow
def test_training_draws_pairs_together_and_leaves_the_first_encoder_alone(encoder, tmp_path):
    held = tiny.made_up_pairs(40, seed=1)
    options = {"epochs": 8, "learning_rate": 1e-2, "validation": held}
    tuned = encoders.train(tiny.made_up_pairs(300), model=encoder, **options)
    assert share_matched(encoder, held) < 0.4 < 0.9 < share_matched(tuned, held)
    first, *_, last = tuned.checkpoint.history
    assert last["validation_loss"] < first["validation_loss"]
    tuned.save(tmp_path)
    loaded = encoders.load(tmp_path)
    chex.assert_trees_all_equal(loaded.params, tuned.params)
    assert loaded.checkpoint.history == tuned.checkpoint.history


@pytest.mark.slow
def test_tuning_draws_a_labels_texts_together(encoder):
    texts = [first for first, _ in tiny.made_up_pairs(40)]
    labels = np.array([text[0] < "e" for text in texts], int)
    tuned = encoders.tune(encoder, texts, labels, steps=60, learning_rate=1e-2, blend=1)
    halfway = encoders.tune(encoder, texts, labels, steps=60, learning_rate=1e-2, blend=0.5)
    mean = jax.tree.map(lambda *ends: np.mean(ends, 0), encoder.params, tuned.params)
    chex.assert_trees_all_close(halfway.params, mean, atol=1e-6)
    chex.assert_trees_all_equal(tuned.params.embeddings, encoder.params.embeddings)
    vectors = tuned.encode(texts)
    cosines, alike = vectors @ vectors.T, labels[:, None] == labels
    assert cosines[alike].min() > cosines[~alike].max() + 0.3


def test_each_epoch_weights_every_pair_once_and_packing_keeps_its_texts(encoder, cases):
    for seed in cases(4):
        rng = np.random.default_rng(seed)
        texts = tiny.made_up_texts(rng.integers(0, 90, 12), seed)
        data = [tuple(rng.choice(texts, 2)) for _ in range(rng.integers(2, 20))]
        source = encoders.pair_batches(encoder, data, batch_size=int(rng.integers(2, 9)), epochs=2)
        for epoch in range(2):
            read, seen = source.read(0, epoch, 0, len(source)), []
            for i, weights in enumerate(read.weights):
                packed, alike = jax.tree.map(lambda leaf, i=i: leaf[i], read.batch)

                def text(row, segment, tokens=packed.tokens):
                    ids = tokens.ids[row][tokens.segments[row] == segment]
                    return " ".join(encoder.checkpoint.tokenizer.pieces(ids[1:-1]))

                found = [tuple(map(text, *pair)) for pair in zip(*packed[1:3], strict=True)]
                seen += [pair for pair, weight in zip(found, weights, strict=True) if weight]
                suits = [
                    [a == b or (a, b) in data or (b, a) in data for _, b in found] for a, _ in found
                ]
                assert alike.tolist() == suits
            assert sorted(seen) == sorted(data)


def test_labelled_batches_weight_every_text_once_and_hold_alike_pairs(encoder, cases):
    for seed in cases(6):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(np.repeat(np.arange(rng.integers(1, 40)), 2))
        if seed % 2:
            labels = np.append(labels, 99)
        texts = [f"{i} {t}" for i, t in enumerate(tiny.made_up_texts(labels % 30, seed))]
        given = labels[:, None] == np.arange(100) if seed % 3 else labels
        size = int(rng.integers(2, 20))
        source = encoders.label_batches(encoder, texts, given, batch_size=size, max_tokens=9)
        read, numbers = source.read(0, 0, 0, len(source)), []
        packed, alike = read.batch
        for i, j in np.ndindex(packed.rows.shape):
            row = i, packed.rows[i, j]
            ids = packed.tokens.ids[row][packed.tokens.segments[row] == packed.segments[i, j]]
            assert len(ids) <= 9
            pieces = "".join(encoder.checkpoint.tokenizer.pieces(ids))
            numbers.append(int("".join(filter(str.isdigit, pieces))))
        numbers = np.reshape(numbers, packed.rows.shape)
        assert sorted(numbers[read.weights > 0]) == list(range(len(texts)))
        found = labels[numbers]
        np.testing.assert_array_equal(alike, found[..., None] == found[:, None])


def test_even_two_texts_of_each_of_many_labels_meet_in_a_batch_with_little_padding(encoder):
    rng = np.random.default_rng(0)
    labels = rng.permutation(640) // 2
    texts = tiny.made_up_texts(labels % 25)
    packed, alike = (
        encoders.label_batches(encoder, texts, labels, batch_size=64).read(0, 0, 0, 10).batch
    )
    assert (alike.sum(-1) == 2).all()
    assert (packed.tokens.segments > 0).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("job", ["train", "tune"])
def test_neither_four_devices_nor_remat_change_the_result(job, encoder, monkeypatch):
    data, seen = tiny.made_up_pairs(27), []
    attention = transformer.attention

    def watched(qkv, *others):
        jax.debug.inspect_array_sharding(
            qkv, callback=lambda s: seen.append(s.shard_shape(qkv.shape)[0] / len(qkv))
        )
        return attention(qkv, *others)

    def run(**options):
        if job == "train":
            return encoders.train(data, model=encoder, epochs=3, **options)
        firsts = [first for first, _ in data]
        return encoders.tune(encoder, firsts, [text[0] for text in firsts], steps=3, **options)

    plain = run()
    monkeypatch.setattr(transformer, "attention", watched)
    shared = run(mesh=mesh_of(4), remat=True)
    monkeypatch.undo()
    assert set(seen) == {1 / 4}
    assert shared.params.config == encoder.params.config
    texts = [second for _, second in data]
    change = abs(plain.encode(texts) - encoder.encode(texts)).max()
    np.testing.assert_allclose(shared.encode(texts), plain.encode(texts), atol=change / 100)


def test_any_edit_changes_what_a_resumed_run_is_compared_by(encoder):
    texts, labels = tiny.made_up_texts([3] * 9), np.arange(9) % 3

    def described(texts, labels):
        return encoders.label_batches(encoder, texts, labels, batch_size=2).description

    assert described(texts, labels) == described(list(texts), labels.copy())
    assert described(texts, labels) != described([*texts[:-1], "ana"], labels)
    for i in range(9):
        assert described(texts, labels) != described(texts, labels + (np.arange(9) == i))


def test_texts_that_share_one_of_several_labels_are_alike(encoder):
    labels = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 1]], bool)
    source = encoders.label_batches(encoder, ["ana", "bo", "cy"], labels)
    read = source.read(0, 0, 0, 1)
    real = read.weights[0] > 0
    assert sorted(read.batch[1][0][real][:, real].sum(1)) == [2, 2, 3]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["ab", "cd"], r"pairs\[0\] must be two texts"),
        ([("a", "b"), ("a", "b", "c")], r"pairs\[1\] must be two texts"),
        ([("a", "b"), ("a", 0.5)], r"pairs\[1\]\[1\] is 0.5"),
        ([("a", "b")], "at least 2 pairs"),
    ],
)
def test_what_is_not_pairs_is_refused_before_a_model_is_loaded(data, message):
    with pytest.raises(JaxnlpError, match=message):
        encoders.train(data, model="./absent")


def test_the_contrastive_loss_is_the_papers_mean_over_alike_texts():
    vectors, labels = np.random.default_rng(0).normal(size=(6, 4)), np.array([0, 1, 0, 2, 1, 0])
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = np.zeros(6)
    for i in (0, 1, 2, 4, 5):
        odds = {j: np.exp(units[i] @ units[j] / 0.1) for j in range(6) if j != i}
        shares = [odds[j] / sum(odds.values()) for j in odds if labels[j] == labels[i]]
        expected[i] = -np.log(shares).mean()
    found = pairs.contrastive_loss(vectors, labels[:, None] == labels)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_text_that_also_suits_is_no_wrong_choice():
    vectors = np.ones((3, 2, 4))
    alike = np.array([[1, 1, 1], [0, 1, 1], [0, 0, 1]], bool)
    np.testing.assert_allclose(pairs.ranking_loss(vectors, alike), np.log([1, 2, 3]), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("make", [sentence_cases.pooling_cases, sentence_cases.pair_cases])
def test_the_backward_passes_by_hand_equal_autodiff(make, float64):
    for _, *case in make(np.random.default_rng(1)):
        assert_equals_autodiff(*case)


@pytest.mark.slow
def test_the_lora_example_learns_by_a_change_of_low_rank(encoder, encoder_folder, tmp_path, capsys):
    rows = [f"{first},{first[0] < 'c'}\n" for first, _ in tiny.made_up_pairs(200) if first < "e"]
    (tmp_path / "data.csv").write_text("text,label\n" + "".join(rows))
    lora.main([f"{tmp_path}/data.csv", f"{tmp_path}/out", "--encoder", str(encoder_folder)])
    before, after = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert after > max(before, 0.9)
    old, new = encoder.params.layers[0], encoders.load(tmp_path / "out").params.layers[0]
    assert np.linalg.matrix_rank(np.asarray(new.qkv.weight - old.qkv.weight), 1e-5) == lora.RANK
    chex.assert_trees_all_equal(new.up, old.up)
