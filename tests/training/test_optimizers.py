import numpy as np
import optax
import pytest

import jaxnlp
from jaxnlp.errors import JaxnlpError
from jaxnlp.training import Table, freeze, row_adagrad, warmup_schedule
from tests.training import problems


@pytest.mark.parametrize("warmup", [0, 0.01, 0.1, 100])
def test_a_short_run_learns_under_any_warm_up(warmup):
    schedule = warmup_schedule(0.2, steps=8, warmup=warmup)
    rates = np.array([schedule(step) for step in range(8)])
    assert rates.min() > 0
    assert rates.max() == pytest.approx(0.2)
    params, data = problems.regression(32)
    result = jaxnlp.fit(problems.squared, params, optax.sgd(schedule), data, steps=8)
    assert result.losses[-1] < result.losses[0] / 10


@pytest.mark.slow
@pytest.mark.parametrize("tables", [(), (Table("table", "ids"),)])
@pytest.mark.parametrize(("frozen", "free"), [("head", "table"), ("table", "head")])
def test_frozen_weights_stay_bit_identical_under_weight_decay(frozen, free, tables):
    params, data = problems.lookup_problem()
    optimizer = freeze(optax.adamw(0.1, weight_decay=0.1), frozen)
    result = jaxnlp.fit(problems.lookup_loss, params, optimizer, data, epochs=2, tables=tables)
    np.testing.assert_array_equal(result.params[frozen], params[frozen])
    assert not np.allclose(result.params[free], params[free])


def test_freezing_a_name_that_is_not_there_is_refused():
    with pytest.raises(JaxnlpError, match="cannot freeze 'hea'"):
        freeze(optax.sgd(0.1), "hea").init(problems.lookup_problem()[0])


def test_row_adagrad_follows_its_formula():
    grads = {"table": np.array([[3.0, 4.0], [0.0, 0.0]]), "bias": np.array([2.0])}
    optimizer = row_adagrad(0.5, {"table": 3.5, "bias": 5.0})
    updates, _ = optimizer.update(grads, optimizer.init(grads))
    np.testing.assert_allclose(updates["table"], [[-0.375, -0.5], [0, 0]], rtol=1e-6)
    np.testing.assert_allclose(updates["bias"], [-1 / 3], rtol=1e-6)
