"""A table of nuclei from another tool, and how its positions become ours."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from dvcnn_lib.apply.formats.picture import Picture
from dvcnn_lib.errors import InputError

MAX_ROWS = 10_000_000
_SLACK = 2.0  # pixels that a point may lie outside its image

Unit = Literal["px", "um"]


@dataclass(frozen=True, eq=False)
class Points:
    """The nuclei of one file, in its order.

    `table` has x and y, and any of image, id, class and feature (a QuPath object as JSON).
    `extras` has the user's other columns, unchanged.
    """

    source: str
    table: pd.DataFrame
    extras: pd.DataFrame
    unit: Unit | None = "px"  # None if the file does not say
    tool: Literal["qupath", "imagej", ""] = ""
    magnification: float | None = None  # at which the positions are, if not at full resolution


def zoom(points: Points, picture: Picture, mpp: np.ndarray) -> float:
    """Full-resolution pixels per pixel of the point file."""
    if not points.magnification:
        return 1.0
    objectives = np.array([5, 10, 20, 40, 60, 80, 100])
    nearest = objectives[abs(np.log(objectives * mpp.mean() / 10)).argmin()]
    return float((picture.magnification or nearest) / points.magnification)


def _outside(xy: np.ndarray, picture: Picture) -> int:
    return int(((xy < -_SLACK) | (xy > np.add(picture.size, _SLACK))).any(axis=1).sum())


def _unnamed_unit(points: Points, xy: np.ndarray, picture: Picture, mpp: np.ndarray) -> Unit:
    """Pixels, unless there is reason to suspect microns. Never a silent guess."""
    if _outside(xy / mpp, picture) or np.allclose(mpp, 1, atol=0.002):
        return "px"
    fills = len(xy) >= 20 and (xy.max(axis=0) / mpp > 0.85 * np.array(picture.size)).all()
    if points.tool == "imagej" and picture.mpp and fills:
        return "um"
    if not _outside(xy, picture) and (points.tool == "imagej" or (fills and mpp.max() < 0.8)):
        why = "they span exactly its size in microns" if fills else "ImageJ does not name its unit"
        raise InputError(
            f"The positions in {points.source} may be microns or pixels of {picture.name}: {why}. "
            "Pass --units um or --units px."
        )
    return "px"


def place(
    points: Points, xy: np.ndarray, picture: Picture, mpp: np.ndarray, units: Unit | None
) -> np.ndarray:
    """Positions from the file -> full-resolution pixels of `picture`, checked to lie on it."""
    unit = points.unit or units or _unnamed_unit(points, xy, picture, mpp)
    placed = np.round(xy / mpp, 6) if unit == "um" else xy * zoom(points, picture, mpp)
    if points.tool == "qupath":
        placed = placed + picture.origin
    if count := _outside(placed, picture):
        if not _outside(placed[:, ::-1], picture):
            cause = "x and y seem to be swapped"
        elif unit == "um":
            cause = f"They were read as microns at {mpp[0]:g} µm per pixel: check the scale (--mpp)"
        elif not _outside(placed / mpp, picture):
            cause = "They may be in microns: if so, pass --units um"
        else:
            cause = "They may belong to another image, or to another resolution of this one"
        raise InputError(
            f"{count:,} of the {len(xy):,} points in {points.source} lie outside {picture.name} "
            f"({picture.size[0]:,} x {picture.size[1]:,} px). {cause}."
        )
    return placed
