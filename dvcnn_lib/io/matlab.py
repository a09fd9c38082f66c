"""Points in MATLAB files."""

from pathlib import Path
from typing import BinaryIO

import numpy as np


def read_detections(file: Path | BinaryIO) -> np.ndarray:
    """A CRCHistoPhenotypes file as (N, 2) x and y. MATLAB counts pixel centres from 1."""
    from scipy.io import loadmat

    return loadmat(file)["detection"].astype("<f8").reshape(-1, 2) - 0.5
