"""Backpropagation written by hand, and a checker for anyone's gradients.

Each module here mirrors one of `jaxnlp.models`. Its `backward(params, batch, key, d_losses)` is
the gradient of `sum(d_losses * loss(params, batch, key))`, which `fit` takes as `gradient=`.
"""

from jaxnlp.gradients import bag, encoder, logistic, mlp, span_head, word2vec
from jaxnlp.gradients.checking.checker import assert_correct, check
from jaxnlp.gradients.checking.report import ParameterReport, Report

__all__ = [
    "ParameterReport",
    "Report",
    "assert_correct",
    "bag",
    "check",
    "encoder",
    "logistic",
    "mlp",
    "span_head",
    "word2vec",
]
