"""Sets of labelled images, as `context` learns from them: the paper's, and five more."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from dvcnn_lib.errors import InputError

MPP = 0.5  # µm per pixel of the cohorts' files
NAMES = {
    "consep": "CoNSeP",
    "brca": "BRCA-M2C",
    "monuseg": "MoNuSeg",
    "nuinsseg": "NuInsSeg",
    "tnbc": "TNBC",
}
TESTED = ("consep", "brca", "monuseg", "tnbc")  # NuInsSeg has no test part
PARTLY_MARKED = ("brca",)
STROMAL = {"stromal": ["fibroblast", "others"]}  # the cohorts' third class, in the paper's terms


@dataclass(frozen=True, eq=False)
class Cohort:
    """Images that were labelled in one way. Positions are in pixels.

    Attributes:
        images: (height, width, 3) pixels, by name.
        centres: `image`, `x` and `y` of every marked nucleus.
        nuclei: `image`, `x`, `y` and `label` of those that have a class.
        instances: For each image with outlines, (height, width) numbers of nuclei, and 0 elsewhere.
        teaches_finding: Whether a place without a centre is to be learnt as holding no nucleus.
    """

    images: Mapping[str, np.ndarray]
    centres: pd.DataFrame
    nuclei: pd.DataFrame
    instances: Mapping[str, np.ndarray] = field(default_factory=dict)
    teaches_finding: bool = True


def locate() -> Path | None:
    """The folder that `DVCNN_COHORTS` names, if it is set."""
    folder = os.environ.get("DVCNN_COHORTS")
    return Path(folder).expanduser() if folder else None


def _listing(name: str) -> tuple[Path, pd.DataFrame]:
    """A cohort's folder, and the `image`, `part`, `organ` and `group` of each of its images."""
    root = locate()
    if root is None or not (root / name / "images.csv").is_file():
        raise InputError(
            f"Set DVCNN_COHORTS to a folder that holds {name}/images.csv. The book's method page "
            "says how to prepare it."
        )
    return root / name, pd.read_csv(root / name / "images.csv", dtype=str)


def _tested_patients() -> set[str]:
    listings = pd.concat(_listing(name)[1] for name in NAMES)
    return set(listings.group[listings.part == "test"])


def _pictures(folder: Path, names: Sequence[str]) -> dict[str, Image.Image]:
    files = {file.stem: file for file in folder.glob("*")}
    return {name: Image.open(files[name]) for name in names if name in files}


def read(name: str, part: str) -> Cohort:
    """The `train`, `validation` or `test` part of one of `NAMES`.

    A patient who is in any cohort's test part is left out of the other parts.
    """
    folder, listing = _listing(name)
    listing = listing[listing.part == part]
    if part != "test":
        listing = listing[~listing.group.isin(_tested_patients())]
    names = list(listing.image)

    centres = pd.read_csv(folder / "nuclei.csv", dtype={"image": str})
    centres = centres[centres.image.isin(names)].reset_index(drop=True)
    nuclei = centres.assign(label=centres.get("class")).dropna(subset="label")
    images = _pictures(folder / "images", names)
    instances = _pictures(folder / "instances", names)
    return Cohort(
        images={image: np.asarray(picture.convert("RGB")) for image, picture in images.items()},
        centres=centres[["image", "x", "y"]],
        nuclei=nuclei[["image", "x", "y", "label"]],
        instances={image: np.asarray(picture) for image, picture in instances.items()},
        teaches_finding=name not in PARTLY_MARKED,
    )
