"""Backpropagation written by hand, and a checker for anyone's gradients.

Each module here mirrors one of `jaxnlp.models`. A model's `backward(params, batch, key, d_losses)`
returns the gradient of `sum(d_losses * loss(params, batch, key))`, shaped like `params`. That is
what `fit` takes as `gradient=`, and `check` as `manual=`.
"""

from jaxnlp.gradients import (
    bag,
    encoder,
    logistic,
    mlp,
    pairs,
    pooling,
    span_head,
    subwords,
    word2vec,
)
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
    "pairs",
    "pooling",
    "span_head",
    "subwords",
    "word2vec",
]
