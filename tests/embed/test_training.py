import gzip
import io
import json
import subprocess
import sys
import unicodedata
from functools import partial
from itertools import pairwise

import jax
import numpy as np
import optax
import pytest

from jaxnlp import embed
from jaxnlp.embed import blocks, methods
from jaxnlp.embed.corpus import EncodedCorpus, encode
from jaxnlp.errors import JaxnlpError, JaxnlpWarning
from jaxnlp.files import TableOptions
from jaxnlp.files.documents import corpus as corpus_files
from jaxnlp.models import embedding, word2vec
from jaxnlp.text.word_numbers import LINE_END
from jaxnlp.text.words import WordSplitter
from jaxnlp.training import Checkpoints
from tests.embed.corpora import TOPICS, assert_topics_are_apart, topic_lines
from tests.training.problems import mesh_of

METHODS = ["skipgram", "cbow"]
train = partial(embed.train, dim=16)


@pytest.fixture
def encoded(tmp_path):
    with (tmp_path / "numbers").open("w+b") as file:
        yield lambda corpus, **options: encode(
            corpus, WordSplitter(**options), TableOptions(), file
        )


def lines_of(corpus):
    numbers = corpus.read(np.zeros(1, int), int(corpus.counts.sum())).tolist()
    text = " ".join("\n" if number == LINE_END else corpus.words[number] for number in numbers)
    return [line.split() for line in text.split("\n") if line.strip()]


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_words_of_one_topic_become_neighbours(method):
    vectors = train(topic_lines(), method=method)
    assert_topics_are_apart(vectors)
    losses = [record["loss"] for record in vectors.trained.history]
    assert losses[-1] < losses[0]
    assert not vectors.params.vectors[-1].any()


RAW = "¡Hola, MUNDO! L'été… 我爱你\n\nкот_1 किताब 3.5\r\nend"
WORDS = [["hola", "mundo", "l'été", "我", "爱", "你"], ["кот_1", "किताब", "3", "5"], ["end"]]


@pytest.mark.parametrize("piece", [7, 400_000])
@pytest.mark.parametrize("form", ["file", "utf-16", "gzip", "folder", "strings", "decomposed"])
def test_raw_text_in_any_form_gives_the_same_words(form, piece, encoded, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_files, "PIECE", piece)
    path = tmp_path / "corpus"
    if form == "folder":
        path.mkdir()
        for name, text in zip(
            ["1.txt", "2.txt", ".hidden"], [*RAW.split("\n\n"), "x"], strict=True
        ):
            (path / name).write_bytes(text.encode())
    else:
        path.write_bytes(
            {"utf-16": RAW.encode("utf-16"), "gzip": gzip.compress(RAW.encode())}.get(
                form, RAW.encode()
            )
        )
    corpus = {"strings": [RAW], "decomposed": [unicodedata.normalize("NFD", RAW)]}.get(form, path)
    assert lines_of(encoded(corpus)) == WORDS


@pytest.mark.slow
def test_tokenized_text_is_kept_as_it_is_and_queried_so():
    vectors = train(["C++ is n't 10\xa0km U.S."] * 5, tokenized=True, sample=0, epochs=1)
    assert set(vectors.words) == {"C++", "is", "n't", "10\xa0km", "U.S."}
    assert "c++" not in vectors
    assert "new york" in train([["New York", "city"]] * 5, sample=0, epochs=1).words


def test_chinese_that_is_already_segmented_gets_a_notice(encoded):
    with pytest.warns(JaxnlpWarning, match="tokenized"):
        encoded(["我们 喜欢 这 本 书"] * 3)


@pytest.mark.parametrize("as_words", [False, True])
@pytest.mark.slow
def test_an_iterator_is_learnt_from_in_every_epoch(as_words):
    lines = topic_lines(500)
    once = train(map(str.split, lines) if as_words else iter(lines), epochs=3)
    assert sorted(once.words) == sorted(word for topic in TOPICS for word in topic)
    np.testing.assert_array_equal(once.matrix, train(lines, epochs=3).matrix)


@pytest.mark.slow
def test_the_end_of_a_very_long_line_is_trained():
    late = [["tail", "tip", "end"]]
    line = " ".join(topic_lines(1250, length=20) + topic_lines(250, late, length=20))
    assert_topics_are_apart(train([line]), late)


