"""Square patches centred on nuclei, and their rotations and flips."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from dvcnn_lib.errors import InputError

#: The side in pixels of the window from which the paper's two views are cut.
WINDOW = 37
ORIENTATIONS = 8  # four quarter turns of a patch, and four of its mirror image

type Edge = Literal["reflect", "edge", "constant"]  # as in `numpy.pad`


def window_for(sizes: Sequence[int]) -> int:
    """The side in pixels of the smallest window that holds views of all these sizes.

    It is odd, so that turning the window leaves the nucleus's centre in place.
    """
    largest = max(sizes)
    return largest if largest % 2 else largest + 1


def cut(
    image: np.ndarray, xy: np.ndarray, size: int = WINDOW, edge: Edge = "reflect"
) -> np.ndarray:
    """Cut a square from one image round each position.

    Args:
        image: (height, width, 3) pixels.
        xy: (N, 2) x and y in pixels. They may lie outside the image.
        size: The squares' side in pixels.
        edge: How the image goes on beyond its edges, as in `numpy.pad`. By default it is mirrored.

    Returns:
        (N, size, size, 3) patches, with the pixel under each position at index `size // 2`.
    """
    if len(xy) == 0:
        return np.empty((0, size, size, 3), image.dtype)
    centres = np.floor(xy[:, ::-1]).astype(int)  # row, column
    corners = centres - size // 2
    pad_before = -corners.min(axis=0, initial=0)
    pad_after = (corners + size - image.shape[:2]).max(axis=0, initial=0)
    padding = [(pad_before[0], pad_after[0]), (pad_before[1], pad_after[1]), (0, 0)]
    padded = np.pad(image, padding, mode=edge)
    rows, columns = (corners + pad_before).T
    return sliding_window_view(padded, (size, size, 3))[rows, columns, 0]


def windows(
    images: Mapping[str, np.ndarray],
    nuclei: pd.DataFrame,
    size: int = WINDOW,
    edge: Edge = "reflect",
) -> np.ndarray:
    """`cut` for many images: (N, size, size, 3) uint8, for the rows (image, x, y) of `nuclei`."""
    patches = np.empty((len(nuclei), size, size, 3), np.uint8)
    xy = nuclei[["x", "y"]].to_numpy(float)
    for image, rows in nuclei.groupby("image").indices.items():
        patches[rows] = cut(images[str(image)], xy[rows], size, edge)
    return patches


def orient(patches: np.ndarray, orientation: int) -> np.ndarray:
    """Turn (N, side, side, 3) patches alike: 0 to 3 are quarter turns, and 4 to 7 mirror first."""
    mirrored, quarter_turns = divmod(orientation, 4)
    if mirrored:
        patches = patches[:, :, ::-1]
    return np.rot90(patches, quarter_turns, axes=(1, 2))


def augment(patches: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """Give each of the (N, side, side, 3) patches its own of the (N,) orientations, 0 to 7."""
    result = np.empty_like(patches)
    for orientation in range(ORIENTATIONS):
        chosen = orientations == orientation
        result[chosen] = orient(patches[chosen], orientation)
    return result


def views(patches: np.ndarray, sizes: Sequence[int], centre_late: bool = True) -> list[np.ndarray]:
    """Take the middle of each window, at each size.

    Args:
        patches: (N, side, side, 3) windows, as `windows` cuts them.
        sizes: The views' sides in pixels. None may be larger than the windows.
        centre_late: An even view has no middle pixel. The centre is at index 18 of 36 if this is
            true, and at index 17 if not.

    Returns:
        An (N, size, size, 3) array for each size.
    """
    side = patches.shape[1]
    result = []
    for size in sizes:
        before_centre = size // 2 if centre_late else (size - 1) // 2
        start = side // 2 - before_centre
        stop = start + size
        if size < 1 or start < 0 or stop > side:
            raise InputError(
                f"A view of {size} px does not fit in windows of {side} px. Cut them with "
                "size=window_for(sizes)."
            )
        result.append(patches[:, start:stop, start:stop])
    return result


def classify_in_batches(
    network: Callable[..., np.ndarray], inputs: Sequence[np.ndarray], batch_size: int
) -> np.ndarray:
    """(N, classes) probabilities from a network that takes a batch of each view in `inputs`."""
    outputs = []
    for start in range(0, len(inputs[0]), batch_size):
        batch = [view[start : start + batch_size] for view in inputs]
        outputs.append(network(*batch))
    return np.concatenate(outputs)
