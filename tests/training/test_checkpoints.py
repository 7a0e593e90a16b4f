import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import chex
import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest

import jaxnlp
from jaxnlp import classify, embed, qa
from jaxnlp.errors import FileError, JaxnlpError, NonFiniteError
from jaxnlp.training import Callback, Checkpoints, Examples
from tests.embed.corpora import topic_lines
from tests.qa import tiny
from tests.samples import topic_texts
from tests.training.problems import mesh_of, regression, squared
from tests.training.resumable import outcome, run

pytestmark = pytest.mark.filterwarnings("ignore:saved step")


class SignalAt(Callback):
    every = None

    def __init__(self, step, number=signal.SIGINT):
        self.step, self.number = step, number

    def on_steps(self, step, losses):
        if step - len(losses) < self.step <= step:
            signal.raise_signal(self.number)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_and_the_resumed_run_is_the_straight_one(number, error, tmp_path):
    options, handler = (
        {"steps": 200, "patience": 3, "steps_per_dispatch": 1},
        signal.getsignal(number),
    )
    straight = run(**options)
    assert 14 < straight.state.step < 200
    with pytest.raises(error):
        run(Checkpoints(tmp_path), SignalAt(13, number), **options)
    assert (Checkpoints(tmp_path).steps()[-1], signal.getsignal(number)) == (14, handler)
    for _ in range(2):  # the second finds it finished
        resumed = run(Checkpoints(tmp_path, resume=True), **options)
        np.testing.assert_array_equal(outcome(resumed), outcome(straight))
        assert resumed.history == straight.history


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 4}, r"the batch size .* was \[2, 4\] and is now \[2, 2\]"),
        (
            {"rows": 13},
            "the checksum of all the data",
        ),
    ],
)
def test_another_run_cannot_use_the_folder(options, message, tmp_path):
    run(Checkpoints(tmp_path), steps=10)
    with pytest.raises(JaxnlpError, match=message):
        run(Checkpoints(tmp_path, resume=True), **options)
    with pytest.raises(JaxnlpError, match="holds a checkpoint of step 10"):
        run(Checkpoints(tmp_path))


def test_a_run_does_not_resume_after_any_example_was_edited(tmp_path):
    params, data = regression(200)
    jaxnlp.fit(squared, params, optax.sgd(0.1), data, steps=2, callbacks=[Checkpoints(tmp_path)])
    for row in (0, 77, 199):
        edited = data | {"y": np.where(np.arange(200) == row, np.float32(9), data["y"])}
        with pytest.raises(JaxnlpError, match="the checksum of all the data"):
            jaxnlp.fit(
                squared,
                params,
                optax.sgd(0.1),
                edited,
                callbacks=[Checkpoints(tmp_path, resume=True)],
            )


@pytest.mark.parametrize("folder", ["gs://bucket/run", Path("s3://bucket/run")])
def test_a_remote_folder_is_refused_before_training(folder):
    with pytest.raises(FileError, match="mount that storage"):
        Checkpoints(folder)


def test_a_checkpoint_written_in_the_background_holds_its_own_step(tmp_path):
    def fit(*callbacks):
        params = {
            "large": np.zeros(1 << 20),
            "empty": np.zeros(0),
            "half": jax.numpy.zeros(2, "bfloat16"),
        }
        return jaxnlp.fit(climb, params, optax.sgd(1.0), np.ones(1), steps=6, callbacks=callbacks)

    def climb(params, batch, key):
        return -batch * sum(leaf.sum() for leaf in params.values())

    result = fit(saver := Checkpoints(tmp_path, every=2, keep=3))
    for step in (2, 4, 6):
        params = saver.restore(result.state, step).params
        chex.assert_trees_all_equal_shapes_and_dtypes(params, result.params)
        assert set(np.unique(params["large"])) == set(params["half"].tolist()) == {step}


def test_a_state_of_another_shape_is_not_restored(tmp_path):
    saver = Checkpoints(tmp_path)
    state = run(saver, steps=2).state
    with pytest.raises(JaxnlpError, match=r"params.head was float32\[3\] and is now float32\[5\]"):
        saver.restore(state.replace(params=state.params | {"head": np.ones(5, "f4")}))


@pytest.mark.slow
def test_saved_on_four_devices_and_resumed_on_one(tmp_path):
    run(Checkpoints(tmp_path), steps=12, mesh=mesh_of(4))
    np.testing.assert_allclose(
        outcome(run(Checkpoints(tmp_path, resume=True))), outcome(run()), atol=1e-4
    )