def test_windows_never_cross_a_line_and_subsampling_follows_its_formula(encoded, monkeypatch):
    monkeypatch.setattr(blocks, "STRETCH", 100)
    monkeypatch.setattr(blocks, "STRETCHES_IN_BUFFER", 60)
    corpus = encoded([f"left{i % 50} right{i % 50}" if i % 2 else "the the" for i in range(20_000)])
    source = blocks.CorpusBlocks(corpus, np.arange(len(corpus.words)) - 1, 0.01, (8, 16))
    epoch = source.read(0, 0, 0, len(source))
    ids, lines, noise = epoch.batch
    words, same_line = np.array(corpus.words[1:])[ids], lines[..., 1:] == lines[..., :-1]
    same_line &= epoch.weights[..., 1:] > 0
    pairs = set(zip(words[..., :-1][same_line], words[..., 1:][same_line], strict=True))
    assert pairs == {("the", "the"), *((f"left{i}", f"right{i}") for i in range(1, 50, 2))}
    kept = 20_000 * (0.02**0.5 + 0.02)
    assert epoch.weights.sum() == pytest.approx(kept + 20_000, rel=0.06)
    assert np.mean(words[epoch.weights > 0] == "the") == pytest.approx(
        kept / (kept + 20_000), rel=0.05
    )
    wanted = 20_000**0.75 / (20_000**0.75 + 50 * 400**0.75)
    assert noise[words == "the"].sum() / noise.sum() == pytest.approx(wanted, rel=0.06)
    np.testing.assert_array_equal(source.read(0, 0, 15, 40).batch.ids, ids[15:40])
    assert not np.array_equal(source.read(0, 1, 15, 40).batch.ids, ids[15:40])


@pytest.mark.parametrize("sample", [None, 0])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_ten_words_of_which_one_is_half_the_text_give_useful_vectors(method, sample):
    topics = [list("abc"), list("def"), list("ghi")]
    lines = topic_lines(20_000, [[*topic, *["the"] * 3] for topic in topics], length=10)
    vectors = embed.train(lines, method=method, sample=sample)
    assert_topics_are_apart(vectors, topics)


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ([" ".join(map(str, range(50)))], {}, "min_count=5"),
        (["a b " * 25], {"sample": 1e-6}, "sample=1e-06"),
        (["a", "b"] * 50, {}, "no line holds two words"),
        (["a b", "c d"], {"sample": 0, "min_count": 1}, "too short, at 4 words; bring more text$"),
        (["a b", "c d"], {}, "too short"),
        (["a a a"] * 50, {}, "only one word"),
        (["", "..."], {}, "no words"),
        ("no such file.txt", {}, "does not exist"),
        (["a b", None], {}, "sentence 1 is None"),
        (["a b", ["a", "b"]], {}, "all as strings, or all as lists"),
        ([["a", 1]], {}, "must be a string"),
        (["a b"], {"method": "glove"}, "skipgram, cbow"),
        (["a b"], {"window": 500}, "past the limit"),
        (["a b"], {"dim": 0}, "dim must be"),
    ],
)
def test_a_corpus_that_cannot_teach_and_other_mistakes_are_named(corpus, options, message):
    with pytest.raises(JaxnlpError, match=message):
        embed.train(corpus, **options)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_vectors_in_another_process(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(topic_lines()))
    command = [sys.executable, "-m", "jaxnlp", "embed", "train", "corpus.txt", "--out", "v"]
    subprocess.run(
        [*command, "--dim", "16", "--seed", "7", "--epochs", "3"], cwd=tmp_path, check=True
    )
    theirs = embed.load(tmp_path / "v").matrix
    np.testing.assert_array_equal(train(tmp_path / "corpus.txt", seed=7, epochs=3).matrix, theirs)
    assert not np.allclose(train(tmp_path / "corpus.txt", seed=8, epochs=3).matrix, theirs)


@pytest.mark.slow
def test_the_loss_is_a_mean_that_keeps_moving_past_float32s_integers():
    history = train(
        topic_lines(), negatives=100_000, epochs=6, optimizer=optax.adam(0.01)
    ).trained.history
    assert history[0]["loss"] * 2048 * history[0]["step"] > 2**27
    assert all(a["loss"] > b["loss"] for a, b in pairwise(history))


@pytest.mark.slow
def test_devices_change_no_vector():
    run = partial(train, topic_lines(), epochs=2, microbatches=3, batch_size=1024)
    np.testing.assert_allclose(run(mesh=mesh_of(3)).matrix, run().matrix, atol=1e-4)


@pytest.mark.parametrize(("microbatches", "devices"), [(1, 1), (2, 2), (8, 4)])
@pytest.mark.slow
def test_by_default_no_microbatch_is_split_over_devices(microbatches, devices):
    class Watch:
        def on_state(self, state):
            self.devices = len(state.params.words.vectors.devices())

    with jax.default_device(None):
        train(topic_lines(50), epochs=1, microbatches=microbatches, callbacks=[watch := Watch()])
    assert watch.devices == devices


