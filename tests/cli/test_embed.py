import inspect
import json
import re
from pathlib import Path

import pytest

from jaxnlp import cli, embed
from tests.embed.corpora import stem_lines, topic_lines


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_commands_take_unseen_words_and_phrases(jaxnlp):
    lines = [f"{line} New York" if i % 300 == 0 else line for i, line in enumerate(stem_lines())]
    train = "embed train - --out v --dim 16 --subwords --phrase-threshold 5"
    jaxnlp(*train.split(), stdin="\n".join(lines))
    found = jaxnlp("embed", "neighbors", "v", "walkest", "-k", 1)
    assert (found.out[:4], "spelling alone: 'walkest'" in found.err) == ("walk", True)
    assert not jaxnlp("embed", "similarity", "v", "New York", "walked").err

    Path("pairs.csv").write_text("walkest,walked,9\nwalked,paints,1\nwalked,new_york,5\n")
    for flags, covered in [([], 3), (["--no-unseen"], 2)]:
        scores = jaxnlp("embed", "evaluate", "v", "pairs.csv", "--json", *flags).out
        assert json.loads(scores)["covered"] == covered
    plot = ["embed", "plot", "v", "--out", "map.svg", "--group"]
    jaxnlp(*plot, "feet=walkest,walks", "--group", "places=new york")
    assert all(f">{text}<" in Path("map.svg").read_text() for text in ("feet", "new york"))
    assert "fruit=apple" in jaxnlp(*plot, "feet", status=1).err

    assert "--space _" in jaxnlp("embed", "export", "v", "v.vec", status=1).err
    assert "cannot hold subwords" in jaxnlp("embed", "export", "v", "v.vec", "--space", "_").err
    assert embed.load("v.vec")["new_york"].tolist() == embed.load("v")["new york"].tolist()


@pytest.mark.parametrize(
    ("command", "function"), [(cli.embed.train, embed.train), (cli.embed.using.Loading, embed.load)]
)
def test_the_defaults_that_help_states_are_the_functions(command, function):
    stated = dict(re.findall(r"(\w+): .*; (\S+) by default\.", command.__doc__))
    real = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    fixed = {name: str(real[name]) for name in stated if real[name] is not None}
    assert fixed
    assert fixed.items() <= stated.items()


@pytest.mark.parametrize(
    "command",
    [
        "export v.svg v.svg --limit 2",
        "export v.svg link.vec",
        "export model model/vocabulary.json",
        "plot v.svg --out link.vec",
        "train corpus/a.txt --out new --history corpus/a.txt",
        "train corpus --out corpus/new",
        "train corpus --out new --start-from v.svg --history link.vec",
        "train corpus --out new --checkpoints corpus",
    ],
)
def test_no_command_writes_over_what_it_reads(jaxnlp, command):
    Path("v.svg").write_text("a 1 0\nb 0 1\nc 1 1\n")
    Path("link.vec").symlink_to("v.svg")
    Path("corpus").mkdir()
    Path("corpus/a.txt").write_text("a b c\n" * 50)
    embed.load("v.svg").save("model")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert "the input" in jaxnlp("embed", *command.split(), status=1).err
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


def test_an_export_may_lie_beside_its_model_and_a_model_may_replace_itself(jaxnlp):
    embed.Vectors.from_arrays(["a", "b"], [[1, 0], [0, 1]]).save("model")
    jaxnlp("embed", "export", "model", "model/v.vec")
    jaxnlp("embed", "export", "model", "model", "--format", "folder")
    assert embed.load("model").words == embed.load("model/v.vec").words == ("a", "b")


@pytest.mark.slow
def test_an_unclear_table_names_the_flag_that_settles_it(jaxnlp):
    Path("d.csv").write_text("english,spanish\n" + "the red cat,el gato rojo\n" * 20)
    train = ["embed", "train", "d.csv", "--out", "v", "--dim", 4, "--epochs", 1]
    assert "--text-column" in jaxnlp(*train, status=1).err
    jaxnlp(*train, "--text-column", "spanish")
    assert set(embed.load("v")) == {"el", "gato", "rojo"}
    rows = jaxnlp("embed", "text-vectors", "v", "--input", "d.csv", "--text-column", "spanish").out
    assert len(rows.splitlines()) == 20
