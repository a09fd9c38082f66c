"""The parts of an image that count, from QuPath's annotations. Each class is one part.

The parts never overlap, so no nucleus and no tissue counts twice. A place in two annotations
belongs to the smaller one, as an island of stroma drawn inside a tumour does.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dvcnn_lib.apply import ownership
from dvcnn_lib.apply.formats import readers
from dvcnn_lib.apply.formats.geojson import read_outlines
from dvcnn_lib.apply.formats.picture import Picture
from dvcnn_lib.apply.formats.text import read_text, readable
from dvcnn_lib.apply.images import ImageSet
from dvcnn_lib.apply.names import match
from dvcnn_lib.apply.search import LeftOut, each_once, files_below, listed, log
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import digest

UNCLASSIFIED = "Unclassified"  # QuPath's word for an annotation without a class
MIN_OVERLAP_PX2 = 1.0  # less is the rounding of a shared border

type Geometry = Any  # of Shapely
type Annotation = tuple[str, Geometry]  # with its class


@dataclass(frozen=True, eq=False)
class Parts:
    """The annotated parts of one image."""

    areas: dict[str, Geometry]  # by class, in our coordinates

    @cached_property
    def digest(self) -> str:
        """A short name that any change to a name or an outline changes."""
        return digest([(name, area.wkb_hex) for name, area in self.areas.items()])


type Region = Parts | None  # None is the whole image


def names(region: Region) -> list[str]:
    """The names of the region's parts. The whole image is one part without a name."""
    return [""] if region is None else list(region.areas)


def membership(region: Region, xy: np.ndarray) -> np.ndarray:
    """(..., parts) bool: the part that each of the (..., 2) points lies in, if any."""
    if region is None:
        return np.ones((*xy.shape[:-1], 1), bool)
    areas = list(region.areas.values())
    shapely.prepare(areas)
    is_in = np.stack([shapely.intersects_xy(area, xy[..., 0], xy[..., 1]) for area in areas], -1)
    return is_in & (is_in.cumsum(axis=-1) == 1)  # on a shared border, the first part takes it


def contains(region: Region, xy: np.ndarray) -> np.ndarray:
    """Which of the (..., 2) points lie in `region`."""
    return np.asarray(membership(region, xy).any(axis=-1))


def touches(region: Region, start: np.ndarray, stop: np.ndarray) -> bool:
    """Whether `region` reaches into the rectangle between two corners."""
    if region is None:
        return True
    return bool(shapely.intersects(list(region.areas.values()), shapely.box(*start, *stop)).any())


def is_ignored(class_name: str) -> bool:
    """QuPath ends a class in * to leave it out of measurements. Region* only marks an area."""
    return class_name.endswith("*") and class_name.casefold() != "region*"


def _without_overlaps(annotations: list[Annotation], image: str) -> dict[str, Geometry]:
    """The area of each class, less what smaller annotations of other classes cover."""
    smallest_first = sorted(annotations, key=lambda annotation: (annotation[1].area, annotation[0]))
    labels, outlines = zip(*smallest_first, strict=True)
    tree = shapely.STRtree(outlines)
    pieces = defaultdict(list)
    overlaps = set()
    for number, (label, outline) in enumerate(smallest_first):
        neighbours = tree.query(outline, predicate="intersects")
        smaller = neighbours[neighbours < number]
        pieces[label].append(outline.difference(shapely.union_all(tree.geometries[smaller])))
        for other in smaller:
            shared_px2 = outline.intersection(outlines[other]).area
            if labels[other] != label and shared_px2 >= MIN_OVERLAP_PX2:
                overlaps.add(f"{labels[other]} and not {label}")
    if overlaps:
        log.warning(
            "Annotations overlap on %s. What they share counts once, for the smaller one: %s.",
            image,
            listed(sorted(overlaps)),
        )
    return {label: shapely.union_all(pieces[label]) for label in sorted(pieces)}


def _read_annotations(files: list[Path]) -> list[Annotation]:
    annotations = []
    left_out = LeftOut()
    for file in files:
        outlines, others = read_outlines(read_text(file), str(file))
        annotations += [(label or UNCLASSIFIED, outline) for label, outline in outlines]
        for what, count in others.items():
            left_out.add(f"{what} in {file} ({count:,})", "as they are not regions")
    left_out.report()
    return annotations


def _parts(annotations: list[Annotation], name: str, picture: Picture, source: Path) -> Parts:
    """All that is outlined, less what is marked to be ignored."""
    whole = shapely.box(*-picture.origin, *(picture.size - picture.origin))  # as QuPath counts
    wanted = [(label, outline) for label, outline in annotations if not is_ignored(label)]
    if not shapely.intersects(whole, [outline for _, outline in wanted or annotations]).any():
        raise InputError(f"The region in {source} lies outside {name}. Is it of another image?")
    ignored = shapely.union_all([outline for label, outline in annotations if is_ignored(label)])
    areas = {}
    for label, area in _without_overlaps(wanted or [(UNCLASSIFIED, whole)], name).items():
        areas[label] = shapely.transform(area.difference(ignored), lambda xy: xy + picture.origin)
    return Parts(areas)


def find_files(path: Path, images: ImageSet) -> dict[str, list[Path]]:
    """The annotation files of each image. In a folder, they are named after their images."""
    if not path.is_dir():
        if len(images.aliases) > 1:
            raise InputError(
                "A region file belongs to one image, but several were given. Give a folder with a "
                "GeoJSON file named after each image."
            )
        return {name: [path] for name in images.aliases}

    left_out = LeftOut()
    below = files_below(path, left_out)
    geojson = [file for file in below if readers.unpacked_name(file).suffix.lower() in readers.JSON]
    labels = {
        file: readable(readers.without_ending(file.absolute()))
        for file in each_once(geojson, left_out)
    }
    image_of = match(labels.values(), images.aliases, are_point_files=True)
    files = defaultdict(list)
    for file, label in labels.items():
        if ownership.is_result(file):
            left_out.add(file, "as dvcnn wrote it")
        elif label in image_of:
            files[image_of[label]].append(file)
        else:
            left_out.add(file, "as it is named after none of the images")
    left_out.report()
    if not files:
        raise InputError(
            f"{path} holds no GeoJSON file that is named after an image, such as "
            f"{next(iter(images.aliases))}.geojson."
        )
    return dict(files)


def read_regions(files: dict[str, list[Path]], images: ImageSet, source: Path) -> dict[str, Parts]:
    """The region of each image that has one, from the `files` that were found at `source`."""
    found = {}
    for name, picture in images.pictures.items():
        if annotations := _read_annotations(files.get(name, [])):
            found[name] = _parts(annotations, name, picture, files[name][0])
    if not found:
        raise InputError(f"{source} has no annotation with an area.")
    return found


def only_annotated(images: ImageSet, found: dict[str, Parts], source: Path) -> ImageSet:
    """`images`, where those without a region have failed. Counting all of one would be wrong."""
    pictures = {name: picture for name, picture in images.pictures.items() if name in found}
    failures = {
        name: readable(f"{source} has no annotation with an area for {name}, which is left out.")
        for name in images.pictures
        if name not in found
    }
    return replace(images, pictures=pictures, failures=images.failures | failures)
