"""The user's labels as a data set to train on, and the images held out from it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dvcnn_lib.apply import tiles
from dvcnn_lib.apply.inputs import Inputs, log
from dvcnn_lib.data.crc import Dataset, checksum
from dvcnn_lib.detection.maps import REACH
from dvcnn_lib.errors import InputError

MIN_IMAGES, MIN_EXAMPLES, MAX_CLASSES = 3, 10, 50
MAX_PIXELS = 1_000_000_000  # round the labels, at the model's scale


def labelled(inputs: Inputs) -> pd.DataFrame:
    """The nuclei that have a class, as `label`, if there are enough of them."""
    assert inputs.nuclei is not None
    nuclei = inputs.nuclei[inputs.nuclei["class"] != ""]
    spelling = (
        nuclei["class"]
        .groupby(nuclei["class"].str.lower())
        .transform(lambda names: names.mode().iloc[0])
    )
    nuclei = nuclei.assign(label=spelling.astype(str))  # Tumour and tumour are one class
    counts = nuclei.label.value_counts()
    if not 2 <= len(counts) <= MAX_CLASSES:
        raise InputError(
            f"Training needs 2 to {MAX_CLASSES} classes in a column called class, and the points "
            f"have {len(counts)}."
        )
    if len(rare := counts[counts < MIN_EXAMPLES]):
        listed = ", ".join(f"{name} has {count}" for name, count in rare.items())
        raise InputError(
            f"Each class needs {MIN_EXAMPLES} examples or more, but {listed}. Label more, merge "
            "classes, or leave these blank."
        )
    if (n := nuclei.image.nunique()) < MIN_IMAGES:
        raise InputError(
            f"Training needs labels on {MIN_IMAGES} images or more, to hold whole images out for "
            f"validation, but they are on {n}."
        )
    return nuclei


def hold_out(nuclei: pd.DataFrame) -> list[str]:
    """A fifth of the images, chosen from class counts alone to hold about a fifth of each class."""
    counts = pd.crosstab(nuclei.image, nuclei.label)
    shares, rng = (counts / counts.sum()).to_numpy(), np.random.default_rng(0)
    choices = [
        rng.choice(len(counts), max(1, round(len(counts) / 5)), replace=False) for _ in range(500)
    ]
    held = np.array([shares[choice].sum(axis=0) for choice in choices])
    best = (
        abs(held - 0.2).sum(axis=1) + 100 * (held > 0.9).sum(axis=1) + (held == 0).sum(axis=1)
    ).argmin()
    if (held[best] > 0.9).any():
        raise InputError(
            f"Nearly all of {counts.columns[held[best].argmax()]} is in one image, so no image can "
            "be held out. Label it in more images."
        )
    for name in counts.columns[held[best] == 0]:
        log.warning("The held-out images have no %s, so the score says nothing about it.", name)
    return sorted(counts.index[choices[best]])


def scenes(inputs: Inputs, nuclei: pd.DataFrame, model_mpp: float) -> Dataset:
    """The pixels round the labels, at the model's scale. A large image gives several scenes.

    `centres` holds all the user's points of each scene, with or without a class.
    """
    assert inputs.nuclei is not None
    images: dict[str, np.ndarray] = {}
    parts, centres, total = [], [], 0
    every = inputs.nuclei.groupby("image")[["x", "y"]]
    for name, group in nuclei.groupby("image"):
        subject, xy = inputs.subjects[str(name)], group[["x", "y"]].to_numpy(float)
        for tile, rows in tiles.plan(subject, model_mpp, xy, None, False, side=1024):
            scaled, scene = xy[rows] / tile.step, f"{name}/{len(images)}"
            try:
                images[scene], corner = tiles.surroundings(tile, scaled, REACH)
            except InputError as error:
                raise InputError(f"Cannot read {name}: {error}.") from error
            if (total := total + images[scene].size // 3) > MAX_PIXELS:
                raise InputError(
                    f"The labels are spread over more than {MAX_PIXELS:,} pixels. Train on "
                    "fewer images."
                )
            x, y = (scaled - corner).T
            parts.append(group.iloc[rows].assign(image=scene, x=x, y=y))
            points = every.get_group(name) / tile.step - corner
            centres.append(
                points[
                    ((points >= -4) & (points <= np.add(images[scene].shape[1::-1], 4))).all(axis=1)
                ].assign(image=scene)
            )
    data = Dataset(images, pd.concat(parts)[["image", "x", "y", "label"]], pd.concat(centres), "")
    positions = (table[["x", "y"]].to_numpy() for table in (data.nuclei, data.centres))
    return replace(
        data, checksum=checksum(*images.values(), *positions, data.nuclei.label.to_numpy(str))
    )
