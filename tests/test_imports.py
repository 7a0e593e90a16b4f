"""Public names are imported on first use, and a job imports only what it needs."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from jaxnlp import classify, embed


@pytest.mark.parametrize("name", ["", ".classify", ".embed", ".encoders", ".qa"])
def test_type_checkers_see_the_names_that_programs_get(name):
    package = importlib.import_module(f"jaxnlp{name}")
    source = ast.parse(Path(package.__file__).read_text())
    (for_type_checkers,) = (node for node in source.body if isinstance(node, ast.If))
    declared = {
        each.name: getattr(importlib.import_module(line.module), each.name)
        for line in for_type_checkers.body
        for each in line.names
    }
    assert declared == {name: getattr(package, name) for name in package.__all__}
    assert set(declared) <= set(dir(package))
    assert not hasattr(package, "no_such_name")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "shown", "unwanted"),
    [
        ("classify predict model owls", "bird", "optax"),
        ("embed neighbors vectors owls", "hawks", "jax"),
        ("qa search owls --context notes.txt", "Owls hunt", "jax"),
        ("qa index notes.txt --out index", "", "jax"),
    ],
)
def test_a_command_does_not_wait_for_a_library_that_it_has_no_use_for(
    tmp_path, command, shown, unwanted
):
    classify.train(["owls", "mice"], ["bird", "rodent"]).save(tmp_path / "model")
    embed.Vectors.from_arrays(["owls", "hawks"], [[1, 0], [1, 1]]).save(tmp_path / "vectors")
    (tmp_path / "notes.txt").write_text("Owls hunt at night.")
    program = "import sys; from jaxnlp.cli import run; assert run(sys.argv[2:]) == 0; "
    program += "assert sys.argv[1] not in sys.modules"
    arguments = [sys.executable, "-c", program, unwanted, *command.split()]
    assert shown in subprocess.check_output(arguments, cwd=tmp_path, text=True)
