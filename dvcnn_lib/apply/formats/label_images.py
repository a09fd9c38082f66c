"""Label images, as StarDist, Cellpose and InstanSeg write them.

A label image is as large as its picture. 0 is background, and each nucleus has its own number.
"""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from PIL import Image

from dvcnn_lib.apply.formats import outlines
from dvcnn_lib.apply.formats.picture import check_decodable, decoding
from dvcnn_lib.apply.formats.points import DETECTED, MAX_NUCLEUS_PX, PointTable
from dvcnn_lib.errors import InputError

ENDINGS = (".png", ".tif", ".tiff")
#: What these tools and their users add to the name of the picture.
SUFFIX = re.compile(
    r"[_.-](cp_masks|instanseg_prediction|stardist|masks?|labels?|instances)$", re.IGNORECASE
)
MAX_SHARE_IN_PIECES = 0.5  # of the numbers. With more, they stand for classes or for brightness
MAX_SHARE_TOO_WIDE = 0.5  # of the labelled pixels, likewise
MAX_SHARE_OF_EDGES = 0.5  # of the pixels that differ from the one before. A photograph has more
NOT_LABELS = "its numbers do not stand for one nucleus each"


def is_candidate(path: Path) -> bool:
    """Whether a file's header shows one number for each pixel, and not a colour."""
    if path.suffix.lower() not in ENDINGS:
        return False
    with suppress(InputError), decoding():
        if path.suffix.lower() == ".png":
            with Image.open(path) as image:
                return len(image.getbands()) == 1
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            return _planes(tiff.series[0].shape, tiff.series[0].axes) < 3
    return False


def _planes(shape: tuple[int, ...], axes: str) -> int:
    return int(np.prod([size for size, axis in zip(shape, axes, strict=True) if axis not in "YX"]))


def _read_png(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        if len(image.getbands()) > 1:
            raise InputError("it has colours, and not a number for each pixel")
        check_decodable(image.size, bits=8)
        return np.asarray(image)


def _read_tiff(path: Path) -> np.ndarray:
    """Of two planes, the first. InstanSeg writes the nuclei, and then perhaps the cells."""
    import tifffile

    from dvcnn_lib.apply.formats.tiff import size_of

    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        if _planes(series.shape, series.axes) > 2:
            raise InputError("it has colours or is a stack, and not one number for each pixel")
        check_decodable(size_of(series), bits=8)
        first_plane = tuple(slice(None) if axis in "YX" else 0 for axis in series.axes)
        return np.asarray(series.asarray()[first_plane])


def _runs(labels: np.ndarray) -> pd.DataFrame:
    """The stretches of a row that have one number other than 0, in the order of the numbers."""
    height, width = labels.shape
    is_start = np.ones(labels.shape, bool)
    is_start[:, 1:] = labels[:, 1:] != labels[:, :-1]
    if is_start.sum() - height > MAX_SHARE_OF_EDGES * labels.size:
        raise InputError(NOT_LABELS)
    starts = np.flatnonzero(is_start)
    numbers = labels.ravel()[starts]
    if not (np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))).all():
        raise InputError("it has values that are not whole numbers from 0")
    top, left = np.divmod(starts, width)
    right = left + np.diff(starts, append=labels.size)
    runs = pd.DataFrame({"id": numbers.astype(np.int64), "top": top, "left": left, "right": right})
    return runs[runs.id > 0].sort_values("id", kind="stable")


def _without_wide(runs: pd.DataFrame) -> pd.DataFrame:
    """Without the numbers that are spread too far for a nucleus, such as a clump's."""
    by_id = runs.groupby("id")
    widths = by_id.right.transform("max") - by_id.left.transform("min")
    heights = by_id.top.transform("max") + 1 - by_id.top.transform("min")
    is_wide = np.maximum(widths, heights) > MAX_NUCLEUS_PX
    pixels = runs.right - runs.left
    if pixels[is_wide].sum() > MAX_SHARE_TOO_WIDE * pixels.sum():
        number = runs.id[is_wide].iloc[0]
        raise InputError(f"{NOT_LABELS}: {number} is spread over more than {MAX_NUCLEUS_PX} px")
    return runs[~is_wide]


def trace(labels: np.ndarray) -> tuple[pd.Series, int]:
    """The outline of each number of a (height, width) array, and how many were too wide for one.

    An outline follows the edges of the pixels, so its area is their count.
    """
    all_runs = _runs(labels)
    runs = _without_wide(all_runs)
    by_id = runs.groupby("id")
    boxes = np.column_stack([runs.left, runs.top, runs.right, runs.top + 1])
    merged = [shapely.union_all(shapely.box(*boxes[rows].T)) for rows in by_id.indices.values()]
    traced = shapely.simplify(np.array(merged, object), 0)  # without corners on a straight line
    if (shapely.get_num_geometries(traced) > 1).sum() > MAX_SHARE_IN_PIECES * len(traced):
        raise InputError(f"{NOT_LABELS}: most are in several pieces")
    return pd.Series(traced, runs.id.unique(), object), all_runs.id.nunique() - len(traced)


def read_points(path: Path) -> PointTable:
    """The nuclei of a label image, with their numbers as ids, each at its centroid."""
    try:
        with decoding():
            labels = _read_png(path) if path.suffix.lower() == ".png" else _read_tiff(path)
        traced, wide = trace(labels)
    except InputError as error:
        raise InputError(
            f"Cannot read {path} as a label image: {error}. In a label image, 0 is background and "
            "each nucleus has its own number."
        ) from error
    x, y = outlines.centres(traced.to_numpy()).round(outlines.DECIMALS).T
    rows = pd.DataFrame(
        {"id": traced.index, "x": x, "y": y, "outline": traced.to_numpy(), "kind": DETECTED}
    )
    left_out = Counter({f"objects wider than {MAX_NUCLEUS_PX} px": wide})
    return PointTable(str(path), rows, rows[[]], image_size=labels.shape[::-1], left_out=left_out)
