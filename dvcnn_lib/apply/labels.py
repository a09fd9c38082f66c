"""The user's labels as a data set to train on."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dvcnn_lib.apply import names, regions, tiles
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.apply.tiles import ScaledImage
from dvcnn_lib.data.crc import Dataset, checksum
from dvcnn_lib.detection.maps import REACH
from dvcnn_lib.errors import InputError

MIN_IMAGES = 3
MIN_EXAMPLES = 10  # of each class
MAX_CLASSES = 50
MAX_PIXELS = 1_000_000_000  # round the labels, at the model's scale
CUTOUT_PX = 1024  # the labels of each such square of an image are read together
OVERHANG_PX = 4  # a centre this far outside a cutout still shows in it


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
    if nuclei.image.nunique() < MIN_IMAGES:
        raise InputError(
            f"Training needs labels on {MIN_IMAGES} images or more, to hold whole images out for "
            f"validation, but they are on {nuclei.image.nunique()}."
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


def read_cutouts(
    cutouts: list[Cutout], images: dict[str, ScaledImage], every: pd.DataFrame
) -> Dataset:
    """A data set with an image for each cutout, at the model's scale.

    Its `centres` are those of `every` point that the user gave, with or without a class.
    """
    points_of = {name: rows[["x", "y"]].to_numpy(float) for name, rows in every.groupby("image")}
    pixels: dict[str, np.ndarray] = {}
    nuclei, centres = [], []
    for name, area, labelled_nuclei in cutouts:
        key, step = f"{name}/{len(pixels)}", images[name].step
        try:
            pixels[key] = images[name].read(area)
        except InputError as error:
            raise InputError(f"Cannot read {name}: {error}.") from error
        x, y = (labelled_nuclei[["x", "y"]].to_numpy(float) / step - area.start).T
        nuclei.append(labelled_nuclei[["label"]].assign(image=key, x=x, y=y))

        points = points_of[name] / step - area.start
        is_near = (points >= -OVERHANG_PX) & (points <= np.add(area.size, OVERHANG_PX))
        x, y = points[is_near.all(axis=1)].T
        centres.append(pd.DataFrame({"image": key, "x": x, "y": y}))

    data = Dataset(pixels, pd.concat(nuclei)[["image", "x", "y", "label"]], pd.concat(centres), "")
    content = [
        *pixels.values(),
        data.nuclei[["x", "y"]].to_numpy(),
        data.centres[["x", "y"]].to_numpy(),
        data.nuclei.label.to_numpy(str),
    ]
    return replace(data, checksum=checksum(*content))
