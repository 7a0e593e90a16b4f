import json

import pytest

from jaxnlp import gradients
from jaxnlp.gradients.cases import CASES


@pytest.mark.slow
def test_every_built_in_model_passes(jaxnlp):
    result = json.loads(jaxnlp("gradcheck", "--json").out)
    assert result["ok"]
    assert {check["model"] for check in result["checks"]} == set(CASES)


@pytest.mark.slow
def test_a_mismatch_shows_and_sets_the_exit_status(jaxnlp, monkeypatch):
    monkeypatch.setitem(gradients.mlp.SLOPES, "sigmoid", lambda a: a)
    assert "FAILED: layers.0.weight" in jaxnlp("gradcheck", "mlp", status=1).out
    assert "logistic, mlp" in jaxnlp("gradcheck", "svm", status=1).err
