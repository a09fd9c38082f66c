"""What `context` should give for a crop: a bump round every centre, and each label's class."""

import numpy as np

from dvcnn_lib.detection.maps import CELL

BUMP_SIGMA_PX = 2.8
CLASS_RADIUS_PX = 3.5  # a label holds for the cells this near to its centre
NO_CLASS = -1
REACH_CELLS = 4  # a point changes no cell further away than this
NEARBY = np.mgrid[-REACH_CELLS : REACH_CELLS + 1, -REACH_CELLS : REACH_CELLS + 1].reshape(2, -1).T


def _nearest(xy: np.ndarray, cells_per_side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of a crop, the distance in pixels to the nearest point, and its number.

    A cell that no point reaches is infinitely far from point -1.
    """
    own_cells = np.floor(xy / CELL).astype(int)
    cells = (own_cells[:, None] + NEARBY).reshape(-1, 2)
    point = np.repeat(np.arange(len(xy)), len(NEARBY))
    dx, dy = ((cells + 0.5) * CELL - xy[point]).T
    distance = np.hypot(dx, dy)

    inside = np.flatnonzero(((cells >= 0) & (cells < cells_per_side)).all(axis=1))
    order = inside[np.argsort(-distance[inside])]  # so the nearest is written last
    columns, rows = cells[order].T
    distances = np.full((cells_per_side, cells_per_side), np.inf)
    distances[rows, columns] = distance[order]
    numbers = np.full((cells_per_side, cells_per_side), -1)
    numbers[rows, columns] = point[order]
    return distances, numbers


def _fold(cells: np.ndarray) -> np.ndarray:
    """(n, n) cells as (n / 2, n / 2, 4), the form in which the network predicts them."""
    half = len(cells) // 2
    return cells.reshape(half, 2, half, 2).swapaxes(1, 2).reshape(half, half, 4)


def targets(centres: np.ndarray, labelled: np.ndarray, labels: np.ndarray, side: int) -> np.ndarray:
    """(side / 4, side / 4, 8): the bumps of 2 x 2 cells, and then their classes or `NO_CLASS`.

    Args:
        centres: (N, 2) x and y of every nucleus, in the crop's pixels.
        labelled: (M, 2) those of the nuclei that have a class.
        labels: (M,) their class numbers.
        side: The crop's side in pixels.
    """
    distance, _ = _nearest(centres, side // CELL)
    bumps = np.exp(-(distance**2) / (2 * BUMP_SIGMA_PX**2))

    distance, nearest = _nearest(labelled, side // CELL)
    near = distance <= CLASS_RADIUS_PX
    classes = np.full(distance.shape, NO_CLASS)
    classes[near] = labels[nearest[near]]
    return np.dstack([_fold(bumps), _fold(classes)]).astype(np.float32)
