import re
import subprocess
import sys
from pathlib import Path

import pytest

from jaxnlp import qa
from tests.qa import tiny

EXPERIMENTS = Path(__file__).parents[1] / "experiments"


@pytest.fixture
def run(tmp_path):
    def run(script, *arguments):
        command = [sys.executable, EXPERIMENTS / script, *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, text=True, encoding="utf-8")

    return run


@pytest.mark.slow
@pytest.mark.parametrize("script", ["new_model.py", "flax_module.py", "own_loop.py"])
def test_the_examples_learn(script, run):
    if script == "flax_module.py":  # Flax 0.12.12's NNX does not import beside JAX 0.12.2
        pytest.importorskip("flax.nnx", exc_type=ImportError)
    assert float(run(script).split()[-1]) > 0.9


@pytest.mark.slow
def test_backpropagation_needs_a_hidden_layer_for_xor(run, tmp_path):
    output = run("backpropagation.py")
    repeated, one_layer, hidden_layer = map(int, re.findall(r"(\d) of 4 right", output))
    assert max(repeated, one_layer) < hidden_layer == 4
    assert float(re.search(r"differ by at most (\S+)", output)[1]) < 1e-9
    assert (tmp_path / "figures/backpropagation.png").exists()


@pytest.mark.heavy
def test_the_accelerator_benchmark_runs_small_on_a_cpu(run):
    output = run("benchmarks/accelerator.py", "--small")
    assert "False" not in output
    assert output.count("a second") == 5


@pytest.mark.heavy
@pytest.mark.usefixtures("data_folder")
def test_many_medieval_works_are_told_from_modern_ones(run):
    recalls = re.findall(r"(\d\.\d+) \(", run("medieval_spanish.py", "--seeds", 1))
    assert len(recalls) == 40
    assert min(map(float, recalls[:20])) > 0.9


@pytest.mark.heavy
@pytest.mark.usefixtures("data_folder")
def test_trained_vectors_have_real_neighbours(run):
    output = run("dense_vectors.py")
    assert re.search(r"padre, trained:.*(madre|hijo)", output)
    assert "50,000 x 300: 60 MB" in output


@pytest.mark.heavy
@pytest.mark.usefixtures("data_folder")
def test_the_walk_ends_at_the_answer(run, pretrained):
    pretrained("deepset/roberta-base-squad2")
    assert "Answer(text='Inés Roca'" in run("question_answering.py", "walk", "--questions", 3)


@pytest.mark.heavy
@pytest.mark.usefixtures("data_folder")
def test_fine_tuning_is_scored_in_both_languages(run, tmp_path):
    tiny.write_checkpoint(tmp_path / "tiny")
    tiny.write_questions(tmp_path / "train.jsonl", tiny.made_up_questions(20, unanswerable=0))
    options = "--model", "tiny", "--data", "train.jsonl", "--questions", 2
    output = run("question_answering.py", "fine-tune", *options)
    assert re.search(r"en: exact match .* on 2 questions\s+es: exact match", output)
    assert qa.load(tmp_path / "multilingual-reader").checkpoint.history
