"""What a table's columns mean: a plain one's, or those of QuPath, ImageJ and napari."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from dvcnn_lib.apply.formats import ids, outlines
from dvcnn_lib.apply.formats.numbers import numbers
from dvcnn_lib.apply.formats.points import (
    CLICKED,
    DETECTED,
    PIXEL_CENTRE,
    PointTable,
    Tool,
    Unit,
    check_length,
    check_positions,
)
from dvcnn_lib.errors import InputError


class PositionColumns(NamedTuple):
    """The keys of the columns for x and y, and what they tell."""

    x: str
    y: str
    unit: Unit | None = None
    tool: Tool = ""


NAPARI = PositionColumns("axis 1", "axis 0", "px")
#: The first pair that a table has is used.
POSITION_COLUMNS = [
    PositionColumns("x", "y"),
    PositionColumns("x px", "y px", "px"),
    PositionColumns("x um", "y um", "um"),
    PositionColumns("centroid x px", "centroid y px", "px", "qupath"),
    PositionColumns("centroid x um", "centroid y um", "um", "qupath"),
    PositionColumns("xm", "ym", tool="imagej"),
    PositionColumns("centroid x", "centroid y"),
    NAPARI,
]
ROLES = {"image": ("image",), "id": ("id", "object id"), "class": ("class", "classification")}
RESULT_COLUMNS = ["image", "id", "x", "y", "class"]  # how our own tables start
AREA, REGION, GEOMETRY = "area_um2", "region", "geometry"  # columns that only some of them have
RUN_COLUMNS = ["mpp", "model"]  # say how a result was made

#: What ImageJ's Summarize and spreadsheets write below a table, and pandas's name for it.
STATISTICS = {
    "total": "sum",
    "sum": "sum",
    "mean": "mean",
    "average": "mean",
    "median": "median",
    "sd": "std",
    "min": "min",
    "max": "max",
}


def column_key(name: object) -> str:
    """A column's name without its letter case, punctuation and spelling of µm."""
    text = re.sub("â?[µμ\ufffd?]", "u", str(name).lower())
    return re.sub(r"[\W_]+", " ", text).strip() or text.strip()


def position_columns(keys: Iterable[str]) -> PositionColumns | None:
    """Which of these columns hold the positions."""
    keys = set(keys)
    return next((pair for pair in POSITION_COLUMNS if {pair.x, pair.y} <= keys), None)


def is_result(columns: Sequence[object]) -> bool:
    """Whether these are the columns of a table that `predict` gave."""
    count = len(RESULT_COLUMNS)
    has_probabilities = len(columns) > count and str(columns[count]).startswith("p_")
    return has_probabilities and list(columns[:count]) == RESULT_COLUMNS


def as_text(column: pd.Series) -> pd.Series:
    """Names as text. A column of whole numbers with gaps gives 1, and not 1.0."""
    if pd.api.types.is_float_dtype(column):
        column = column.convert_dtypes()
    return column.astype("string").fillna("").str.strip()


def _column(frame: pd.DataFrame, keys: list[str], key: str, source: str) -> pd.Series:
    if keys.count(key) > 1:
        raise InputError(f"{source} has {keys.count(key)} columns called {key}. Keep one.")
    return frame.iloc[:, keys.index(key)]


def _coordinates(column: pd.Series, source: str, separator: str) -> np.ndarray:
    values = numbers(column, source, separator)
    is_bad = ~np.isfinite(values)
    if is_bad.any():
        row = is_bad.argmax()
        raise InputError(
            f"{source}, line {column.index[row]}: {column.name} is {column.iloc[row]!r}, which is "
            "not a number."
        )
    return values


def _count_summary_rows(frame: pd.DataFrame, xy: pd.DataFrame) -> int:
    """How many last rows name a statistic, and have that of the rows above as their x and y."""
    named: list[str] = []
    for row in frame.tail(len(STATISTICS))[::-1].itertuples(index=False):
        statistics = [STATISTICS[key] for key in map(column_key, row) if key in STATISTICS]
        if not statistics:
            break
        named.insert(0, statistics[0])
    for count in range(len(named), 0, -1):
        above = xy.iloc[:-count]
        expected = [above.agg(statistic) for statistic in named[-count:]]
        if len(above) and np.allclose(xy.iloc[-count:], expected, atol=0.5):
            return count
    return 0


def _is_imagej(frame: pd.DataFrame, keys: list[str]) -> bool:
    """ImageJ numbers its rows from 1 in an unnamed first column. pandas does so from 0."""
    return keys[0] == "" and (frame.empty or str(frame.iloc[0, 0]) != "0")


def _role_keys(keys: list[str], is_napari: bool) -> dict[str, str]:
    """The key of the column for each role that the table fills."""
    numbering = "index" if is_napari else ""
    candidates = dict(ROLES)
    if is_napari or keys[:1] == [""]:
        candidates["id"] = (*ROLES["id"], numbering)
    roles = {}
    for role, names in candidates.items():
        key = next((name for name in names if name in keys), None)
        if key is not None:
            roles[role] = key
    return roles


