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
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from dvcnn_lib.data.matlab import read_detections
from dvcnn_lib.errors import InputError

CLASSES = ("epithelial", "fibroblast", "inflammatory", "others")
PARTS = ("pixels", *CLASSES, "detection")  # the files of an image
MPP = 0.55  # µm per pixel: quoted for the scanner model, not confirmed for this set
_IMAGE_ENDINGS = ("bmp", "png", "webp", "tif", "tiff")

File = Path | zipfile.Path


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images and their nuclei. Positions are in pixels from the top-left corner."""

    images: dict[str, np.ndarray]  # name -> (height, width, 3) uint8
    nuclei: pd.DataFrame  # image, x, y, label; the index numbers the nuclei
    centres: pd.DataFrame  # image, x, y of every nucleus, with or without a label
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


def _pixels(content: io.BytesIO) -> np.ndarray:
    return np.asarray(Image.open(content).convert("RGB"))


def _index(path: Path, stack: ExitStack) -> dict[str, list[File]]:
    """Every file below `path`, by its name in lower case."""
    files: Sequence[File]
    if path.is_dir():
        walk = os.walk(path, followlinks=True)
        files = sorted(Path(folder, name) for folder, _, names in walk for name in names)
    elif zipfile.is_zipfile(path):
        archive = stack.enter_context(zipfile.ZipFile(path))
        files = [zipfile.Path(archive, name) for name in sorted(archive.namelist())]
    else:
        problem = "is neither a folder nor a whole zip file" if path.exists() else "does not exist"
        raise InputError(f"The data set's path {path} {problem}.")
    by_name = defaultdict(list)
    for file in files:
        by_name[file.name.lower()].append(file)
    return by_name


def file_names(image: str, part: str) -> list[str]:
    """What the file of one of an image's `PARTS` may be called."""
    return [f"{image}.{e}" for e in _IMAGE_ENDINGS] if part == "pixels" else [f"{image}_{part}.mat"]


def verified(files: list[File], image: str, part: str) -> np.ndarray | None:
    """The content of the first intact copy among `files`."""
    decode, expected = _pixels if part == "pixels" else read_detections, manifest().at[image, part]
    for file in files:
        try:
            content = decode(io.BytesIO(file.read_bytes()))
        except Exception:  # decoders raise many kinds of error on a damaged file
            continue
        if checksum(content) == expected:
            return content
    return None


def load(path: str | Path) -> Dataset:
    """Read and verify the data set in a folder or zip, at any nesting."""
    content, problems = {}, []
    with ExitStack() as stack:
        index = _index(Path(path).expanduser(), stack)
        for image in manifest().index:
            for part in PARTS:
                names = file_names(image, part)
                files = [file for name in names for file in index.get(name, [])]
                found = verified(files, image, part)
                if found is None:
                    problems.append(f"{files[0]} is damaged" if files else f"{names[0]} is missing")
                else:
                    content[image, part] = found
    if problems:
        more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
        raise InputError(
            f"{path} is not a complete copy of CRCHistoPhenotypes: "
            f"{'; '.join(problems[:5])}{more}. "
            "`dvcnn data --download --mirror` fetches one."
        )

    def table(parts: tuple[str, ...]) -> pd.DataFrame:
        rows = [(i, x, y, p) for i in manifest().index for p in parts for x, y in content[i, p]]
        return pd.DataFrame(rows, columns=["image", "x", "y", "label"]).rename_axis("nucleus")

    images = {image: content[image, "pixels"] for image in manifest().index}
    centres = table(("detection",)).drop(columns="label")
    return Dataset(images, table(CLASSES), centres, checksum(*content.values()))
