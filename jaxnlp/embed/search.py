"""The rows of a table that lie nearest to some vectors, by cosine."""

import numpy as np

_SCORES_AT_ONCE = 1 << 23


def inverse_lengths(matrix: np.ndarray) -> np.ndarray:
    """Returns one over each row's length, and 0 for a row of zeros, whose cosines then are 0."""
    lengths = np.sqrt(np.einsum("...d,...d->...", matrix, matrix))
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Returns the rows scaled to length 1. Zeros stay zeros."""
    return matrix * inverse_lengths(matrix)[..., None]


def nearest(
    matrix: np.ndarray, scales: np.ndarray, queries: np.ndarray, left_out: list[list[int]], k: int
) -> list[list[tuple[int, float]]]:
    """Returns for each query up to k rows with their cosines, the nearest first.

    Args:
        matrix: The table, [rows, dim].
        scales: `inverse_lengths(matrix)`, which callers keep between searches.
        queries: [queries, dim].
        left_out: For each query, the rows that may not be returned.
        k: How many rows at most.
    """
    results, together = [], max(1, _SCORES_AT_ONCE // len(matrix))
    for first in range(0, len(queries), together):
        block = unit_rows(queries[first : first + together]) @ matrix.T
        block *= scales
        for cosines, excluded in zip(block, left_out[first:], strict=False):
            cosines[excluded] = -np.inf
            best = _largest(cosines, min(k, len(cosines) - len(set(excluded))))
            results.append(
                list(zip(best.tolist(), cosines[best].clip(-1, 1).tolist(), strict=True))
            )
    return results


def _largest(values: np.ndarray, k: int) -> np.ndarray:
    """Returns the places of the k largest values, the largest first."""
    # The k-th largest of a sample is a floor for the answer, and few values reach it.
    sample = values[:: max(1, len(values) // (256 * max(k, 1)))]
    candidates = np.flatnonzero(values >= np.partition(sample, -k)[-k])
    return candidates[np.argsort(-values[candidates], kind="stable")[:k]]
