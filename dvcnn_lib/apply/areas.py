"""Squares of an image, which `train` holds out when there are too few images to spare one."""

import numpy as np
import pandas as pd

from dvcnn_lib.apply.formats.picture import Rectangle

SIDES_UM = (1024, 512, 256, 128, 64)  # larger squares are less like their neighbours
WANTED_AREAS = 25  # with labels, so that 5 are held out
WANTED_AREAS_PER_CLASS = 5
WANTED_UNSEEN_AREAS = 5  # by the starting model
MARGIN_UM = 12  # a held-out nucleus may reach this far out of its square


def squares(nuclei: pd.DataFrame, side: pd.Series | int) -> pd.DataFrame:
    """For each nucleus, its square of `side` full-resolution pixels: left, top, side and mark.

    `nuclei` has x, y and the `fingerprint` of the image. A mark names a square in a model's card.
    """
    table = nuclei[["fingerprint"]].assign(side=side)
    table["left"] = nuclei.x.clip(lower=0).astype(int) // side * side
    table["top"] = nuclei.y.clip(lower=0).astype(int) // side * side
    numbers = table[["side", "left", "top"]].astype(str)
    table["mark"] = table.pop("fingerprint").str.cat(numbers, sep="/")
    return table


def lie_in(nuclei: pd.DataFrame, marks: list[str]) -> pd.Series:
    """Whether each nucleus lies in one of the squares among `marks`."""
    is_inside = pd.Series(False, nuclei.index)
    for side in {int(mark.split("/")[1]) for mark in marks if "/" in mark}:
        is_inside |= squares(nuclei, side).mark.isin(marks)
    return is_inside


def largest_squares(nuclei: pd.DataFrame, mpp: pd.Series, is_learnt: pd.Series) -> pd.DataFrame:
    """`squares` of the largest side that gives enough to choose from, or else of the smallest."""
    for side_um in SIDES_UM:
        table = squares(nuclei, (side_um / mpp).round().astype(int))
        if (
            table.mark.nunique() >= WANTED_AREAS
            and table.mark.groupby(nuclei.label).nunique().min() >= WANTED_AREAS_PER_CLASS
            and (~is_learnt.groupby(table.mark).any()).sum() >= WANTED_UNSEEN_AREAS
        ):
            break
    return table


def with_margin(held_out: pd.DataFrame, mpp: np.ndarray) -> np.ndarray:
    """(N, 2, 2): the first and the last corner of all that these `squares` of one image hide."""
    held_out = held_out.drop_duplicates("mark")
    start = held_out[["left", "top"]].to_numpy(float)
    stop = start + held_out[["side"]].to_numpy(float)
    margin = MARGIN_UM / mpp
    return np.stack([start - margin, stop + margin], axis=1)


def mask(boxes: np.ndarray, area: Rectangle) -> np.ndarray:
    """(height, width): the pixels of `area` that any of the (N, 2, 2) `boxes` touches."""
    starts = (np.floor(boxes[:, 0]) - area.start).clip(0, area.size).astype(int)
    stops = (np.ceil(boxes[:, 1]) - area.start).clip(0, area.size).astype(int)
    overlaps = (stops > starts).all(axis=1)
    is_touched = np.zeros(area.size[::-1], bool)
    for (left, top), (right, bottom) in zip(starts[overlaps], stops[overlaps], strict=True):
        is_touched[top:bottom, left:right] = True
    return is_touched
