"""Reading GeoJSON, as QuPath and CellViT write it: nuclei, and regions."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from shapely.geometry import mapping, shape

from dvcnn_lib.apply.formats import hovernet, ids, outlines
from dvcnn_lib.apply.formats.points import (
    CLICKED,
    DETECTED,
    MAX_NUCLEUS_PX,
    PointTable,
    check_length,
    check_positions,
)
from dvcnn_lib.apply.formats.tables import AREA, as_text
from dvcnn_lib.errors import InputError

type Json = dict[str, Any]

GEOMETRY_KEYS = ("geometry", "nucleusGeometry")
QUPATH_PROPERTIES = {
    "objectType",
    "object_type",
    "classification",
    "measurements",
    "metadata",
    "color",
    "colorRGB",
    "isLocked",
}
CENTRE = "centre"  # our property for a nucleus's position, which need not be its outline's centroid

# What a feature can be, besides DETECTED and CLICKED. Messages use these words.
OUTLINED = "regions"  # or nuclei that a person outlined: the rest of the file decides
LINES = "lines"
EMPTY = "features without a shape"
TILES = "tiles"


class Part(NamedTuple):
    """A feature, or one of its parts if it holds many nuclei. As text, it takes little memory."""

    kind: str
    x: float
    y: float
    width: float  # the longer side, in pixels
    columns: Json  # id, class and the user's own
    text: str
    outline: Any = None  # valid, and with an area


def measurements(properties: Json) -> Json:
    """A feature's measurements by name. Older QuPath wrote a list."""
    values = properties.get("measurements") or {}
    if isinstance(values, list):
        return {item["name"]: item["value"] for item in values}
    return dict(values)


def repaired(outline: Any) -> Any:
    """An outline that does not cross itself. One without an area becomes its middle."""
    (valid,) = outlines.repaired(np.array([outline], object))
    return valid or outline.envelope.centroid


def outline_of(feature: str) -> Any:
    """The Shapely geometry of a feature's text. For a cell, that of the whole cell."""
    return repaired(shape(json.loads(feature)["geometry"]))


def _class_name(properties: Json) -> str:
    value = properties.get("classification") or properties.get("class")
    if isinstance(value, dict):
        value = value.get("name") or ": ".join(value.get("names", []))
    return "" if value is None else str(value).strip()


def _type_and_id(item: Json, properties: Json) -> tuple[str, str]:
    """QuPath's type of object, in lower case, and its id. Before 0.4, the id held the type."""
    identity = "" if item.get("id") is None else str(item["id"])
    stated = properties.get("objectType") or properties.get("object_type") or ""
    if identity.startswith("Path") and identity.endswith("Object"):
        return str(stated or identity).lower(), ""
    return str(stated).lower(), ids.from_uuid(identity)


def _columns(properties: Json, identity: str) -> Json:
    columns = {"id": identity}
    for name, value in properties.items():
        if name not in QUPATH_PROPERTIES and not isinstance(value, dict | list | None):
            columns[name] = value
    for name, value in measurements(properties).items():
        if name.startswith("p_") or name == AREA:
            columns[name] = value
    for name, value in (properties.get("metadata") or {}).items():
        columns[name] = str(value)
    return columns | {"class": _class_name(properties)}


def _width(outline: Any) -> float:
    left, top, right, bottom = outline.bounds
    return float(max(right - left, bottom - top))


def _outline_part(outline: Any, is_detected: bool, columns: Json, text: str) -> Part:
    if outline.geom_type == "Point":
        kind = DETECTED if is_detected else CLICKED
    elif shapely.get_dimensions(outline) == 1:
        kind = LINES
    else:
        kind = DETECTED if is_detected else OUTLINED
    if not np.isfinite(shapely.get_coordinates(outline)).all():
        return Part(kind, np.nan, np.nan, 0, columns, text)
    valid = outline if outline.is_valid else repaired(outline)
    (x, y), *_ = shapely.get_coordinates(valid.centroid).tolist()
    return Part(kind, x, y, _width(outline), columns, text, valid if valid.area else None)


def _at_stated_centre(part: Part, properties: Json) -> Part:
    """The nucleus at the position that we wrote, unless its outline has been moved off it."""
    match properties.get(CENTRE):
        case [float() | int() as x, float() | int() as y] if part.outline is not None:
            left, top, right, bottom = part.outline.bounds
            if left <= x <= right and top <= y <= bottom:
                return part._replace(x=float(x), y=float(y))
    return part


