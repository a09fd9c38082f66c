"""What `context` should give for a crop: a bump round every centre, its class and its outline.

Targets are laid out as the network's output is.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from dvcnn_lib.detection.cohorts import STROMAL
from dvcnn_lib.detection.maps import CELL, DIRECTIONS

CLASS_RADIUS_PX = 3.5  # a label holds for the cells this near to its centre,
OUTLINE_RADIUS_PX = 2.5  # and an outline for these
RAY_STEPS_PX = np.arange(0.5, 32)  # the places along a ray at which to look for the nucleus's end
REACH_CELLS = 4  # a point changes no cell further away than this
NEARBY = np.mgrid[-REACH_CELLS : REACH_CELLS + 1, -REACH_CELLS : REACH_CELLS + 1].reshape(2, -1).T

UNKNOWN = -1  # the loss passes over a bump, or a class, that has this value
JUDGES_OTHERS_EVERY = 4  # of this many labels in three classes, one has a say on `others`


def class_rows(labels: pd.Series, classes: Sequence[str]) -> np.ndarray:
    """(N, classes): 1 for each class that a label may stand for, and 0 for each that it rules out.

    A cohort of three classes has no `others`. Its nuclei of that kind are mostly `stromal`, but
    not all. If every label had a say on `others`, the network would unlearn the class, and if
    none had, the class would spread in other tissue. So most leave it `UNKNOWN`.
    """
    rows = np.equal.outer(labels.to_numpy(object), classes).astype(np.float32)
    is_stromal = (labels == "stromal").to_numpy()
    if is_stromal.any() and "stromal" not in classes:
        rows[is_stromal] = np.isin(classes, STROMAL["stromal"])
        has_no_say = np.arange(len(rows)) % JUDGES_OTHERS_EVERY > 0
        rows[has_no_say, list(classes).index("others")] = UNKNOWN
    return rows


def _nearest(xy: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of a crop, the distance in pixels to the nearest point, and its number.

    A cell that no point reaches is infinitely far from point -1.
    """
    cells_per_side = side // CELL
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


def bumps(centres: np.ndarray, side: int, sigma_px: float) -> np.ndarray:
    """(side / 2, side / 2, 1): a Gaussian of height 1 round each of the (N, 2) centres."""
    distance, _ = _nearest(centres, side)
    return np.exp(-(distance[..., None] ** 2) / (2 * sigma_px**2))


def classes(labelled: np.ndarray, rows: np.ndarray, side: int) -> np.ndarray:
    """(side / 2, side / 2, classes): its `class_rows` round each of the (M, 2) points, else 0."""
    distance, nearest = _nearest(labelled, side)
    is_near = distance <= CLASS_RADIUS_PX
    cells = np.zeros((*distance.shape, rows.shape[1]), np.float16)
    cells[is_near] = rows[nearest[is_near]]
    return cells


def rays(centres: np.ndarray, instance_at: Callable[..., np.ndarray], side: int) -> np.ndarray:
    """(side / 2, side / 2, rays): pixels to the nucleus's edge from cells near a centre, else 0.

    `instance_at` takes (N, 2) places in the crop and (..., 2) steps from each. It gives the
    (N, ...) numbers of the nuclei there, or 0.
    """
    distance, _ = _nearest(centres, side)
    rows, columns = np.nonzero(distance <= OUTLINE_RADIUS_PX)
    starts = (np.column_stack([columns, rows]) + 0.5) * CELL
    own = instance_at(starts, np.zeros((1, 2)))[:, 0]

    steps = DIRECTIONS[:, None] * RAY_STEPS_PX[:, None]  # (rays, steps, 2)
    is_own = instance_at(starts, steps) == own[:, None, None]
    lengths = np.logical_and.accumulate(is_own, axis=2).sum(axis=2).clip(min=0.5)
    cells = np.zeros((*distance.shape, len(DIRECTIONS)), np.float16)
    cells[rows, columns] = lengths * (own > 0)[:, None]
    return cells


def fold(*parts: np.ndarray) -> np.ndarray:
    """Maps of (n, n, k) cells as one of (n / 2, n / 2, 4 k + ...), as the network gives them."""
    half = len(parts[0]) // 2
    folded = []
    for cells in parts:
        squares = cells.reshape(half, 2, half, 2, -1).swapaxes(1, 2)
        folded.append(squares.reshape(half, half, -1))
    return np.concatenate(folded, axis=-1, dtype=np.float16)