def test_a_folder_with_brackets_in_its_name_can_be_restored(tmp_path):
    saver = Checkpoints(tmp_path / "[2026] runs" / "first")
    state = run(saver, steps=2).state
    np.testing.assert_array_equal(saver.restore(state).params["head"], state.params["head"])


@pytest.mark.slow
def test_the_best_is_kept_beside_the_latest_two(tmp_path):
    saver = Checkpoints(tmp_path, every=6)
    result = run(saver, steps=90)
    best = min(result.history, key=lambda record: record["validation_loss"])["step"]
    assert (best < 84, saver.best_step(), saver.steps()) == (True, best, [best, 84, 90])
    np.testing.assert_array_equal(
        saver.restore(result.state, best).params["head"], result.params["head"]
    )


@pytest.mark.slow
def test_a_failed_save_raises_and_damage_is_named(tmp_path, monkeypatch):
    run(Checkpoints(tmp_path), steps=6)

    def disk_full(*arguments, **options):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(ocp.JsonCheckpointHandler, "_save_fn", disk_full)
        with pytest.raises(FileError, match="No space left"):
            run(Checkpoints(tmp_path, resume=True), steps=7)
    assert Checkpoints(tmp_path).steps() == [6]
    (tmp_path / "step_6/run/metadata").write_text("{")
    with pytest.raises(FileError, match="step_6 is damaged"):
        run(Checkpoints(tmp_path, resume=True))


def test_nan_never_replaces_a_good_checkpoint(tmp_path):
    def loss(params, batch, key):
        return jax.numpy.sqrt(params) * batch

    saver = Checkpoints(tmp_path, every=1, keep=1)
    with pytest.raises(NonFiniteError) as caught:
        jaxnlp.fit(loss, 4.0, optax.sgd(2.5), np.ones(1), steps=50, callbacks=[saver])
    assert saver.steps() == [caught.value.step - 1]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classify", "embed", "qa"])
def test_each_task_resumes_exactly_and_names_what_changed(task, tmp_path):
    reader = qa.load(tiny.write_checkpoint(tmp_path / "tiny"))
    texts, labels = topic_texts(noise=0.2)

    def train(*callbacks, changed=False):
        if task == "classify":
            names = [label.upper() for label in labels] if changed else labels
            return classify.train(
                texts, names, model=classify.MLP(dropout=0.1), callbacks=callbacks
            )
        if task == "embed":
            return embed.train(
                topic_lines() + ["new word"] * 9 * changed, dim=8, callbacks=callbacks
            )
        return qa.train(
            tiny.made_up_questions(40 + changed), model=reader, epochs=8, callbacks=callbacks
        )

    folder, (step, difference) = (
        tmp_path / "run",
        {
            "classify": (70, "the label set"),
            "embed": (30, "the vocabulary"),
            "qa": (5, "the number of windows"),
        }[task],
    )
    with pytest.raises(KeyboardInterrupt):
        train(Checkpoints(folder), SignalAt(step))
    with pytest.raises(JaxnlpError, match=difference):
        train(Checkpoints(folder, resume=True), changed=True)
    resumed, straight = (
        jax.tree.leaves(m.params) for m in (train(Checkpoints(folder, resume=True)), train())
    )
    for found, expected in zip(resumed, straight, strict=True):
        np.testing.assert_array_equal(found, expected)


def start(*arguments, module="tests.training.resumable", cwd=None):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    # The processes talk to each other on loopback, never through a proxy.
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, cwd=cwd)


def wait_for_step(process, step):
    assert any(line.strip().isdecimal() and int(line) >= step for line in process.stdout)


def finish(process):
    try:
        process.communicate(timeout=240)
    finally:
        process.kill()
    return process.returncode


class PauseEvery7(Callback):
    every = 7  # so that its history has the records of a run that saves as often


