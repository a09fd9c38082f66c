"""From a point file's positions to ours: full-resolution pixels from the top-left corner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dvcnn_lib.apply.formats.picture import Picture
from dvcnn_lib.apply.formats.points import PointTable, Unit
from dvcnn_lib.errors import InputError

SLACK_PX = 2.0  # that a point may lie outside its image
OBJECTIVES = np.array([5, 10, 20, 40, 60, 80, 100])
MPP_AT_1X = 10  # so 0.5 at 20x, and 0.25 at 40x

# Points "span" their images if there are this many, and they reach this far across and down.
SPANNING_POINTS = 20
SPANNING_SHARE = 0.85
MAX_SUSPECT_MPP = 0.8  # nearer to 1, pixels would span the image in microns as well


class UnknownScaleError(InputError):
    """Positions cannot be turned into pixels without knowing more."""


@dataclass(frozen=True, eq=False)
class Canvas:
    """What is known of an image that points lie on. `evaluate` may know only its name."""

    name: str
    picture: Picture | None
    mpp: np.ndarray | None  # µm per pixel across and down: the given one, or else the file's

    @property
    def origin(self) -> np.ndarray:
        """Where QuPath puts x, y = 0, 0."""
        return self.picture.origin if self.picture else np.zeros(2, int)

    def count_outside(self, xy: np.ndarray) -> int:
        """How many of the (N, 2) pixel positions are known to lie outside."""
        if self.picture is None:
            return 0
        is_outside = (xy < -SLACK_PX) | (xy > np.add(self.picture.size, SLACK_PX))
        return int(is_outside.any(axis=1).sum())


class Batch(NamedTuple):
    """The rows of one table that are for one image."""

    table: PointTable
    canvas: Canvas
    rows: np.ndarray  # their numbers in the table
    xy: np.ndarray  # (N, 2), as the file has them


def _microns_per_pixel(batch: Batch) -> np.ndarray | None:
    """QuPath and ImageJ multiplied by the file's own scale, whatever scale is given to us."""
    picture = batch.canvas.picture
    if batch.table.tool in ("qupath", "imagej") and picture and picture.mpp:
        return np.array(picture.mpp)
    return batch.canvas.mpp


def _as_microns(batch: Batch) -> np.ndarray:
    mpp = _microns_per_pixel(batch)
    if mpp is None:
        raise UnknownScaleError(
            f"The positions in {batch.table.source} are in microns. Pass --images, or --mpp."
        )
    return np.round(batch.xy / mpp, 6)


def _could_be_microns(batch: Batch) -> bool:
    mpp = _microns_per_pixel(batch)
    if mpp is None:
        return True
    return not np.allclose(mpp, 1, atol=0.002) and not batch.canvas.count_outside(batch.xy / mpp)


def _span_as_microns(batches: Sequence[Batch]) -> bool:
    """Whether the points, read as microns, would reach across their images."""
    reach = np.zeros(2)
    for batch in batches:
        mpp = _microns_per_pixel(batch)
        if batch.canvas.picture and mpp is not None:
            reach = np.maximum(reach, batch.xy.max(axis=0) / mpp / batch.canvas.picture.size)
    count = sum(len(batch.xy) for batch in batches)
    return count >= SPANNING_POINTS and bool((reach > SPANNING_SHARE).all())


def unnamed_unit(batches: Sequence[Batch]) -> Unit:
    """The one unit of points that name none: pixels, unless there is reason to suspect microns."""
    if not all(map(_could_be_microns, batches)):
        return "px"
    table, canvas = batches[0].table, batches[0].canvas
    spans = _span_as_microns(batches)
    is_imagej = table.tool == "imagej"
    if is_imagej and spans and canvas.picture and canvas.picture.mpp:
        return "um"  # ImageJ measures in the file's own unit
    if any(batch.canvas.count_outside(batch.xy) for batch in batches):
        return "px"  # and `to_pixels` says what is wrong

    if is_imagej:
        reason = "ImageJ does not name its unit"
    elif spans and canvas.mpp is not None and canvas.mpp.max() < MAX_SUSPECT_MPP:
        reason = "they span exactly its size in microns"
    else:
        return "px"
    raise UnknownScaleError(
        f"The positions in {table.source} may be microns or pixels of {canvas.name}: {reason}. "
        "Pass --units um or --units px."
    )


def zoom(table: PointTable, canvas: Canvas) -> float:
    """Full-resolution pixels per pixel of the point file."""
    if not table.magnification:
        return 1.0
    if canvas.picture and canvas.picture.magnification:
        return canvas.picture.magnification / table.magnification
    if canvas.mpp is None:
        raise UnknownScaleError(
            f"The positions in {table.source} are at {table.magnification:g}x. Pass --images, or "
            "--mpp."
        )
    misfit = abs(np.log(OBJECTIVES * canvas.mpp.mean() / MPP_AT_1X))
    return float(OBJECTIVES[misfit.argmin()] / table.magnification)


def _likely_cause(batch: Batch, xy: np.ndarray, unit: Unit) -> str:
    canvas, mpp = batch.canvas, _microns_per_pixel(batch)
    if not canvas.count_outside(xy[:, ::-1]):
        return "x and y seem to be swapped"
    if mpp is not None and unit == "um":
        return f"They were read as microns at {mpp[0]:g} µm per pixel: check the scale"
    if mpp is not None and not canvas.count_outside(xy / mpp):
        return "They may be in microns: if so, pass --units um"
    return "They may belong to another image, or to another resolution of this one"


def converted(batch: Batch, unit: Unit) -> np.ndarray:
    """The batch's (N, 2) positions in our coordinates."""
    table, canvas = batch.table, batch.canvas
    xy = _as_microns(batch) if unit == "um" else batch.xy * zoom(table, canvas)
    return xy + canvas.origin if table.tool == "qupath" else xy


def to_pixels(batch: Batch, unit: Unit) -> np.ndarray:
    """(N, 2) positions in our coordinates, checked to lie on their image."""
    table, canvas = batch.table, batch.canvas
    if table.image_size and canvas.picture and table.image_size != canvas.picture.size:
        raise InputError(
            "The label image {} has {:,} x {:,} px, but {} has {:,} x {:,}. Save it at the image's "
            "full size.".format(table.source, *table.image_size, canvas.name, *canvas.picture.size)
        )
    xy = converted(batch, unit)
    outside = canvas.count_outside(xy)
    if outside and canvas.picture:
        width, height = canvas.picture.size
        raise InputError(
            f"{outside:,} of the {len(xy):,} points in {table.source} lie outside {canvas.name} "
            f"({width:,} x {height:,} px). {_likely_cause(batch, xy, unit)}."
        )
    return xy
