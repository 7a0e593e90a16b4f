"""Finding a free place for each label, as near to its point as there is one."""

import numpy as np

DOT = 3  # the room that a point keeps on each side
FIRST_REACH = 24


def place_labels(points: np.ndarray, sizes: np.ndarray, area: tuple[int, int]) -> np.ndarray | None:
    """Returns the lower left corners [labels, 2] of boxes that cover no point and no other box.

    Earlier labels get the better places. If one finds no room at all, the result is None.

    Args:
        points: [labels, 2] whole x and y, in a unit such as the printer's point.
        sizes: [labels, 2] whole widths and heights.
        area: The width and the height that the boxes must lie within.
    """
    is_taken, corners = np.ones(area, bool), np.zeros_like(points)
    is_taken[DOT:-DOT, DOT:-DOT] = False  # so that no label touches the frame
    for x, y in points.tolist():
        is_taken[max(0, x - DOT) : x + DOT, max(0, y - DOT) : y + DOT] = True
    for i, (point, size) in enumerate(zip(points, sizes, strict=True)):
        reach = FIRST_REACH
        while (corner := _nearest_free(is_taken, point, size, reach)) is None:
            if reach > max(area):
                return None
            reach *= 2
        corners[i] = x, y = corner
        is_taken[x : x + size[0], y : y + size[1]] = True
    return corners


def _nearest_free(
    is_taken: np.ndarray, point: np.ndarray, size: np.ndarray, reach: int
) -> np.ndarray | None:
    """Returns the corner of the free box that is nearest to a point, if one is within reach."""
    (width, height), low, high = size, (point - size - reach).clip(0), point + size + reach
    window = is_taken[low[0] : high[0], low[1] : high[1]]
    # With running sums along both axes, any box's sum is four lookups.
    sums = np.pad(window.cumsum(0, np.int32).cumsum(1), [(1, 0), (1, 0)])
    rows = sums[width:] - sums[:-width]
    corners = low + np.argwhere(rows[:, height:] == rows[:, :-height])
    if not len(corners):
        return None
    gaps = np.hypot(*(point.clip(corners, corners + size) - point).T)
    # Of equally near places, the one straight to the right reads best.
    off_side = abs(corners[:, 1] + height / 2 - point[1]) + 2 * (corners[:, 0] < point[0])
    return corners[np.argmin(gaps + 0.2 * off_side)]
