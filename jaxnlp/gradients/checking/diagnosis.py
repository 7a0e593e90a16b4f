"""Naming the mistake that would turn the true gradient into a wrong one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxnlp.errors import some_of
from jaxnlp.gradients.checking.points import error_scale


@dataclass(frozen=True)
class Evidence:
    """A wrong gradient beside what is known of the true one.

    Attributes:
        wrong: The whole suspect gradient.
        places: The flat indices at which the truth is known.
        truth: The true derivatives there.
        parameter: The parameter's value.
        tolerance: The relative error within which an explanation fits.
    """

    wrong: np.ndarray
    places: np.ndarray
    truth: np.ndarray
    parameter: np.ndarray
    tolerance: float

    def at_places(self, array: np.ndarray) -> np.ndarray:
        """Returns an array's entries at the places where the truth is known."""
        return array.ravel()[self.places]

    def fits(self, found: np.ndarray, wanted: np.ndarray) -> bool:
        """Returns whether two arrays agree in every entry."""
        return not self.differs(found, wanted).any()

    def differs(self, found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Returns whether each entry is off by more than the tolerance."""
        return ~(
            abs(found - wanted) <= self.tolerance * np.maximum(abs(wanted), error_scale(wanted))
        )


def likely_mistake(
    evidence: Evidence, other_gradients: Mapping[str, np.ndarray], data: Sequence[Any]
) -> str:
    """Returns a hint: the first of the common mistakes that explains a wrong gradient.

    Args:
        evidence: The gradient and the truth.
        other_gradients: What the same source gave for the other parameters.
        data: The arrays that the function reads. Any may hold indices or be the batch.
    """
    found, truth = evidence.at_places(evidence.wrong), evidence.truth
    if not evidence.wrong.any():
        return "it is all zero: the gradient never reaches this parameter"
    if not truth.any():
        return "it should be zero here"
    if evidence.wrong.ndim >= 2:
        turned = evidence.wrong.reshape(*evidence.wrong.shape[:-2], *evidence.wrong.shape[:-3:-1])
        if evidence.fits(evidence.at_places(turned.swapaxes(-1, -2)), truth):
            return "it is transposed"
    for name, other in other_gradients.items():
        if other.shape == evidence.wrong.shape and evidence.fits(evidence.at_places(other), truth):
            return f"it is swapped with the gradient of {name}"
    factor = _factor(found, truth)
    is_proportional = evidence.fits(factor * truth, found)
    if is_proportional and abs(factor + 1) < 10 * evidence.tolerance:
        return "wrong sign"
    indices = [np.asarray(array) for array in data if jnp.issubdtype(array.dtype, jnp.integer)]
    repeats = _repeated_rows(evidence, indices)
    if is_proportional and (np.count_nonzero(truth) > 1 or not repeats):
        return _constant_factor(factor, {array.shape[0] for array in data if array.shape})
    return repeats or _missing_term(evidence)


def _factor(multiple: np.ndarray, base: np.ndarray) -> float:
    """Returns the number by which `base` comes closest to `multiple`, by least squares."""
    return float(multiple @ base / (base @ base)) if base.any() else 0.0


def _constant_factor(factor: float, example_counts: Collection[int]) -> str:
    hint = f"it is off by a constant factor of {factor:.6g}"
    for ratio, mistake in [
        (abs(factor), "a sum where the loss takes a mean"),
        (1 / abs(factor) if factor else 0, "a mean where the loss takes a sum"),
    ]:
        count = round(ratio)
        if count > 1 and abs(ratio - count) < 1e-3 * count:
            if count in example_counts or count > 2:
                hint += f", as from {mistake} over {count}"
            if count == 2:
                hint += " (or is a square's 2 mislaid?)"
    return f"{hint}, with the wrong sign" if factor < 0 else hint


def _repeated_rows(evidence: Evidence, integer_arrays: Sequence[np.ndarray]) -> str | None:
    """Returns a hint if only the rows that some array of indices names twice are wrong."""
    if not evidence.wrong.ndim:
        return None
    rows = np.unravel_index(evidence.places, evidence.wrong.shape)[0]
    bad_rows = np.unique(rows[evidence.differs(evidence.at_places(evidence.wrong), evidence.truth)])
    used_rows = np.unique(evidence.wrong.nonzero()[0])
    for array in integer_arrays:
        ids, counts = np.unique(array, return_counts=True)
        is_indexed = ids.size and ids[-1] < len(evidence.wrong) and np.isin(used_rows, ids).all()
        if is_indexed and len(bad_rows) and np.isin(bad_rows, ids[counts > 1]).all():
            return (
                f"a repeated index is counted once (rows {some_of(bad_rows.tolist())}): "
                "use np.add.at or .at[ids].add, not += or .set"
            )
    return None


def _missing_term(evidence: Evidence) -> str:
    """Returns the term that is left out if it is a simple one, or else a general hint."""
    missing = evidence.truth - evidence.at_places(evidence.wrong)
    parameter = evidence.at_places(evidence.parameter)
    for base, name in [
        (parameter, "the parameter, as from an L2 penalty"),
        (np.sign(parameter), "the parameter's sign, as from an L1 penalty"),
        (np.ones(len(missing)), "one"),
    ]:
        factor = _factor(missing, base)
        # The remainder is measured against the whole gradient, whose error it inherits.
        error = abs(factor * base - missing).max()
        limit = min(evidence.tolerance * error_scale(evidence.truth), 0.1 * abs(missing).max())
        if len(missing) > 1 and error <= limit:
            return f"a term is left out: {factor:.6g} times {name}"
    wrong = evidence.differs(evidence.at_places(evidence.wrong), evidence.truth).sum()
    return (
        f"{wrong} of {len(missing)} entries differ, and not by a common factor: look for a term "
        "left out, a missing slope or mask, or a wrong index or order"
    )
