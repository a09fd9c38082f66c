"""Opening point files of any kind."""

import gzip
import zlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dvcnn_lib.apply.formats import tables
from dvcnn_lib.apply.formats.points import Points
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import files_below

_TEXT = (".csv", ".tsv", ".geojson", ".json")
ENDINGS = (*_TEXT, *(f"{ending}.gz" for ending in _TEXT), ".txt", ".mat", ".parquet")
MAX_BYTES = 2 * 1024**3


def read_text(path: Path) -> str:
    """The text of a file, which may be gzipped."""
    from bs4 import UnicodeDammit

    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = b"" if path.stat().st_size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    if max(len(content), path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 2 GiB. Split it by image or region.")
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV or GeoJSON.")
    return text


def read_points(path: Path) -> Points:
    """The nuclei of one file."""
    if path.suffix.lower() == ".mat":
        from dvcnn_lib.apply.formats import matlab

        return matlab.read_points(path)
    if path.suffix.lower() == ".parquet":
        try:
            frame = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path}: {error}") from error
        return tables.from_frame(frame, str(path))
    text = read_text(path)
    if path.name.lower().removesuffix(".gz").endswith("json"):
        from dvcnn_lib.apply.formats import geojson

        return geojson.read_points(text, str(path))
    return tables.read_text(text, str(path))


def find_point_files(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the point files below the given folders.

    In a copy of CRCHistoPhenotypes, an image's class files are taken over its detection file.
    """
    found = []
    for path in paths:
        files = files_below(path, ENDINGS, "point files")
        labelled = {file.name.removesuffix("_epithelial.mat") + "_detection.mat" for file in files}
        found += [
            f for f in files if f == path or (f.name not in labelled and f.stem.lower() != "readme")
        ]
    return list(dict.fromkeys(found))


def stem(path: str | Path) -> str:
    """A point file's name without its endings: the image that it belongs to."""
    return Path(Path(path).name.removesuffix(".gz")).stem
