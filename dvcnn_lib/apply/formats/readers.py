"""Opening a point file of any kind."""

import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dvcnn_lib.apply.formats import delimited, label_images, tables
from dvcnn_lib.apply.formats.points import PointTable, check_length, check_positions
from dvcnn_lib.apply.formats.text import read_text, readable, zipped_files
from dvcnn_lib.errors import InputError

JSON = (".geojson", ".json")
ENDINGS = (".csv", ".tsv", ".txt", *JSON, ".mat", ".parquet")
SPREADSHEETS = (".xlsx", ".xlsm", ".ods", ".numbers")


def unpacked_name(path: Path) -> Path:
    """The name of what a gzipped file holds, or a zip of one file. Any other keeps its own."""
    if path.suffix.lower() == ".gz":
        return Path(path.stem)
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        names = zipped_files(path)
        if len(names) == 1:
            return Path(Path(names[0]).name)
    return Path(path.name)


def without_ending(path: Path) -> Path:
    """A point file's path without its endings, which may be its image's."""
    if path.suffix.lower() in (".gz", ".zip"):
        path = path.with_suffix("")
    if path.suffix.lower() in label_images.ENDINGS:
        return path.with_suffix("")
    return path.with_suffix("") if path.suffix.lower() in ENDINGS else path


def _read_parquet(path: Path) -> PointTable:
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            check_length(parquet.read_metadata(file).num_rows, str(path))
            frame = pd.read_parquet(file)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    return tables.read_points(frame, str(path))


def _read_json(path: Path) -> PointTable:
    from dvcnn_lib.apply.formats import geojson

    try:
        table = geojson.read_points(read_text(path), str(path))
    except UnicodeError as error:
        raise InputError(f"{path} has a text that is not valid Unicode ({error}).") from error
    check_positions(table.rows[["x", "y"]].to_numpy(float), str(path))
    return table


def _read_matlab(path: Path) -> PointTable:
    from dvcnn_lib.apply.formats import matlab

    return matlab.read_points(path)


def read_points(path: Path) -> PointTable:
    """The nuclei of one file."""
    ending = unpacked_name(path).suffix.lower()
    if ending in SPREADSHEETS:
        raise InputError(f"{path} is a spreadsheet. Save it as CSV.")
    if ending in (".npy", ".npz"):
        raise InputError(f"{path} is a NumPy file. Save its label image as PNG or TIFF.")
    if path.suffix.lower() in label_images.ENDINGS:
        table = label_images.read_points(path)
    elif ending == ".mat":
        table = _read_matlab(path)
    elif ending == ".parquet":
        table = _read_parquet(path)
    elif ending in JSON:
        table = _read_json(path)
    else:
        table = delimited.read_points(read_text(path), str(path))
    return replace(table, source=readable(path), path=path)