@pytest.mark.slow
def test_training_works_within_a_users_mesh():
    with jax.default_device(None), jax.set_mesh(mesh_of(2)):
        assert_topics_are_apart(train(topic_lines(), method="cbow"))


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.slow
def test_training_goes_on_from_saved_vectors_and_adds_new_words(imported, tmp_path):
    first = train(topic_lines())
    (first.export if imported else first.save)(tmp_path / "v")
    new = [["x1", "x2", "x3", "x4"]]
    more = embed.train(topic_lines(2000, TOPICS[:2] + new), start_from=embed.load(tmp_path / "v"))
    assert more.words[: len(first)] == first.words
    assert_topics_are_apart(more, TOPICS + new)
    np.testing.assert_array_equal(more["d3"], first["d3"])
    assert 0.7 < np.corrcoef(more["a3"], first["a3"])[0, 1] < 1
    with pytest.raises(JaxnlpError, match="have 16"):
        embed.train(["a b"], start_from=first, dim=3)


@pytest.mark.heavy
def test_spanish_novels_give_real_neighbours(data_folder):
    vectors = embed.train(data_folder / "embed/es_novels.txt.gz", method="cbow")
    assert "madre" in dict(vectors.neighbors("Padre", 25))
    assert vectors.evaluate(data_folder / "embed/eval/es_wordsim353.tsv").spearman > 0.05


@pytest.mark.parametrize(
    ("corpus", "options", "advice"),
    [
        (["a b " * 25], {"sample": 1e-6}, {"sample": 0}),
        ([" ".join(map(str, range(50)))], {}, {"min_count": 1}),
        ([f"{word} {i}" for word in "ab" for i in range(0, 9)], {"sample": 0}, {"min_count": 1}),
    ],
)
@pytest.mark.slow
def test_the_advice_for_a_corpus_without_pairs_works(corpus, options, advice):
    [(name, value)] = advice.items()
    with pytest.raises(JaxnlpError, match=f"`{name}={value}`"):
        train(corpus, **options)
    assert len(train(corpus, **options | advice, epochs=1)) >= 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_training_starts_from_the_models_own_init(method):
    vectors = train(topic_lines(50), method=method, seed=5, epochs=1, optimizer=optax.sgd(0))
    config, spread = embedding.Config(len(vectors), 16), methods.METHODS[method].spread
    first = jax.jit(partial(word2vec.init, config=config, spread=spread))(jax.random.key(5))
    np.testing.assert_array_equal(vectors.params.vectors, first.words.vectors)


@pytest.mark.slow
def test_a_run_resumes_only_on_the_same_corpus(tmp_path):
    lines = topic_lines()

    def run(lines):
        return train(lines, epochs=1, callbacks=[Checkpoints(tmp_path, resume=True)])

    np.testing.assert_array_equal(run(lines).matrix, run(lines).matrix)
    # Two lines change places, which leaves every count as it was.
    with pytest.raises(JaxnlpError, match="the corpus"):
        run([*lines[:-2], lines[-1], lines[-2]])


def test_the_corpus_checksum_ignores_the_order_in_which_words_were_numbered(encoded):
    corpus = encoded(["a b c", "c a"])
    renumbered = np.array([0, 3, 1, 2], np.int32)
    numbers = renumbered[np.concatenate(list(corpus.chunks()))]
    other = EncodedCorpus(io.BytesIO(numbers.tobytes()), [], corpus.counts[renumbered.argsort()])
    rows = np.arange(4) - 1
    first = blocks.CorpusBlocks(corpus, rows, 0, (2, 2)).description
    assert blocks.CorpusBlocks(other, rows[renumbered.argsort()], 0, (2, 2)).description == first
    assert blocks.CorpusBlocks(other, rows, 0, (2, 2)).description != first


RECORDS = [{"label": "spam", "text": "Red, green\nthe end"}, {"label": "ham", "text": "blue sky"}]
TABLES = {
    "d.csv": 'label,text\nspam,"Red, green\nthe end"\n\nham,blue sky\n',
    "d.txt": 'text\tlabel\n"Red, green\nthe end"\tspam\nblue sky\tham\n',
    "d.json": json.dumps(RECORDS),
    "wiki_00": "\n".join(map(json.dumps, RECORDS)),
    "d.ft": "__label__spam Red, green\n__label__spam the end\n__label__ham blue sky\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_of_a_table_only_the_texts_are_learnt(name, encoded, tmp_path):
    (tmp_path / name).write_text(TABLES[name])
    assert lines_of(encoded(tmp_path / name)) == [["red", "green"], ["the", "end"], ["blue", "sky"]]


def test_a_folder_may_mix_tables_and_text(encoded, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.jsonl.gz").write_bytes(gzip.compress(b'{"id": 1, "text": "one two"}'))
    (tmp_path / "corpus/b.txt").write_text("well, then\n")
    assert lines_of(encoded(tmp_path / "corpus")) == [["one", "two"], ["well", "then"]]
