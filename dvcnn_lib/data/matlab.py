"""The MATLAB files in which CRCHistoPhenotypes keeps its positions."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.io import loadmat

MATLAB_OFFSET_PX = 0.5  # MATLAB puts the first pixel's centre at 1, and we put it at 0.5


def as_positions(array: np.ndarray) -> np.ndarray:
    """A MATLAB array as (N, 2) floats. Any other shape, or a NaN, is a `ValueError`."""
    is_pairs = array.ndim == 2 and array.shape[1] == 2
    if array.size and not (is_pairs and np.isfinite(array).all()):
        raise ValueError(f"expected N x 2 numbers, found shape {array.shape}")
    return array.astype("<f8").reshape(-1, 2)


def read_detections(file: Path | BinaryIO) -> np.ndarray:
    """A CRCHistoPhenotypes file as (N, 2) x and y, in pixels from the top-left corner."""
    return as_positions(loadmat(file)["detection"]) - MATLAB_OFFSET_PX
