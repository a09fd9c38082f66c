"""Square patches round nuclei, and their rotations and flips."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

#: Both views are cut from one window. Its side is odd, so turning it keeps the centre in place.
WINDOW = 37

Edge = Literal["reflect", "edge", "constant"]  # as in `numpy.pad`


def cut(
    image: np.ndarray, xy: np.ndarray, size: int = WINDOW, edge: Edge = "reflect"
) -> np.ndarray:
    """(N, size, size, 3) patches with the pixel under each (x, y) at index `size // 2`.

    Beyond its edges the image is mirrored, also for centres that lie outside it.
    """
    corner = np.floor(xy[:, ::-1]).astype(int) - size // 2  # row, column
    before = -corner.min(axis=0, initial=0)
    after = (corner + size - image.shape[:2]).max(axis=0, initial=0)
    if not len(xy):
        return np.empty((0, size, size, 3), image.dtype)
    padded = np.pad(image, [*zip(before, after, strict=True), (0, 0)], mode=edge)
    rows, columns = (corner + before).T
    return sliding_window_view(padded, (size, size, 3))[rows, columns, 0]


def windows(
    images: Mapping[str, np.ndarray],
    nuclei: pd.DataFrame,
    size: int = WINDOW,
    edge: Edge = "reflect",
) -> np.ndarray:
    """One patch for each row (image, x, y) of `nuclei`, in their order."""
    patches = np.empty((len(nuclei), size, size, 3), np.uint8)
    xy = nuclei[["x", "y"]].to_numpy(float)
    for image, rows in nuclei.groupby("image").indices.items():
        patches[rows] = cut(images[str(image)], xy[rows], size, edge)
    return patches


def orient(patches: np.ndarray, orientation: int) -> np.ndarray:
    """Orientations 0 to 3 are quarter turns, and 4 to 7 the same of the mirror image."""
    return np.rot90(patches[:, :, ::-1] if orientation >= 4 else patches, orientation, axes=(1, 2))


def augment(patches: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """Give each of the (N, side, side, channels) patches its own orientation."""
    result = np.empty_like(patches)
    for orientation in range(8):
        chosen = orientations == orientation
        result[chosen] = orient(patches[chosen], orientation)
    return result


def views(patches: np.ndarray, sizes: Sequence[int], centre_late: bool = True) -> list[np.ndarray]:
    """The middle of each window at each size.

    An even patch has no middle pixel: the centre is at index 18 of 36, or 17 if not `centre_late`.
    """
    starts = [patches.shape[1] // 2 - (size if centre_late else size - 1) // 2 for size in sizes]
    return [patches[:, a : a + n, a : a + n] for a, n in zip(starts, sizes, strict=True)]
