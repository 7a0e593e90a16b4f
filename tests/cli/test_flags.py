import pytest

from jaxnlp.cli import app
from jaxnlp.cli.flags import spell_flags
from jaxnlp.errors import option


@pytest.mark.parametrize(
    ("named", "spelled"),
    [
        (option("header", True), "--header"),
        (option("header", False), "--no-header"),
        (option("text_column"), "--text-column"),
        (option("label_separator", "|"), "--label-separator '|'"),
        (option("sheet", "-1"), "--sheet=-1"),
        (option("label_column", ["a", "b c"]), "--label-column a --label-column 'b c'"),
        ("the text `x=1` or `y=(`", "the text `x=1` or `y=(`"),
    ],
)
def test_a_message_names_the_commands_own_flags(named, spelled):
    assert spell_flags(f"pass {named}.", app, ["classify", "train"]) == f"pass {spelled}."


@pytest.mark.parametrize("count", [["--epochs", "2.7"], ["--epochs=2.7"], ["--seed", "1e-1"]])
def test_a_fraction_is_not_rounded_to_a_count(count, jaxnlp):
    assert "whole number" in jaxnlp("classify", "train", "d", "--out", "m", *count, status=1).err