def _parts(item: Json) -> Iterator[Part]:
    """A detection is one nucleus, even in pieces. Any other collection is one for each part."""
    properties = item.get("properties") or {}
    object_type, identity = _type_and_id(item, properties)
    columns = _columns(properties, identity)
    geometry = item.get("nucleusGeometry") or item["geometry"]
    is_detected = bool(item.get("nucleusGeometry")) or "detection" in object_type
    is_detected |= "cell" in object_type

    if geometry and geometry["type"] == "Point":  # the commonest, and Shapely is slow to make one
        x, y = geometry["coordinates"][:2]
        kind = DETECTED if is_detected else CLICKED
        yield Part(kind, float(x), float(y), 0, columns, json.dumps(item))
        return
    outline = shape(geometry) if geometry else shapely.Point()
    if outline.is_empty or "tile" in object_type:
        yield Part(EMPTY if outline.is_empty else TILES, 0, 0, 0, columns, "")
        return

    pieces = [piece for piece in shapely.get_parts(outline) if not piece.is_empty]
    is_one_nucleus = is_detected and outline.area > 0 and _width(outline) <= MAX_NUCLEUS_PX
    if len(pieces) == 1 or is_one_nucleus:
        whole = pieces[0] if len(pieces) == 1 else outline
        part = _outline_part(whole, is_detected, columns, json.dumps(item))
        yield _at_stated_centre(part, properties)
        return
    for number, piece in enumerate(pieces, start=1):
        own_columns = columns | {"id": identity and f"{identity}-{number}"}
        text = json.dumps({"type": "Feature", "geometry": mapping(piece)})
        yield _outline_part(piece, is_detected, own_columns, text)


def _compact(item: Json) -> Json | tuple[Part, ...]:
    return tuple(_parts(item)) if item.get("type") == "Feature" else item


def _parse(text: str, source: str) -> Any:
    """The JSON value, in which each feature has become a tuple of parts."""
    errors = (ValueError, LookupError, TypeError, AttributeError, shapely.errors.ShapelyError)
    try:
        return json.loads(text, object_hook=_compact)
    except RecursionError:
        raise InputError(f"{source} is nested too deeply to be GeoJSON.") from None
    except (*errors, OverflowError) as error:
        raise InputError(
            f"{source} is not valid GeoJSON ({type(error).__name__}: {error})."
        ) from error


def _all_parts(content: Any, source: str) -> list[Part]:
    """From a collection, a bare list or a single feature."""
    features = content.get("features") if isinstance(content, dict) else content
    if isinstance(features, tuple):
        features = [features]
    if not isinstance(features, list) or not all(isinstance(item, tuple) for item in features):
        raise InputError(f"{source} holds neither GeoJSON features nor HoVer-Net's nuclei.")
    parts = [part for feature in features for part in feature]
    check_length(len(parts), source)
    return parts


def _is_nucleus(part: Part, has_marks: bool) -> bool:
    """Beside detections or points, outlined annotations are regions."""
    if part.kind == OUTLINED:
        return not has_marks and part.width <= MAX_NUCLEUS_PX
    return part.kind in (DETECTED, CLICKED)


def read_points(text: str, source: str) -> PointTable:
    """The nuclei of a GeoJSON file, or of HoVer-Net's JSON."""
    content = _parse(text, source)
    if isinstance(content, dict) and "nuc" in content:
        return hovernet.read_points(content, source)
    parts = _all_parts(content, source)
    has_marks = any(part.kind in (DETECTED, CLICKED) for part in parts)
    nuclei = [part for part in parts if _is_nucleus(part, has_marks)]
    left_out = Counter(part.kind for part in parts if not _is_nucleus(part, has_marks))

    records = [(part.x, part.y, part.kind, part.text, part.outline) for part in nuclei]
    rows = pd.DataFrame(records, columns=["x", "y", "kind", "feature", "outline"])
    rows["kind"] = rows.kind.replace(OUTLINED, DETECTED)
    columns = pd.DataFrame([part.columns for part in nuclei] or {"id": [], "class": []})
    rows["class"] = columns["class"]
    if columns.id.astype(bool).any():
        rows["id"] = columns.id
    if "image" in columns:
        rows["image"] = as_text(columns.image)
    extras = columns.drop(columns=["image", "id", "x", "y"], errors="ignore")
    return PointTable(source, rows, extras, tool="qupath", left_out=left_out)


def read_outlines(text: str, source: str) -> tuple[list[tuple[str, Any]], Counter[str]]:
    """The class and Shapely geometry of each outlined annotation, and a count of the rest."""
    parts = _all_parts(_parse(text, source), source)
    outlined = [part for part in parts if part.kind == OUTLINED]
    check_positions(np.reshape([(part.x, part.y) for part in outlined], (-1, 2)), source)
    names = {DETECTED: "detections", CLICKED: "points"}
    others = Counter(names.get(part.kind, part.kind) for part in parts if part.kind != OUTLINED)
    return [(part.columns["class"], outline_of(part.text)) for part in outlined], others
