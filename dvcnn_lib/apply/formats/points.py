"""A table of nuclei as another tool wrote it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from dvcnn_lib.errors import InputError

MAX_ROWS = 10_000_000
MAX_NUCLEUS_PX = 256  # 64 µm at 40x. An outline that is wider than this is a region
PIXEL_CENTRE = 0.5  # added to an index that counts from 0

type Unit = Literal["px", "um"]
type Tool = Literal["qupath", "imagej", "crc", ""]

# The values of the `kind` column
DETECTED = "detected"  # a program found it
CLICKED = "clicked"  # a person marked it, perhaps on a nucleus that a program found


@dataclass(frozen=True, eq=False)
class PointTable:
    """The nuclei of one file, in its order and its coordinates."""

    source: str  # for messages
    #: x and y, which are NaN if the file has none. Perhaps image, id, class, kind, outline: a
    #: Shapely geometry or None, and feature: the nucleus as QuPath's GeoJSON text.
    rows: pd.DataFrame
    extras: pd.DataFrame  # the user's other columns, unchanged, row for row
    unit: Unit | None = "px"  # None if the file does not say
    tool: Tool = ""
    magnification: float | None = None  # at which the positions are, if not at full resolution
    image_size: tuple[int, ...] | None = None  # the width and height of a label image
    left_out: Counter[str] = field(default_factory=Counter)  # what is no nucleus, such as "lines"
    path: Path | None = None
    was_searched_for: bool = False  # found in a folder, and not given by name


def check_positions(xy: np.ndarray, source: str) -> None:
    """Refuse (N, 2) positions of which one is NaN or infinite."""
    is_finite = np.isfinite(xy).all(axis=1)
    if not is_finite.all():
        raise InputError(
            f"The position of nucleus {is_finite.argmin() + 1:,} in {source} is not a number."
        )


def check_length(count: int, source: str) -> None:
    """Refuse a table that is over the limit."""
    if count > MAX_ROWS:
        raise InputError(f"{source} has more than {MAX_ROWS:,} rows. Split it by image or region.")
