from functools import cache, partial
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp import classify, embed
from jaxnlp.embed import spelling
from jaxnlp.embed.shared_rows import share_rows
from jaxnlp.errors import JaxnlpError, JaxnlpWarning
from jaxnlp.gradients.cases import Case
from jaxnlp.gradients.subword_cases import subword_cases
from jaxnlp.gradients.subwords import skipgram_backward
from jaxnlp.models import subwords
from jaxnlp.models.word2vec import Blocks
from jaxnlp.training import Checkpoints, Microbatches, Table
from tests.embed.corpora import FORMS, STEMS, assert_topics_are_apart, stem_lines, topic_lines
from tests.gradients.agreement import assert_equals_autodiff
from tests.training.problems import mesh_of

train = partial(embed.train, dim=16, subwords=True)


@cache
def trained(method="skipgram"):
    return train(stem_lines(), method=method)


def buckets_by_definition(word, settings):
    marked, found = f"<{word}>", []
    for start in range(len(marked)):
        for size in range(settings.shortest, min(settings.longest, len(marked) - start) + 1):
            if size > 1 or 0 < start < len(marked) - 1:
                value = 2166136261
                for byte in marked[start : start + size].encode():
                    value = (value ^ (byte - 256 if byte > 127 else byte)) * 16777619 % 2**32
                found.append(value % settings.buckets)
    return found


def test_buckets_are_the_signed_fnv_hashes_of_the_marked_words_ngrams(cases):
    for seed in cases(12):
        rng = np.random.default_rng(seed)
        shortest = int(rng.integers(1, 5))
        settings = embed.Subwords(shortest, shortest + seed % 5, int(rng.integers(1, 10**6)))
        words = ["".join(rng.choice(list("ab<ñ中😀"), rng.integers(1, 9))) for _ in range(1 + seed)]
        buckets, offsets = settings.hash(words)
        found = [part.tolist() for part in np.split(buckets, offsets[1:-1])]
        assert found == [buckets_by_definition(word, settings) for word in words]
    assert embed.Subwords().hash(["", "</s>", "x" * 1001])[1].tolist() == [0, 0, 0, 0]


def test_shared_rows_give_the_mean_over_every_ngram(cases):
    for seed in cases(6):
        rng, settings = np.random.default_rng(seed), embed.Subwords(2, 4, 10 ** (1 + seed % 6))
        words = sorted({"".join(rng.choice(list("abcd"), rng.integers(1, 9))) for _ in range(40)})
        spellings, buckets, rows = share_rows(*settings.hash(words))
        table = rng.normal(size=(len(words) + spellings.ngrams.shape[1], 3))
        of_bucket = dict(zip(buckets.tolist(), table[rows], strict=True))
        expected = [
            np.mean([own, *map(of_bucket.get, buckets_by_definition(word, settings))], axis=0)
            for word, own in zip(words, table, strict=False)
        ]
        own, ngrams = map(subwords.Embedding, np.split(table, [len(words)]))
        found = subwords.apply(subwords.SubwordModel(own, ngrams, own), spellings)
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert spellings.ngrams.shape[1] < 0.7 * len(buckets)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.slow
def test_an_unseen_word_lies_among_the_forms_of_its_stem(method):
    vectors = trained(method)
    assert_topics_are_apart(vectors, FORMS)
    for stem, forms in zip(STEMS, FORMS, strict=True):
        assert f"{stem}est" not in vectors
        assert {word for word, _ in vectors.neighbors(f"{stem.upper()}est", 6)} == set(forms)
    assert not vectors.params.vectors[-1].any()


@pytest.mark.slow
def test_queries_texts_and_saving_take_unseen_words(tmp_path):
    trained().save(tmp_path / "v")
    vectors = embed.load(tmp_path / "v")
    np.testing.assert_array_equal(vectors["walkest", "walks"], trained()["walkest", "walks"])
    assert vectors.odd_one_out(["walkest", "paintest", "walks"]) == "paintest"
    assert vectors.analogy("walks", "walkest", "paints")[0][0].startswith("paint")
    expected = vectors["walkest", "paints"].mean(0)
    np.testing.assert_allclose(vectors.text_vectors("Walkest, paints 中")[0], expected, atol=1e-6)
    for word in ("中", "", " "):  # none of their n-grams was ever seen
        with pytest.raises(embed.UnknownWordError):
            vectors[word]
    with pytest.warns(JaxnlpWarning, match="cannot hold subwords"):
        vectors.export(tmp_path / "v.bin")
    np.testing.assert_array_equal(embed.load(tmp_path / "v.bin").matrix, vectors.matrix)


@pytest.mark.slow
def test_an_unseen_word_may_be_asked_but_is_never_an_answer(tmp_path):
    answer = trained().analogy("walks", "Walkest", "paints")[0][0]
    (tmp_path / "q").write_text(f"walks Walkest paints {answer}\nwalks walked paints paintest\n")
    scores = trained().evaluate(tmp_path / "q")
    assert (scores.correct, scores.covered, scores.total) == (1, 1, 2)


@pytest.mark.slow
def test_a_classifier_starts_unseen_words_from_their_ngrams():
    texts, vectors = ["walkest walks", "paintest"], trained()
    model = classify.train(texts, [0, 1], model="bag", vectors=vectors, optimizer=optax.sgd(0))
    rows = dict(zip(model.features.names, model.params.table.vectors, strict=False))
    np.testing.assert_array_equal(rows["walkest"], vectors["walkest"])
    assert not np.any(rows.get("walkest walks", 0))


