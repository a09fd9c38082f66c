"""The user's labels as a data set to train on."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dvcnn_lib.apply import areas, names, regions, tiles
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.apply.formats.points import PointTable
from dvcnn_lib.apply.formats.probabilities import is_likeliest, probabilities
from dvcnn_lib.apply.search import listed, log
from dvcnn_lib.apply.tiles import ScaledImage
from dvcnn_lib.data.crc import Dataset, checksum
from dvcnn_lib.detection.maps import REACH
from dvcnn_lib.errors import InputError

MIN_EXAMPLES = 10  # of each class
MAX_CLASSES = 50
MAX_PIXELS = 1_000_000_000  # round the labels, at the model's scale
CUTOUT_PX = 1024  # the labels of each such square of an image are read together
OVERHANG_PX = 4  # a centre this far outside a cutout still shows in it
GLASS = 255  # what a held-out area is painted with


class Cutout(NamedTuple):
    """A part of an image that holds labels, with their surroundings."""

    name: str  # of the image
    area: Rectangle  # in the model's pixels
    nuclei: pd.DataFrame  # the labelled ones that it is read for


def class_labels(classes: pd.Series) -> pd.Series:
    """Classes in their commonest spelling, so Tumour and tumour are one. `Ignore*` is none."""
    spelling: dict[str, str] = {}
    label_of = {}
    for name, _ in Counter(sorted(classes)).most_common():
        label = spelling.setdefault(names.folded(name), name)
        label_of[name] = "" if regions.is_ignored(name) else label
    return classes.map(label_of).astype(str)


def _model_choices(table: PointTable) -> pd.Series:
    """The classes of the rows that still have the class which their probabilities favour."""
    classes = table.rows.get("class", pd.Series("", table.rows.index))
    return classes[is_likeliest(classes, probabilities(table.extras, set(classes.unique())))]


def report_uncorrected(tables: list[PointTable]) -> None:
    """Say so if some labels are a model's own."""
    if count := sum(len(_model_choices(table)) for table in tables):
        log.warning(
            "%s labels are still as a model gave them. If you did not check those, pass "
            "--corrections to learn only from yours.",
            f"{count:,}",
        )


def corrections(tables: list[PointTable]) -> list[PointTable]:
    """The tables with only the classes that a person gave. The other nuclei stay, without one."""
    choices = [_model_choices(table) for table in tables]
    if not any(map(len, choices)):
        raise InputError(
            "--corrections tells your classes from a model's by its probabilities, but no nucleus "
            "has the class that p_ columns favour. Export the detections with their measurements, "
            "or leave the option out."
        )
    result = []
    for table, choice in zip(tables, choices, strict=True):
        rows = table.rows.copy()
        if len(choice):
            rows.loc[choice.index, "class"] = ""
        result.append(replace(table, rows=rows))

    given = {names.folded(name) for table in result for name in set(table.rows.get("class", []))}
    detected = {name for choice in choices for name in choice.unique()}
    if lost := sorted(name for name in detected if names.folded(name) not in given):
        log.warning("You labelled no %s, so the new model will lack that class.", listed(lost))
    return result


def labelled(nuclei: pd.DataFrame) -> pd.DataFrame:
    """The nuclei that have a class, as `label`, if there are enough of them."""
    nuclei = nuclei.assign(label=class_labels(nuclei["class"]))
    nuclei = nuclei[nuclei.label != ""]
    counts = nuclei.label.value_counts()
    if not 2 <= len(counts) <= MAX_CLASSES:
        raise InputError(
            f"Training needs 2 to {MAX_CLASSES} classes in a column called class, and the points "
            f"have {len(counts)}."
        )
    rare = [f"{name} has {count}" for name, count in counts.items() if count < MIN_EXAMPLES]
    if rare:
        raise InputError(
            f"Each class needs {MIN_EXAMPLES} examples or more, but {', '.join(rare)}. Label more, "
            "merge classes, or leave these blank."
        )
    return nuclei


def plan_cutouts(images: dict[str, ScaledImage], nuclei: pd.DataFrame) -> list[Cutout]:
    """What must be read for the labelled `nuclei`. Too much is refused before any is read."""
    cutouts = []
    pixels = 0
    for name, group in nuclei.groupby("image"):
        image = images[str(name)]
        xy = group[["x", "y"]].to_numpy(float)
        for rows in tiles.rows_by_tile(image, xy, CUTOUT_PX).values():
            area = image.surroundings(xy[rows] / image.step, REACH)
            pixels += area.size[0] * area.size[1]
            if pixels > MAX_PIXELS:
                raise InputError(
                    f"The labels are spread over more than {MAX_PIXELS:,} pixels. Train on "
                    "fewer images."
                )
            cutouts.append(Cutout(str(name), area, group.iloc[rows]))
    return cutouts


def only_for(cutouts: list[Cutout], wanted: pd.Index) -> list[Cutout]:
    """The cutouts that hold any of the `wanted` nuclei, each with only those."""
    reduced = (
        cutout._replace(nuclei=cutout.nuclei[wanted.get_indexer(cutout.nuclei.index) >= 0])
        for cutout in cutouts
    )
    return [cutout for cutout in reduced if len(cutout.nuclei)]


def _in_sight(xy: np.ndarray, is_hidden: np.ndarray) -> np.ndarray:
    """Whether each of the (N, 2) points of a cutout lies on or just beside a pixel that shows."""
    size = np.array(is_hidden.shape[::-1])
    is_near = ((xy >= -OVERHANG_PX) & (xy <= size + OVERHANG_PX)).all(axis=1)
    column, row = xy.clip(0, size - 1).astype(int).T
    return is_near & ~is_hidden[row, column]


def read_cutouts(
    cutouts: list[Cutout],
    images: dict[str, ScaledImage],
    every: pd.DataFrame,
    hidden: dict[str, np.ndarray],
) -> Dataset:
    """A data set with an image for each cutout, at the model's scale.

    Its `centres` are those of `every` point that the user gave, with or without a class. The
    `hidden` boxes of an image are painted over, and the points in them are left out.
    """
    points_of = {name: rows[["x", "y"]].to_numpy(float) for name, rows in every.groupby("image")}
    pixels: dict[str, np.ndarray] = {}
    nuclei, centres = [], []
    for name, area, labelled_nuclei in cutouts:
        key, step = f"{name}/{len(pixels)}", images[name].step
        try:
            pixels[key] = np.array(images[name].read(area))
        except InputError as error:
            raise InputError(f"Cannot read {name}: {error}.") from error
        is_hidden = areas.mask(hidden.get(name, np.empty((0, 2, 2))) / step, area)
        pixels[key][is_hidden] = GLASS

        xy = labelled_nuclei[["x", "y"]].to_numpy(float) / step - area.start
        table = labelled_nuclei[["label"]].assign(image=key, x=xy[:, 0], y=xy[:, 1])
        nuclei.append(table[_in_sight(xy, is_hidden)] if is_hidden.any() else table)

        points = points_of[name] / step - area.start
        x, y = points[_in_sight(points, is_hidden)].T
        centres.append(pd.DataFrame({"image": key, "x": x, "y": y}))

    data = Dataset(pixels, pd.concat(nuclei)[["image", "x", "y", "label"]], pd.concat(centres), "")
    content = [
        *pixels.values(),
        data.nuclei[["x", "y"]].to_numpy(),
        data.centres[["x", "y"]].to_numpy(),
        data.nuclei.label.to_numpy(str),
    ]
    return replace(data, checksum=checksum(*content))
