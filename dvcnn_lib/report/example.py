"""The one nucleus that the front page and the chapters on the method follow."""

import numpy as np
import pandas as pd

from dvcnn_lib.data import patches
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.models.architecture import GLOBAL, LOCAL

IMAGE = "img80"
NEAR_X, NEAR_Y = 125, 172  # it is the labelled nucleus nearest to this pixel


def nucleus(data: Dataset) -> pd.DataFrame:
    """Its one row of `data.nuclei`: image, x, y and label."""
    own = data.nuclei[data.nuclei.image == IMAGE]
    distance = np.hypot(own.x - NEAR_X, own.y - NEAR_Y)
    return own.loc[[distance.idxmin()]]


def views(data: Dataset) -> list[np.ndarray]:
    """Its local and its global patch, each as a batch of one: (1, 27, 27, 3) and (1, 36, 36, 3)."""
    return patches.views(patches.windows(data.images, nucleus(data)), [LOCAL, GLOBAL])
