"""Reading nuclei off the maps of `context`. Imports no framework."""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

CELL = 2  # pixels per cell of a map
GRID = 16  # the network's coarsest stride, in pixels
REACH = 144  # no pixel further away than this changes a nucleus's position or class
SMOOTHING = (0.25, 0.5, 0.25)  # of the centre map, along each axis
PEAK_CELLS = 5  # a peak is the highest of a square of cells this wide
POSITION_STEPS = 128  # per cell; exact in binary, so moving the origin changes no position
AROUND = np.mgrid[-1:2, -1:2].reshape(2, -1)  # the rows and the columns of 3 x 3 cells

Forward = Callable[[np.ndarray], np.ndarray]  # a batch of images -> the network's output


def unfold(output: np.ndarray) -> np.ndarray:
    """The network's output for one image, with its 2 x 2 cells laid side by side."""
    rows, columns, _ = output.shape
    centres = output[..., :4].reshape(rows, columns, 2, 2, 1)
    classes = output[..., 4:].reshape(rows, columns, 2, 2, -1)
    cells = np.concatenate([centres, classes], axis=-1)
    return cells.swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1)


def compute(forward: Forward, image: np.ndarray) -> np.ndarray:
    """(height / 2, width / 2, 1 + classes) logits of an image: of a centre, then of each class."""
    height, width, _ = image.shape
    padded = np.pad(image, [(0, -height % GRID), (0, -width % GRID), (0, 0)], "symmetric")
    (output,) = forward(padded[None])
    return unfold(output)[: math.ceil(height / CELL), : math.ceil(width / CELL)]


def _around(maps: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """(N, 9, ...): the 3 x 3 cells round each given one."""
    rows = (row[:, None] + AROUND[0]).clip(0, maps.shape[0] - 1)
    columns = (column[:, None] + AROUND[1]).clip(0, maps.shape[1] - 1)
    return maps[rows, columns]


def _peaks(heat: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of the peaks. Of equally high neighbours, the first is the peak."""
    highest = ndimage.maximum_filter(heat, PEAK_CELLS, mode="constant")
    rows, columns = np.nonzero((heat == highest) & (heat > threshold))

    half = PEAK_CELLS // 2
    squares = np.lib.stride_tricks.sliding_window_view(np.pad(heat, half), (PEAK_CELLS,) * 2)
    first_highest = squares[rows, columns].reshape(-1, PEAK_CELLS**2).argmax(axis=1)
    is_first = first_highest == PEAK_CELLS**2 // 2
    return rows[is_first], columns[is_first]


def find(maps: np.ndarray, threshold: float) -> np.ndarray:
    """(N, 2) x and y in pixels of the centre map's peaks above `threshold`, row by row."""
    heat = expit(maps[..., 0])
    heat = ndimage.correlate1d(heat, SMOOTHING, axis=0, mode="nearest")
    heat = ndimage.correlate1d(heat, SMOOTHING, axis=1, mode="nearest")
    rows, columns = _peaks(heat, threshold)

    weights = _around(heat, rows, columns).astype(float) ** 2
    offset = weights @ AROUND[::-1].T / weights.sum(axis=1, keepdims=True)
    offset = np.round(offset * POSITION_STEPS) / POSITION_STEPS
    return (np.column_stack([columns, rows]) + 0.5 + offset) * CELL


def classify(maps: np.ndarray, xy: np.ndarray, temperature: float) -> np.ndarray:
    """(N, classes) probabilities at (N, 2) x and y in pixels, interpolated between the cells."""
    cell, within = np.divmod(xy / CELL, 1)
    columns, rows = cell.astype(int).T
    distance = abs(AROUND + 0.5 - within[:, ::-1, None])  # (N, 2, 9), to each cell's middle
    weights = (1.5 - distance).prod(axis=1)
    logits = np.einsum("nk,nkc->nc", weights, _around(maps, rows, columns)[..., 1:])
    logits /= weights.sum(axis=1, keepdims=True)
    return softmax(logits / temperature, axis=1)