@pytest.mark.heavy
def test_a_process_killed_at_random_moments_and_during_a_save_ends_the_same(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "checkpoints"
    for attempt in range(4):
        process = start(tmp_path, 300)
        wait_for_step(process, 20 + 30 * attempt)
        time.sleep(rng.uniform(0, 0.1))
        while attempt % 2 and not list(folder.glob("*-tmp*")):
            assert process.poll() is None
        process.kill()
        assert finish(process) == -signal.SIGKILL
    assert finish(start(tmp_path, 300)) == 0
    straight = run(PauseEvery7(), steps=300)
    np.testing.assert_array_equal(np.load(tmp_path / "outcome0.npy"), outcome(straight))
    assert (
        list(map(json.loads, (tmp_path / "history.jsonl").read_text().splitlines()))
        == straight.history
    )
    assert not list(folder.glob("*-tmp*"))


def loopback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.mark.slow
def test_sigterm_still_ends_a_process_that_has_joined_hosts(tmp_path):
    (tmp_path / "joined.py").write_text(
        "import signal\n"
        "from jaxnlp.training import join_hosts\n"
        f"join_hosts({loopback()!r}, 1, 0)\n"
        "signal.raise_signal(signal.SIGTERM)\n"
    )
    assert finish(start(module="joined", cwd=tmp_path)) == -signal.SIGTERM


@pytest.mark.heavy
def test_two_processes_match_one_and_resume_after_one_is_killed(tmp_path):
    address = loopback()
    first, second = (start(tmp_path, 120, address, i) for i in range(2))
    wait_for_step(first, 30)
    second.kill()
    assert finish(first) != 0 != finish(second)
    assert 0 < Checkpoints(tmp_path / "checkpoints").steps()[-1] < 120
    address = loopback()
    assert list(map(finish, [start(tmp_path, 120, address, i) for i in range(2)])) == [0, 0]
    outcomes = [np.load(tmp_path / f"outcome{i}.npy") for i in range(2)]
    np.testing.assert_array_equal(*outcomes)
    np.testing.assert_allclose(outcomes[0], outcome(run(steps=120)), atol=2e-3)


@pytest.mark.heavy
@pytest.mark.parametrize("task", ["classify", "embed", "qa"])
def test_every_training_command_runs_on_two_processes(task, tmp_path):
    texts, labels = topic_texts(noise=0.2)
    (tmp_path / "classify").write_text(
        "text,label\n" + "".join(map("{},{}\n".format, texts, labels))
    )
    (tmp_path / "embed").write_text("\n".join(topic_lines()))
    tiny.write_questions(tmp_path / "qa", tiny.made_up_questions(40))
    more = {
        "classify": [],
        "embed": ["--epochs", 2],
        "qa": ["--model", tiny.write_checkpoint(tmp_path / "tiny")],
    }
    command, address = [task, "train", task, "--microbatches", 2, *more[task]], loopback()
    hosts = [["--coordinator", address, "--processes", 2, "--process-id", i] for i in range(2)]
    processes = [
        start(*command, "--out", f"m{i}", *host, module="jaxnlp", cwd=tmp_path)
        for i, host in enumerate(hosts)
    ]
    assert list(map(finish, processes)) == [0, 0]
    assert finish(start(*command, "--out", "alone", module="jaxnlp", cwd=tmp_path)) == 0
    assert not (tmp_path / "m1").exists()
    load = {"classify": classify, "embed": embed, "qa": qa}[task].load
    together, alone = (jax.tree.leaves(load(tmp_path / name).params) for name in ("m0", "alone"))
    for found, expected in zip(together, alone, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.heavy
def test_a_sharded_model_on_a_grain_stream_is_killed_and_resumes_to_the_same_bits(tmp_path):
    def example(folder):
        return start(tmp_path / folder, 600, module="experiments.sharded_stream")

    killed = example("killed")
    assert any(line.startswith("step 200") for line in killed.stdout)
    killed.kill()
    assert finish(killed) == -signal.SIGKILL
    resumed, straight = (
        example(name).communicate()[0].splitlines() for name in ("killed", "whole")
    )
    assert "fsdp" in resumed[-1]
    assert len(resumed) < len(straight)
    assert resumed == straight[-len(resumed) :]


@pytest.mark.heavy
def test_each_process_streams_its_own_part_of_a_batch(tmp_path):
    for steps in (3, 8):
        address = loopback()
        pair = [
            start(address, i, tmp_path, steps, module="tests.training.streaming") for i in range(2)
        ]
        printed = [process.communicate(timeout=240)[0].splitlines()[-1] for process in pair]
    params, data = regression(64)
    alone = jaxnlp.fit(squared, params, optax.sgd(0.1), Examples(data, 8, shuffle=False))
    np.testing.assert_allclose(list(map(json.loads, printed)), [alone.losses] * 2, rtol=1e-5)
