"""Counts of nuclei by image, which are what a study reports, and how far they can be trusted."""

from pathlib import Path

import numpy as np
import pandas as pd

from dvcnn_lib.apply import ownership
from dvcnn_lib.detection.matching import MISSING, UNLABELLED
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import as_path
from dvcnn_lib.report import bootstrap

ALL = "nuclei"  # as in `predict`'s summary,
OF_CLASS = "n_"  # where this stands before a class's name


def by_image(outcomes: pd.DataFrame, images: list[str], classes: list[str]) -> pd.DataFrame:
    """A row for each image, with columns under `true` and `predicted`: nuclei, n_<class>...

    A nucleus that the truth marks without a class counts among the nuclei, and for no class.
    """
    can_be_judged = outcomes.label != UNLABELLED
    sides = {}
    for side, names in ("true", outcomes.label), ("predicted", outcomes.predicted):
        table = names[can_be_judged].groupby(outcomes.image).value_counts().unstack(fill_value=0)
        table = table.reindex(images, fill_value=0).reindex(columns=classes, fill_value=0)
        table = table.add_prefix(OF_CLASS)
        totals = (names != MISSING).groupby(outcomes.image).sum()
        table.insert(0, ALL, totals.reindex(images, fill_value=0))
        sides[side] = table
    return pd.concat(sides, axis=1).rename_axis(index="image")


def bias(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """In each resample of the (images,) counts, the share by which the total is too high."""
    return bootstrap.ratio(predicted, true) - 1


def correlation(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """In each resample of the (images,) counts, Pearson's r. It is NaN if one does not vary."""
    drawn = bootstrap.weights(len(true))

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Times the squared number of images, so that counts give an exact result."""
        return len(a) * (drawn @ (a * b)) - (drawn @ a) * (drawn @ b)

    variances = covariance(true, true) * covariance(predicted, predicted)
    return bootstrap.divide(covariance(true, predicted), np.sqrt(variances))


def destination(value: str | Path) -> Path:
    """The path that was given for `--per-image`, if writing it loses nothing of the user's."""
    path = as_path(value, "--per-image")
    if path.suffix.lower() != ".csv":
        raise InputError(f"--per-image {path} must end in .csv.")
    is_taken = path.is_dir() or (path.exists() and path.stat().st_size > 0)
    if is_taken and not ownership.is_counts_file(path):
        raise InputError(
            f"Cannot replace {path}, which is not as --per-image wrote it. Move it, or choose "
            "another name."
        )
    return path
