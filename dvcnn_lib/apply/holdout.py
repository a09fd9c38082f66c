"""Choosing the labels to score a new model on: ones that neither it nor its start has learnt."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from dvcnn_lib.apply import areas
from dvcnn_lib.apply.formats.picture import Picture
from dvcnn_lib.apply.search import log
from dvcnn_lib.apply.tiles import ScaledImage
from dvcnn_lib.data.crc import checksum
from dvcnn_lib.errors import InputError

MIN_IMAGES = 3  # with fewer, areas are held out instead of whole images
HELD_OUT_SHARE = 0.2  # of the images or areas
MAX_CLASS_SHARE = 0.9  # of a class that may be held out


class Division(NamedTuple):
    """Which labelled nuclei are held out."""

    unit: str  # "image" or "area"
    held_out: pd.Series  # by held-out nucleus, the name of its image or area
    learnt: set[str]  # the marks of the other images or areas, for the model's card
    hidden: dict[str, np.ndarray]  # by image, the boxes that training may not see, in its pixels


def fingerprint(name: str, picture: Picture) -> str:
    """A short name for what an image shows, which stays when its file is renamed or moved."""
    try:
        return checksum(np.asarray(picture.thumbnail()))[:16]
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}.") from error


def _are_learnt(nuclei: pd.DataFrame, provenance: dict[str, Any]) -> pd.Series:
    """Whether each nucleus lies where a model with this `provenance` was trained."""
    if "trained_on" in provenance:
        marks = provenance["trained_on"]
        return nuclei.fingerprint.isin(marks) | areas.lie_in(nuclei, marks)
    # Without that list, the images that it held out are the only ones to be sure of.
    was_held_out = nuclei.image.isin(provenance.get("held_out", []))
    return ~was_held_out & was_held_out.any()


def _choices(nuclei: pd.DataFrame, groups: pd.Series, wanted: int) -> list[set[str]]:
    """Sets of about `wanted` of the `groups`, each with a like share of every class."""
    folds = min(round(groups.nunique() / wanted), nuclei.label.value_counts().max())
    if folds < 2:
        return [set(groups)]
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # about rare classes, which we report ourselves
        splits = list(splitter.split(nuclei, nuclei.label, groups))
    return [set(groups.iloc[held]) for _, held in splits if len(held)]


def hold_out(nuclei: pd.DataFrame, groups: pd.Series, is_learnt: pd.Series, unit: str) -> set[str]:
    """About a fifth of the `groups`, chosen by their class counts alone.

    Args:
        nuclei: With a `label` each.
        groups: The mark of each one's image or area. Copies of an image have one mark.
        is_learnt: Whether the starting model was trained on it, which rules its group out.
        unit: What a group is called in messages.
    """
    is_unseen = ~is_learnt.groupby(groups).transform("any")
    if not is_unseen.any():
        raise InputError(
            f"The starting model was trained on all of these {unit}s, so none can test the new "
            f"one. Add labels on another {unit}, or start from context."
        )
    wanted = max(1, round(HELD_OUT_SHARE * groups.nunique()))
    choices = _choices(nuclei[is_unseen], groups[is_unseen], wanted)

    def shares(choice: set[str]) -> pd.Series:
        return groups.isin(choice).groupby(nuclei.label).mean()

    def faults(choice: set[str]) -> tuple[int, int, float]:
        """Classes with too little left, classes with none held out, and the distance from even."""
        held = shares(choice)
        return (held > MAX_CLASS_SHARE).sum(), (held == 0).sum(), abs(held - HELD_OUT_SHARE).sum()

    best = min(choices, key=faults)
    held = shares(best)
    if held.max() > MAX_CLASS_SHARE:
        raise InputError(
            f"Nearly all of {held.idxmax()} is in one {unit}, so no {unit} can be held out. Label "
            f"it in more {unit}s."
        )
    for name in held.index[held == 0]:
        log.warning("The held-out %ss have no %s, so the score says nothing about it.", unit, name)
    return best


def divide(
    nuclei: pd.DataFrame, images: dict[str, ScaledImage], provenance: dict[str, Any]
) -> Division:
    """Hold out whole images if there are enough, and else areas.

    `nuclei` has image, x, y and label, and `provenance` is that of the starting weights.
    """
    fingerprints = {name: fingerprint(name, image.picture) for name, image in images.items()}
    nuclei = nuclei.assign(fingerprint=nuclei.image.map(fingerprints))
    is_learnt = _are_learnt(nuclei, provenance)
    if nuclei.fingerprint.nunique() >= MIN_IMAGES:
        is_held = nuclei.fingerprint.isin(hold_out(nuclei, nuclei.fingerprint, is_learnt, "image"))
        return Division("image", nuclei.image[is_held], set(nuclei.fingerprint[~is_held]), {})

    mpp = nuclei.image.map({name: image.mpp.mean() for name, image in images.items()})
    squares = areas.largest_squares(nuclei, mpp, is_learnt)
    is_held = squares.mark.isin(hold_out(nuclei, squares.mark, is_learnt, "area"))
    names = (
        nuclei.image + " (x " + squares.left.astype(str) + ", y " + squares.top.astype(str) + ")"
    )
    hidden = {
        name: areas.with_margin(squares[is_held & (nuclei.fingerprint == mark)], images[name].mpp)
        for name, mark in fingerprints.items()
    }
    return Division("area", names[is_held], set(squares.mark[~is_held]), hidden)
