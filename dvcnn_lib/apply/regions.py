"""The part of an image that counts, from QuPath's annotations."""

from pathlib import Path
from typing import Any

import numpy as np

from dvcnn_lib.apply.formats.text import read_text
from dvcnn_lib.apply.images import ImageSet
from dvcnn_lib.apply.search import LeftOut
from dvcnn_lib.errors import InputError

Region = Any  # a Shapely geometry in our coordinates, or None for the whole image


def is_ignored(class_name: str) -> bool:
    """QuPath ends a class in * to leave it out of measurements. Region* only marks an area."""
    return class_name.endswith("*") and class_name.casefold() != "region*"


def read_region(path: Path, images: ImageSet) -> Region:
    """All that the file outlines, less what it marks to be ignored."""
    import shapely

    from dvcnn_lib.apply.formats.geojson import read_outlines

    if len(images.aliases) > 1:
        raise InputError("A region belongs to one image, but several were given.")
    ((name, picture),) = images.pictures.items()
    outlines, others = read_outlines(read_text(path), str(path))
    if not outlines:
        raise InputError(f"{path} has no annotation with an area.")
    left_out = LeftOut()
    for what, count in others.items():
        left_out.add(f"{what} in {path} ({count:,})", "as they are not regions")
    left_out.report()

    whole = shapely.box(*-picture.origin, *(picture.size - picture.origin))  # as QuPath counts
    wanted = [outline for label, outline in outlines if not is_ignored(label)]
    ignored = [outline for label, outline in outlines if is_ignored(label)]
    if not shapely.intersects(whole, wanted or ignored).any():
        raise InputError(f"The region in {path} lies outside {name}. Is it of another image?")
    region = shapely.union_all(wanted or [whole]).difference(shapely.union_all(ignored))
    return shapely.transform(region, lambda xy: xy + picture.origin)


def contains(region: Region, xy: np.ndarray) -> np.ndarray:
    """Which of the (..., 2) points lie in `region`."""
    if region is None:
        return np.ones(xy.shape[:-1], bool)
    import shapely

    shapely.prepare(region)
    return shapely.intersects_xy(region, xy[..., 0], xy[..., 1])


def touches(region: Region, start: np.ndarray, stop: np.ndarray) -> bool:
    """Whether `region` reaches into the rectangle between two corners."""
    if region is None:
        return True
    import shapely

    return bool(region.intersects(shapely.box(*start, *stop)))
