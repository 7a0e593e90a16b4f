"""Flattening vectors onto a plane."""

import numpy as np

PERPLEXITY = 12  # about how many neighbours t-SNE keeps beside each point
ROUNDS, EARLY_ROUNDS, EARLY_PULL = 400, 100, 4.0
COMMON_PULL = 0.05  # shared by all pairs, or groups drift apart and leave their labels no room


def principal_components(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first two components [points, 2], and their shares of the variance [2]."""
    centred = np.pad(vectors - vectors.mean(0), [(0, 0), (0, 1)])  # in case there is one dimension
    directions, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    return directions[:, :2] * sizes[:2], sizes[:2] ** 2 / (np.sum(sizes**2) or 1)


def tsne(vectors: np.ndarray) -> np.ndarray:
    """Returns points [points, 2] by t-SNE (van der Maaten and Hinton, 2008).

    It starts from the principal components, so the same vectors give the same map.
    """
    wanted = _neighbor_chances(_squared_distances(vectors.astype(np.float32)))
    wanted = (wanted + wanted.T) / (2 * len(wanted))
    wanted = (1 - COMMON_PULL) * wanted + COMMON_PULL / wanted.size
    points = principal_components(vectors)[0].astype(np.float32)
    points *= 0.01 / (points.std() or 1)
    velocity = np.zeros_like(points)
    for number in range(ROUNDS):
        pull = EARLY_PULL if number < EARLY_ROUNDS else 1.0
        closeness = 1 / (1 + _squared_distances(points))
        forces = (pull * wanted - closeness / (closeness.sum() - len(points))) * closeness
        gradient = forces.sum(1, keepdims=True) * points - forces @ points
        velocity = 0.8 * velocity - len(points) / EARLY_PULL * gradient
        points += velocity
    return points


def _squared_distances(points: np.ndarray) -> np.ndarray:
    squares = np.square(points).sum(1)
    return np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0)


def _neighbor_chances(distances: np.ndarray) -> np.ndarray:
    """Returns a Gaussian over the others for each point, its width found by bisection."""
    entropy = np.log(np.clip((len(distances) - 1) / 3, 1, PERPLEXITY))
    np.fill_diagonal(distances, 1e6)
    distances -= distances.min(1, keepdims=True)
    log_sharpness = np.zeros((len(distances), 1), np.float32)
    for step in 8 * 0.5 ** np.arange(12, dtype=np.float32):
        chances = np.exp(-distances * np.exp(log_sharpness))
        chances /= chances.sum(1, keepdims=True)
        found = -(chances * np.log(chances.clip(1e-30))).sum(1, keepdims=True)
        log_sharpness += np.where(found > entropy, step, -step)
    return chances
