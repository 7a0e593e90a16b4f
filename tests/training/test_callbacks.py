from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp.errors import JaxnlpError
from jaxnlp.progress import progress_bar
from jaxnlp.training import Callback, EarlyStopping, ProgressBar, Table, Validation
from tests.training.problems import lookup_loss, lookup_problem, noisy, regression

STEP_BY_ONE = optax.sgd(1.0)


def climb(params, batch, key):
    """Training raises the parameter by 1 a step; a batch of targets scores its distance."""
    return -params * batch["train"] + abs(params - batch["target"]) * (1 - batch["train"])


TRAIN = {"train": np.ones(1), "target": np.zeros(1)}
BEST_AT_THREE = {"train": np.zeros(1), "target": np.full(1, 3.0)}


def run(*callbacks, **options):
    return jaxnlp.fit(climb, 0.0, STEP_BY_ONE, TRAIN, epochs=10, callbacks=callbacks, **options)


def test_early_stopping_returns_the_best_parameters_and_keeps_the_last_state():
    stopper = EarlyStopping(patience=2)
    for _ in range(2):
        result = run(stopper, validation=BEST_AT_THREE)
        assert (result.params, result.state.params, stopper.best_step) == (3, 5, 3)
        assert [record["validation_loss"] for record in result.history] == [2, 1, 0, 1, 2]


def test_the_best_parameters_return_even_when_patience_never_runs_out():
    assert run(EarlyStopping(patience=99), validation=BEST_AT_THREE).params == 3


def test_a_nan_score_is_never_the_best():
    class Scores(Callback):
        def on_pause(self, state, record):
            record["score"] = [np.nan, 0.5, np.nan, 0.2][int(record["step"]) - 1]

    assert run(Scores(), EarlyStopping(2, monitor="score", mode="max")).params == 2


def test_early_stopping_without_its_score_says_so():
    with pytest.raises(JaxnlpError, match="pass validation data"):
        run(EarlyStopping())


def test_validation_every_few_steps_also_scores_the_last_step():
    history = run(Validation(climb, BEST_AT_THREE, every=4)).history
    assert [r["step"] for r in history if "validation_loss" in r] == [4, 8, 10]


@pytest.mark.parametrize("terminal", [False, True])
def test_the_progress_bar_shows_only_on_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    run(ProgressBar("Climbing"))
    out, err = capsys.readouterr()
    assert out == ""
    assert ("Climbing" in err and "10/10" in err) if terminal else err == ""


def test_a_table_printed_during_a_bar_reaches_the_terminal_whole(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    with progress_bar():
        print("a,b", end="\r\n")
    assert capsys.readouterr().out == "a,b\r\n"


class Watch:
    def __init__(self, every):
        self.every, self.losses = every, []

    def on_pause(self, state, record):
        self.losses.append(record["loss"])


@pytest.mark.slow
@pytest.mark.parametrize("every", [1, 3, 16])
def test_watching_a_run_changes_neither_its_end_nor_its_epochs_records(every):
    params, data = regression(64)

    def stopped(*watchers):
        callbacks = [*watchers, EarlyStopping(3, monitor="loss")]
        options = {"batch_size": 8, "epochs": 50, "callbacks": callbacks}
        return jaxnlp.fit(noisy, params, optax.sgd(0.1), data, **options)

    alone, watched = stopped(), stopped(watch := Watch(every))
    assert watched.state.step == alone.state.step < 400
    assert [record for record in watched.history if record["step"] % 8 == 0] == alone.history
    np.testing.assert_allclose(watch.losses[1], alone.losses[every : 2 * every].mean())


def test_a_callback_needs_only_the_hook_that_it_uses():
    seen = []
    run(SimpleNamespace(on_steps=lambda step, losses: seen.extend(losses)))
    assert seen == list(range(0, -10, -1))


@pytest.mark.slow
@pytest.mark.parametrize("tables", [[], [Table("table", "ids")]])
def test_every_steps_norms_and_metrics_reach_the_result_and_the_callbacks(tables):
    def loss(params, batch, key):
        return lookup_loss(params, batch, key), {"y": batch["y"]}

    (params, data), seen = lookup_problem(8, rows=5), []
    watch = SimpleNamespace(on_metrics=lambda step, metrics: seen.extend(metrics["update_norm"]))
    options = {"tables": tables, "norms": True, "callbacks": [watch]}
    first, second = (
        jaxnlp.fit(loss, params, optax.adam(0.1), data, epochs=n, **options) for n in (1, 2)
    )
    grads = jax.grad(lambda params: lookup_loss(params, data, None).mean())(params)
    moved = optax.tree.norm(optax.tree.sub(second.params, first.params))
    assert second.metrics["gradient_norm"][0] == pytest.approx(
        float(optax.tree.norm(grads)), rel=1e-5
    )
    assert second.metrics["update_norm"][1] == seen[-1] == pytest.approx(float(moved), rel=1e-4)
    np.testing.assert_allclose(second.metrics["y"], [data["y"].mean()] * 2, rtol=1e-5)


def test_other_parameters_than_the_trained_ones_can_be_scored_and_kept():
    def halved(state):
        return state.params / 2

    result = run(Validation(climb, BEST_AT_THREE, params=halved), EarlyStopping(2, params=halved))
    assert (result.params, result.state.params) == (3, 8)
