import json
from pathlib import Path

import pytest

from jaxnlp import cli, embed, qa
from tests.embed.corpora import topic_lines


def test_every_command_from_corpus_to_export(jaxnlp):
    corpus = "\n".join(topic_lines()).upper()
    jaxnlp("embed", "train", "-", "--out", "v", "--method", "cbow", "--dim", 8, stdin=corpus)
    vectors = embed.load("v")

    lines = jaxnlp("embed", "neighbors", "v", "A1", "-k", 3).out.splitlines()
    assert lines == [f"{word}\t{cosine:.4f}" for word, cosine in vectors.neighbors("a1", 3)]
    assert list(json.loads(jaxnlp("embed", "neighbors", "v", "a1", "b1", "--json").out)) == [
        "a1",
        "b1",
    ]
    assert jaxnlp("embed", "analogy", "v", "a1", "b1", "a2").out.startswith("b")
    assert float(jaxnlp("embed", "similarity", "v", "a1", "a2").out) > 0.8
    assert jaxnlp("embed", "odd-one-out", "v", "a1", "c1", "a2").out == "c1\n"
    found = json.loads(jaxnlp("embed", "text-vectors", "v", "--json", stdin="a1 zzz").out)
    assert found == pytest.approx(vectors["a1"])

    Path("pairs.csv").write_text("a1,a2,9\na1,b2,1\nc1,c2,8\nx,y,1\n")
    scores = json.loads(jaxnlp("embed", "evaluate", "v", "pairs.csv", "--json").out)
    assert (scores["pearson"] > 0.9, scores["coverage"]) == (True, 0.75)
    jaxnlp("embed", "plot", "v", "a1", "b1", "--around", 2, "--out", "map.svg")
    assert ">b1<" in Path("map.svg").read_text()

    jaxnlp("embed", "export", "v", "v.vec.gz")
    jaxnlp("embed", "export", "v.vec.gz", "few", "--format", "folder", "--limit", 5)
    assert embed.load("few").words == vectors.words[:5]
    assert "near spellings: 'a1'" in jaxnlp("embed", "neighbors", "v", "a11", status=1).err
    jaxnlp(
        "embed",
        "train",
        "-",
        "--out",
        "v",
        "--start-from",
        "v",
        "--epochs",
        1,
        stdin="a1 new " * 500,
    )
    assert embed.load("v").words == (*vectors.words, "new")


@pytest.mark.parametrize(
    ("command", "function"), [(cli.embed.train, embed.train), (cli.qa.train, qa.train)]
)
def test_a_commands_defaults_are_its_functions(command, function):
    """Help is shown without importing JAX, so the commands state them again."""
    stated, real = command.__kwdefaults__, function.__kwdefaults__
    shared = stated.keys() & real.keys() - {"model"}
    assert len(shared) > 5
    assert {name: stated[name] for name in shared} == {name: real[name] for name in shared}
