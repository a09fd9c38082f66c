"""CRCHistoPhenotypes: reading it from a folder or a zip, and verifying every file."""

import hashlib
import io
import os
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from dvcnn_lib.data.matlab import read_detections
from dvcnn_lib.errors import InputError

CLASSES = ("epithelial", "fibroblast", "inflammatory", "others")
PARTS = ("pixels", *CLASSES, "detection")  # the files of an image
MPP = 0.55  # µm per pixel: quoted for the scanner model, not confirmed for this set
IMAGE_ENDINGS = ("bmp", "png", "webp", "tif", "tiff")
PROBLEMS_NAMED = 5  # an error names this many bad files, and counts the rest

type File = Path | zipfile.Path


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images and their nuclei. Positions are in pixels from an image's top-left corner.

    Attributes:
        images: Each image's (height, width, 3) uint8 pixels, by its name.
        nuclei: `image`, `x`, `y` and `label` of each nucleus that has a class. The index numbers
            the nuclei.
        centres: `image`, `x` and `y` of every marked nucleus, with or without a class.
        checksum: A digest of all this, by which a record knows its data.
        synthetic: Whether this is the generated stand-in.
    """

    images: dict[str, np.ndarray]
    nuclei: pd.DataFrame
    centres: pd.DataFrame
    checksum: str
    synthetic: bool = False


@cache
def manifest() -> pd.DataFrame:
    """One row per image: its fixed splits, and the checksums of its pixels and points."""
    return pd.read_csv(Path(__file__).with_name("manifest.csv"), index_col="image", dtype=str)


def checksum(*arrays: np.ndarray) -> str:
    """A digest of decoded values, so that it does not depend on the file's format."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode() + array.tobytes())
    return digest.hexdigest()[:16]


def _read_pixels(content: io.BytesIO) -> np.ndarray:
    return np.asarray(Image.open(content).convert("RGB"))


def _files_by_name(path: Path, stack: ExitStack) -> dict[str, list[File]]:
    """Every file below `path`, by its name in lower case."""
    files: Sequence[File]
    if path.is_dir():
        walk = os.walk(path, followlinks=True)
        files = sorted(Path(folder, name) for folder, _, names in walk for name in names)
    elif zipfile.is_zipfile(path):
        archive = stack.enter_context(zipfile.ZipFile(path))
        files = [zipfile.Path(archive, name) for name in sorted(archive.namelist())]
    elif path.exists():
        raise InputError(f"The data set's path {path} is neither a folder nor a whole zip file.")
    else:
        raise InputError(f"The data set's path {path} does not exist.")
    by_name = defaultdict(list)
    for file in files:
        by_name[file.name.lower()].append(file)
    return by_name


def file_names(image: str, part: str) -> list[str]:
    """What the file of one of an image's `PARTS` may be called."""
    if part == "pixels":
        return [f"{image}.{ending}" for ending in IMAGE_ENDINGS]
    return [f"{image}_{part}.mat"]


def verified(files: list[File], image: str, part: str) -> np.ndarray | None:
    """The content of the first intact copy among `files`: pixels, or (N, 2) positions."""
    decode = _read_pixels if part == "pixels" else read_detections
    expected = manifest().at[image, part]
    for file in files:
        try:
            content = decode(io.BytesIO(file.read_bytes()))
        except Exception:  # decoders raise many kinds of error on a damaged file
            continue
        if checksum(content) == expected:
            return content
    return None


def _read_parts(path: Path) -> dict[tuple[str, str], np.ndarray]:
    """The content of each part of each image. A missing or damaged file is an error."""
    content = {}
    problems = []
    with ExitStack() as stack:
        by_name = _files_by_name(path, stack)
        for image, part in product(manifest().index, PARTS):
            names = file_names(image, part)
            files = [file for name in names for file in by_name.get(name, [])]
            found = verified(files, image, part)
            if found is not None:
                content[image, part] = found
            elif files:
                problems.append(f"{files[0]} is damaged")
            else:
                problems.append(f"{names[0]} is missing")
    if problems:
        named = problems[:PROBLEMS_NAMED]
        if len(problems) > PROBLEMS_NAMED:
            named.append(f"and {len(problems) - PROBLEMS_NAMED} more")
        raise InputError(
            f"{path} is not a complete copy of CRCHistoPhenotypes: {'; '.join(named)}. "
            "`dvcnn data --download --mirror` fetches one."
        )
    return content


def _table(content: dict[tuple[str, str], np.ndarray], parts: Sequence[str]) -> pd.DataFrame:
    """A row for each position in these parts, in the order of image, part and row of the file."""
    rows = []
    for image, part in product(manifest().index, parts):
        rows += [(image, x, y, part) for x, y in content[image, part]]
    return pd.DataFrame(rows, columns=["image", "x", "y", "label"]).rename_axis("nucleus")


def load(path: str | Path) -> Dataset:
    """Read and verify the data set in a folder or zip, at any nesting."""
    content = _read_parts(Path(path).expanduser())
    images = {image: content[image, "pixels"] for image in manifest().index}
    nuclei = _table(content, CLASSES)
    centres = _table(content, ["detection"]).drop(columns="label")
    return Dataset(images, nuclei, centres, checksum(*content.values()))
