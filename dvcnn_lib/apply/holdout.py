"""Choosing the images to score a new model on: ones that neither it nor its start has learnt."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from dvcnn_lib.apply.formats.picture import Picture
from dvcnn_lib.apply.search import log
from dvcnn_lib.data.crc import checksum
from dvcnn_lib.errors import InputError

HELD_OUT_SHARE = 0.2  # of the images
MAX_CLASS_SHARE = 0.9  # of a class that may be held out


def fingerprint(name: str, picture: Picture) -> str:
    """A short name for what an image shows, which stays when its file is renamed or moved."""
    try:
        return checksum(np.asarray(picture.thumbnail()))[:16]
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}.") from error


def unseen_images(fingerprints: dict[str, str], provenance: dict[str, Any]) -> list[str]:
    """The images that a model with this `provenance` did not train on."""
    if "trained_on" in provenance:
        seen = set(provenance["trained_on"])
        return [name for name, mark in fingerprints.items() if mark not in seen]
    # Without that list, those that it held out are the only ones to be sure of.
    held_out = [name for name in provenance.get("held_out", []) if name in fingerprints]
    return held_out or list(fingerprints)


def _choices(nuclei: pd.DataFrame, groups: pd.Series, wanted: int) -> list[set[str]]:
    """Sets of about `wanted` of the `groups`, each with a like share of every class."""
    folds = min(round(groups.nunique() / wanted), nuclei.label.value_counts().max())
    if folds < 2:
        return [set(groups)]
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # about rare classes, which we report ourselves
        splits = list(splitter.split(nuclei, nuclei.label, groups))
    return [set(groups.iloc[held]) for _, held in splits if len(held)]


def hold_out(nuclei: pd.DataFrame, fingerprints: dict[str, str], unseen: list[str]) -> list[str]:
    """About a fifth of the images, chosen among `unseen` by their class counts alone.

    Copies of one image have one fingerprint, and so stay together.
    """
    if not unseen:
        raise InputError(
            "The starting model was trained on all of these images, so none can test the new one. "
            "Add labels on another image, or start from context."
        )
    groups = nuclei.image.map(fingerprints)
    wanted = max(1, round(HELD_OUT_SHARE * groups.nunique()))
    is_unseen = nuclei.image.isin(unseen)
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
            f"Nearly all of {held.idxmax()} is in one image, so no image can be held out. Label it "
            "in more images."
        )
    for name in held.index[held == 0]:
        log.warning("The held-out images have no %s, so the score says nothing about it.", name)
    return sorted(name for name, mark in fingerprints.items() if mark in best)