@pytest.mark.parametrize("had_subwords", [True, False])
@pytest.mark.slow
def test_training_goes_on_from_the_earlier_vectors(had_subwords):
    first = trained() if had_subwords else embed.Vectors.from_arrays(trained(), trained().matrix)
    lines = topic_lines(500, [["walkest", "walks"], ["swimming", "swims"]])
    still = train(lines, start_from=first, epochs=1, optimizer=optax.sgd(0))
    np.testing.assert_allclose(still.matrix[: len(first)], first.matrix, atol=1e-5)
    if had_subwords:
        np.testing.assert_allclose(still["paintest"], first["paintest"], atol=1e-6)
        more = embed.train(lines, start_from=first)
        assert_topics_are_apart(more, [["swimming", "swims"], *FORMS[1:]])
        assert more.neighbors("swimmer")[0][0].startswith("swim")
        with pytest.raises(JaxnlpError, match="the vectors to start from have"):
            train(lines, start_from=first, subwords=embed.Subwords(2, 3))


@pytest.mark.slow
def test_devices_and_resuming_change_no_vector(tmp_path):
    run = partial(train, stem_lines(600), epochs=2, microbatches=2, batch_size=512)
    expected = run(callbacks=[Checkpoints(tmp_path)]).matrix
    np.testing.assert_allclose(run(mesh=mesh_of(2)).matrix, expected, atol=1e-4)
    np.testing.assert_array_equal(
        run(callbacks=[Checkpoints(tmp_path, resume=True)]).matrix, expected
    )
    with pytest.raises(JaxnlpError, match="the subwords"):
        run(
            subwords=embed.Subwords(3, 6, 1_999_999), callbacks=[Checkpoints(tmp_path, resume=True)]
        )


@pytest.mark.parametrize("has_subwords", [False, True])
@pytest.mark.slow
def test_bfloat16_learns_the_same_topics(has_subwords):
    vectors = train(stem_lines(), subwords=has_subwords, epochs=5, compute_dtype="bfloat16")
    assert_topics_are_apart(vectors, FORMS)


class GivenBlocks:
    def __init__(self, ids):
        self.blocks = Blocks(ids, np.zeros_like(ids), np.ones(ids.shape, "f4"))

    def __len__(self):
        return len(self.blocks.ids)

    def read(self, seed, epoch, start, stop):
        return Microbatches(self.blocks, np.ones(self.blocks.ids.shape, "f4"))[start:stop]


def spelt_source(ids):
    spellings, *_ = share_rows(*embed.Subwords().hash([f"w{i}x" for i in range(200)]))
    return spellings, spelling.SpeltCorpusBlocks(GivenBlocks(ids), spellings, {})


def test_a_microbatch_with_too_many_words_loses_its_last_blocks_and_nothing_else():
    ids = np.zeros((spelling.MEASURED + 1, 32, 4), np.int32)
    ids[-1, :16], ids[-1, 16:] = 7, np.arange(64).reshape(16, 4)
    last = spelt_source(ids)[1].read(0, 0, 0, len(ids))[-1]
    assert last.weights.mean(1).tolist() == [1] * 16 + [0] * 16
    assert (last.batch.words.ids[last.batch.blocks.ids[:16]] == 7).all()


@pytest.mark.slow
def test_row_sparse_steps_equal_dense_ones_by_hand_on_the_whole_vocabulary():
    ids = np.random.default_rng(0).integers(150, size=(3, 16, 6), dtype="i4")
    (spellings, source), optimizer = spelt_source(ids), optax.sgd(0.5)
    params = subwords.init(0, subwords.Config(200, spellings.ngrams.shape[1] - 1, 4), spread=1)
    paths = {"words": "words.ids", "contexts": "words.ids", "ngrams": "words.ngrams.features"}
    tables = [Table(f"{name}.vectors", at, -1, True, verify=False) for name, at in paths.items()]
    found = jaxnlp.fit(
        subwords.skipgram_loss, params, optimizer, source, reduction="sum", tables=tables
    )
    everything = spellings._replace(ngrams=spellings.ngrams.toarray())
    for blocks in map(Blocks, *GivenBlocks(ids).blocks):
        grads = jax.jit(skipgram_backward)(params, subwords.SpeltBlocks(everything, blocks))
        params = jax.tree.map(lambda param, grad: param - 0.5 * grad, params, grads)
    assert abs(params.ngrams.vectors).max() > 0.01
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), found.params, params)


@pytest.mark.slow
def test_the_backward_passes_equal_autodiff(float64):
    for fields in subword_cases(np.random.default_rng(0)):
        case = Case(*fields)
        assert_equals_autodiff(case.loss, case.backward, case.params, case.batch)


@pytest.mark.parametrize("settings", [embed.Subwords(9, 9), embed.Subwords(1, 2, buckets=1)])
@pytest.mark.slow
def test_words_without_ngrams_or_all_in_one_bucket_still_train(settings):
    assert_topics_are_apart(train(topic_lines(), subwords=settings, method="cbow"))


@pytest.mark.parametrize("options", [{"subwords": (3, 6)}, {"phrases": 10}])
def test_an_option_of_the_wrong_type_names_the_right_one(options):
    with pytest.raises(JaxnlpError, match=r"True, False or an embed\.(Subwords|Phrases)"):
        embed.train(["a b"], **options)


def test_a_stored_model_with_subwords_and_phrases_gives_what_it_gave():
    vectors = embed.load(Path(__file__).parents[1] / "stored/version-2/subword-vectors")
    assert vectors.split("Walks in New York") == [["walks", "in", "new york"]]
    found = vectors["cañónest", "new york"]
    np.testing.assert_allclose(
        found, [[1.135425, -0.227541, -1.512477], [2.462657, 1.060531, 0.022239]], atol=1e-5
    )
