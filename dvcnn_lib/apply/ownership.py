"""Telling the files that dvcnn wrote from the user's, by their content.

Ours may be replaced, and are not taken as inputs. A result that a person corrected is theirs.
"""

import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dvcnn_lib import formulas
from dvcnn_lib.apply import overlay
from dvcnn_lib.apply.formats import tables
from dvcnn_lib.apply.formats.probabilities import PREFIX, is_likeliest, probabilities
from dvcnn_lib.apply.formats.writers import GEOJSON_FEATURES, GEOJSON_START

SUMMARY_START = re.compile(b"image,(region,)?nuclei,tissue_mm2,nuclei_per_mm2,n_")
RESULT_START = ",".join([*tables.RESULT_COLUMNS, PREFIX]).encode()
MAX_LINE_BYTES = 1_000_000
CHUNK_ROWS = 200_000
COUNTS_START = b"image,true_nuclei,predicted_nuclei"
COUNTS_COLUMN = re.compile(r"image|(true|predicted|other)_(nuclei|n_.+)", re.DOTALL)


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(MAX_LINE_BYTES)


def _is_uncorrected(chunks: Iterable[pd.DataFrame]) -> bool:
    for chunk in chunks:
        classes = formulas.unescaped(chunk["class"].astype(str))
        if not is_likeliest(classes, probabilities(chunk, set(classes))).all():
            return False
    return True


def _decides_class(column: str) -> bool:
    return column == "class" or column.startswith(PREFIX)


def _is_result_csv(path: Path) -> bool:
    header = _first_line(path)
    is_saved_again = header.endswith(b"\r\n")  # by a spreadsheet
    if is_saved_again or not header.replace(b'"', b"").startswith(RESULT_START):
        return False
    options = {"dtype": {"class": str}, "na_filter": False, "low_memory": False}
    with pd.read_csv(path, usecols=_decides_class, chunksize=CHUNK_ROWS, **options) as chunks:
        return _is_uncorrected(chunks)


def _is_result_parquet(path: Path) -> bool:
    from pyarrow import parquet

    with path.open("rb") as file:
        content = parquet.ParquetFile(file)
        names = content.schema_arrow.names
        if not tables.is_result(names):
            return False
        batches = content.iter_batches(CHUNK_ROWS, columns=list(filter(_decides_class, names)))
        return _is_uncorrected(batch.to_pandas() for batch in batches)


def _is_result_geojson(path: Path) -> bool:
    """QuPath lays a file out in another way, so one that it saved again is the user's."""
    with path.open(encoding="utf-8") as file:
        first = file.readline(MAX_LINE_BYTES)
        if not first.startswith(GEOJSON_START) or not first.endswith(GEOJSON_FEATURES + "\n"):
            return False
        line = file.readline(MAX_LINE_BYTES).rstrip(",\n")
    if line == "]}":
        return True
    properties = json.loads(line)["properties"]
    return PREFIX + properties["classification"]["name"] in properties["measurements"]


def is_result(path: Path) -> bool:
    """Whether `path` holds nuclei as `predict` wrote them."""
    checks = {
        ".csv": _is_result_csv,
        ".parquet": _is_result_parquet,
        ".geojson": _is_result_geojson,
    }
    check = checks.get(path.suffix.lower())
    try:
        return check is not None and check(path)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def is_summary(path: Path) -> bool:
    """Whether `path` is a summary as `predict` wrote it."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    header = _first_line(path).replace(b'"', b"")
    return bool(SUMMARY_START.match(header)) and header.endswith(b",error\n")


def is_counts_file(path: Path) -> bool:
    """Whether `path` is as `evaluate --per-image` wrote it, with no column of the user's."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    header = _first_line(path)
    is_saved_again = header.endswith(b"\r\n")  # by a spreadsheet
    if is_saved_again or not header.startswith(COUNTS_START):
        return False
    columns = next(csv.reader(header.decode(errors="replace").splitlines()))
    return all(map(COUNTS_COLUMN.fullmatch, columns))


def is_ours(path: Path) -> bool:
    """Whether `path` is any output of `predict`."""
    return is_summary(path) or is_result(path) or overlay.is_signed(path)