def _shape_centres(vertices: pd.DataFrame, shape_numbers: pd.Series) -> pd.DataFrame:
    """The first row of each of napari's shapes, moved to the shape's centre."""
    shapes = vertices.groupby(shape_numbers.to_numpy(), sort=False)
    xy = vertices[["x", "y"]].to_numpy()
    drawn = []
    for rows in sorted(shapes.indices.values(), key=min):
        drawn.append((shapely.Polygon if len(rows) > 2 else shapely.MultiPoint)(xy[rows]))
    x, y = shapely.get_coordinates(shapely.centroid(drawn)).T
    return shapes.head(1).assign(x=x, y=y)


def _without_regions(rows: pd.DataFrame, object_types: pd.Series) -> pd.DataFrame:
    """QuPath's measurements of all objects list the regions beside the detections."""
    is_detection = as_text(object_types).str.lower().isin(["cell", "detection"])[rows.index]
    return rows[is_detection] if is_detection.any() else rows


def _geometries(frame: pd.DataFrame, source: str) -> np.ndarray | None:
    """The Shapely geometries of a GeoParquet file's table, or of a GeoDataFrame."""
    if list(frame.columns).count(GEOMETRY) != 1:
        return None
    values = frame[GEOMETRY].to_numpy(object, na_value=None)
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bytes}:
        try:
            return np.asarray(shapely.from_wkb(values))
        except shapely.errors.ShapelyError as error:
            raise InputError(f"{source} has a geometry that cannot be read ({error}).") from error
    return values if all(issubclass(kind, shapely.Geometry) for kind in kinds) else None


def _unit_and_tool(frame: pd.DataFrame, keys: list[str]) -> tuple[Unit | None, Tool]:
    positions = position_columns(keys)
    if positions is None or is_result(list(frame.columns)):
        return "px", ""
    if positions.x == "x" and _is_imagej(frame, keys):
        return None, "imagej"
    return positions.unit, positions.tool


def read_points(
    frame: pd.DataFrame, source: str, separator: str = ",", is_qupath_points: bool = False
) -> PointTable:
    """Recognise the columns of a table. Messages take its index for the line numbers."""
    check_length(len(frame), source)
    if not frame.index.is_unique:
        frame = frame.reset_index(drop=True)
    keys = [column_key(name) for name in frame.columns]
    column = partial(_column, frame, keys, source=source)
    positions = position_columns(keys)
    is_napari = positions == NAPARI
    if is_napari and "axis 2" in keys:
        raise InputError(
            f"{source} has points in three dimensions. Export a two-dimensional layer."
        )

    rows = pd.DataFrame({"x": np.nan, "y": np.nan}, index=frame.index)
    if positions:
        rows["x"] = _coordinates(column(positions.x), source, separator)
        rows["y"] = _coordinates(column(positions.y), source, separator)
    geometries = _geometries(frame, source)
    if geometries is not None:
        rows["outline"] = outlines.repaired(geometries)
    if geometries is not None and not positions:
        rows[["x", "y"]] = outlines.centres(geometries)
        check_positions(rows[["x", "y"]].to_numpy(), source)
    left_out = Counter({"rows of totals or means": _count_summary_rows(frame, rows)})
    roles = _role_keys(keys, is_napari)
    for role, key in roles.items():
        rows[role] = column(key) if role == "id" else as_text(column(key))
    if roles.get("id") == "object id":
        rows["id"] = as_text(rows.id).map(ids.from_uuid)
    rows = rows.iloc[: len(rows) - left_out.total()]

    if is_napari:
        rows = rows.assign(x=rows.x + PIXEL_CENTRE, y=rows.y + PIXEL_CENTRE)
    if is_napari and {"index", "shape type"} <= set(keys):
        shape_numbers = column("index")[rows.index]
        is_line = column("shape type")[rows.index].isin(["line", "path"])
        left_out["lines"] = shape_numbers[is_line].nunique()
        rows = _shape_centres(rows[~is_line], shape_numbers[~is_line])

    unit, tool = _unit_and_tool(frame, keys)
    if is_qupath_points:
        unit, tool = unit or "px", "qupath"
    if tool == "qupath":
        rows = rows.assign(kind=CLICKED if is_qupath_points else DETECTED)
    if tool == "qupath" and "object type" in keys:
        detections = _without_regions(rows, column("object type"))
        left_out["regions"] = len(rows) - len(detections)
        rows = detections

    consumed = {"x", "y", "image", "id"}
    if roles.get("id") == "":
        consumed.add("")
    if geometries is not None:
        consumed.add(GEOMETRY)
    extras = frame.loc[rows.index, [key not in consumed for key in keys]]
    rows, extras = rows.reset_index(drop=True), extras.reset_index(drop=True)
    return PointTable(source, rows, extras, unit, tool, left_out=left_out)
