"""Reading nuclei off the maps of `context`. NumPy only."""

from collections.abc import Callable

import numpy as np

from dvcnn_lib.detection.crops import CELL

GRID = 16  # the network's coarsest stride
REACH = 144  # no pixel further away than this changes a nucleus's position or class

Forward = Callable[[np.ndarray], np.ndarray]  # a batch of images -> the network's output
_AROUND = np.mgrid[-1:2, -1:2].reshape(2, -1)


def unfold(output: np.ndarray) -> np.ndarray:
    """The network's output for one image, with its 2 x 2 cells laid side by side."""
    rows, columns, _ = output.shape
    heads = [head.reshape(rows, columns, 2, 2, -1) for head in np.split(output, [4], axis=-1)]
    return np.concatenate(heads, axis=-1).swapaxes(1, 2).reshape(2 * rows, 2 * columns, -1)


def compute(forward: Forward, image: np.ndarray) -> np.ndarray:
    """(height / 2, width / 2, 1 + classes) logits: of a centre, then of each class."""
    height, width, _ = image.shape
    padded = np.pad(image, [(0, -height % GRID), (0, -width % GRID), (0, 0)], "symmetric")
    return unfold(forward(padded[None])[0])[: -(-height // CELL), : -(-width // CELL)]


def _around(maps: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """(N, 9, channels): the 3 x 3 cells round each given one."""
    rows = (row[:, None] + _AROUND[0]).clip(0, maps.shape[0] - 1)
    return maps[rows, (column[:, None] + _AROUND[1]).clip(0, maps.shape[1] - 1)]


def find(maps: np.ndarray, threshold: float) -> np.ndarray:
    """(N, 2) x and y of the peaks of the centre map that exceed `threshold`, row by row."""
    heat = 1 / (1 + np.exp(-maps[..., 0].clip(-30, 30)))
    for _ in range(2):  # smooth down, then across
        edged = np.pad(heat, [(1, 1), (0, 0)], "edge")
        heat = ((edged[:-2] + edged[2:]) / 4 + heat / 2).T
    padded = np.pad(heat, 2)
    row, column = np.nonzero(heat > threshold)
    for dy, dx in np.ndindex(5, 5):  # of equal neighbours, the first is the peak
        beats = np.greater if (dy, dx) < (2, 2) else np.greater_equal
        peak = beats(heat[row, column], padded[row + dy, column + dx])
        row, column = row[peak], column[peak]
    weights = _around(heat, row, column).astype(float) ** 2
    offset = weights @ _AROUND[::-1].T / weights.sum(axis=1, keepdims=True)
    offset = np.round(offset * 128) / 128  # exact in binary, so moving the origin changes nothing
    return (np.column_stack([column, row]) + 0.5 + offset) * CELL


def classify(maps: np.ndarray, xy: np.ndarray, temperature: float) -> np.ndarray:
    """(N, classes) probabilities at the given x and y, interpolated between the cells."""
    cell, within = np.divmod(xy / CELL, 1)
    weights = (1.5 - abs(_AROUND + 0.5 - within[:, ::-1, None])).prod(axis=1)
    column, row = cell.astype(int).T
    logits = np.einsum("nk,nkc->nc", weights, _around(maps, row, column)[..., 1:])
    logits /= weights.sum(axis=1, keepdims=True) * temperature
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
