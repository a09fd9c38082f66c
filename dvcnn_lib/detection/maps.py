"""Reading nuclei off the maps of `context`. Imports no framework."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

from dvcnn_lib.models.architecture import CELLS, RAYS

CELL = 2  # pixels per cell of a map
GRID = 16  # the network's coarsest stride, in pixels
REACH = 144  # no pixel further away than this changes a nucleus's position or class
SMOOTHING = (0.25, 0.5, 0.25)  # of the centre map, along each axis
POSITION_STEPS = 128  # per cell; exact in binary, so moving the origin changes no position
AROUND = np.mgrid[-1:2, -1:2].reshape(2, -1)  # the rows and the columns of 3 x 3 cells
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])  # x and y of each ray

type Forward = Callable[[np.ndarray], np.ndarray]  # a batch of images -> the network's output


class Maps(NamedTuple):
    """What the network says about each cell of an image.

    Classes and rays are only read at a few cells, so they stay in the network's squares of 2 x 2.
    """

    centres: np.ndarray  # (rows, columns) logits
    classes: np.ndarray  # (rows / 2, columns / 2, 2, 2, classes) logits
    rays: np.ndarray  # (rows / 2, columns / 2, 2, 2, rays) logarithms of pixels; may be no rays


def unfold(output: np.ndarray, n_classes: int) -> Maps:
    """The maps in the network's output for one image."""
    rows, columns, _ = output.shape
    parts = np.split(output, [CELLS, CELLS * (1 + n_classes)], axis=-1)
    centres, classes, rays = (
        part.reshape(rows, columns, 2, 2, part.shape[-1] // CELLS) for part in parts
    )
    return Maps(centres.swapaxes(1, 2).reshape(2 * rows, 2 * columns), classes, rays)


def compute(forward: Forward, image: np.ndarray, n_classes: int) -> Maps:
    """The maps of an image of (height, width, 3) uint8 pixels."""
    height, width, _ = image.shape
    padded = np.pad(image, [(0, -height % GRID), (0, -width % GRID), (0, 0)], "symmetric")
    (output,) = forward(padded[None])
    maps = unfold(output, n_classes)
    on_image = maps.centres[: math.ceil(height / CELL), : math.ceil(width / CELL)]
    return maps._replace(centres=on_image)


def _around(maps: Maps, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 9) rows and columns of the 3 x 3 cells round each given one."""
    n_rows, n_columns = maps.centres.shape
    rows = (row[:, None] + AROUND[0]).clip(0, n_rows - 1)
    columns = (column[:, None] + AROUND[1]).clip(0, n_columns - 1)
    return rows, columns


def _peaks(heat: np.ndarray, threshold: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of the peaks. Of equally high neighbours, the first is the peak."""
    highest = ndimage.maximum_filter(heat, side, mode="constant")
    rows, columns = np.nonzero((heat == highest) & (heat > threshold))

    half = side // 2
    squares = np.lib.stride_tricks.sliding_window_view(np.pad(heat, half), (side,) * 2)
    first_highest = squares[rows, columns].reshape(-1, side**2).argmax(axis=1)
    is_first = first_highest == side**2 // 2
    return rows[is_first], columns[is_first]


def find(maps: Maps, threshold: float, peak_cells: int) -> np.ndarray:
    """(N, 2) x and y in pixels of the centre map's peaks above `threshold`, row by row.

    A peak is the highest cell in a square of `peak_cells`, which is an odd number.
    """
    heat = expit(maps.centres)
    heat = ndimage.correlate1d(heat, SMOOTHING, axis=0, mode="nearest")
    heat = ndimage.correlate1d(heat, SMOOTHING, axis=1, mode="nearest")
    rows, columns = _peaks(heat, threshold, peak_cells)

    weights = heat[_around(maps, rows, columns)].astype(float) ** 2
    offset = weights @ AROUND[::-1].T / weights.sum(axis=1, keepdims=True)
    offset = np.round(offset * POSITION_STEPS) / POSITION_STEPS
    return (np.column_stack([columns, rows]) + 0.5 + offset) * CELL


def _interpolate(maps: Maps, squares: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """(N, k): the classes or the rays of `maps` at (N, 2) x and y in pixels, between the cells."""
    cell, within = np.divmod(xy / CELL, 1)
    column, row = cell.astype(int).T
    rows, columns = _around(maps, row, column)
    values = squares[rows // 2, columns // 2, rows % 2, columns % 2]

    distance = abs(AROUND + 0.5 - within[:, ::-1, None])  # (N, 2, 9), to each cell's middle
    weights = (1.5 - distance).prod(axis=1)
    return np.einsum("nk,nkc->nc", weights, values) / weights.sum(axis=1, keepdims=True)


def classify(maps: Maps, xy: np.ndarray, temperature: float) -> np.ndarray:
    """(N, classes) probabilities at (N, 2) x and y in pixels."""
    return softmax(_interpolate(maps, maps.classes, xy) / temperature, axis=1)


def outline(maps: Maps, xy: np.ndarray) -> np.ndarray:
    """(N, rays, 2) x and y of the corners of the nuclei at (N, 2) `xy`. There may be no rays."""
    lengths = np.exp(_interpolate(maps, maps.rays, xy))
    return xy[:, None] + lengths[..., None] * DIRECTIONS[: lengths.shape[1]]
