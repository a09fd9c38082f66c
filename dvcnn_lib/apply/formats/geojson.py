"""QuPath's GeoJSON, in and out, and HoVer-Net's JSON."""

import json
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from PIL import ImageColor
from shapely.geometry import mapping, shape

from dvcnn_lib.apply.formats.points import Points
from dvcnn_lib.data.colours import colours
from dvcnn_lib.errors import InputError

Json = dict[str, Any]
_QUPATH_KEYS = {
    "objectType",
    "object_type",
    "classification",
    "measurements",
    "metadata",
    "color",
    "colorRGB",
    "isLocked",
}


class _Object(NamedTuple):
    """What we need of a feature. Holding the rest as text takes a tenth of the memory."""

    kind: str  # detection, point or annotation
    centres: list[tuple[float, float]]
    columns: Json
    text: str


def _class_name(properties: Json) -> str:
    value = properties.get("classification") or properties.get("class") or ""
    return (
        value.get("name") or ": ".join(value.get("names", []))
        if isinstance(value, dict)
        else str(value)
    )


def _measurements(properties: Json) -> Json:
    values = properties.get("measurements") or {}
    return {m["name"]: m["value"] for m in values} if isinstance(values, list) else values


def _compact(item: Json) -> Json | _Object:
    if item.get("type") != "Feature":
        return item
    properties, geometry = (
        item.get("properties") or {},
        item.get("nucleusGeometry") or item["geometry"],
    )
    identity = str(item.get("id", ""))
    old_type = identity.startswith("Path") and identity.endswith("Object")  # before QuPath 0.4
    kind = str(
        properties.get("objectType")
        or properties.get("object_type")
        or (identity if old_type else "")
    ).lower()
    if geometry["type"] in ("Point", "MultiPoint"):
        many = (
            geometry["coordinates"]
            if geometry["type"] == "MultiPoint"
            else [geometry["coordinates"]]
        )
        kind, centres = "point", [(float(p[0]), float(p[1])) for p in many]
    else:
        outline = shape(geometry)
        is_nucleus = "nucleusGeometry" in item or "detection" in kind or "cell" in kind
        kind = "detection" if is_nucleus else "annotation" if outline.area else "line"
        if not outline.is_valid:
            outline = _repaired(outline)
        centres = [outline.centroid.coords[0][:2]]
    columns = {"id": "" if old_type else identity}
    columns |= {
        k: v
        for k, v in properties.items()
        if k not in _QUPATH_KEYS and not isinstance(v, dict | list)
    }
    columns |= {k: v for k, v in _measurements(properties).items() if k.startswith("p_")}
    columns |= (properties.get("metadata") or {}) | {"class": _class_name(properties)}
    return _Object(kind, centres, columns, json.dumps(item))


def _repaired(outline: Any) -> Any:
    """An outline that does not cross itself, which QuPath would refuse."""
    repaired = shapely.make_valid(outline, method="structure", keep_collapsed=False)
    return outline.envelope.centroid if repaired.is_empty else repaired


def _parse(text: str, source: str) -> list[_Object] | Json:
    """The features of a collection, a bare list or a single feature; or HoVer-Net's dictionary."""
    try:
        content = json.loads(text, object_hook=_compact)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(
            f"{source} is not valid GeoJSON ({type(error).__name__}: {error})."
        ) from error
    if isinstance(content, dict) and "nuc" in content:
        return content
    objects = (
        [content]
        if isinstance(content, _Object)
        else content.get("features")
        if isinstance(content, dict)
        else content
    )
    if not isinstance(objects, list) or not all(isinstance(item, _Object) for item in objects):
        raise InputError(f"{source} holds neither GeoJSON features nor HoVer-Net's nuclei.")
    return objects


def _check_positions(table: pd.DataFrame, source: str) -> None:
    if not np.isfinite(table[["x", "y"]].to_numpy(float)).all():
        raise InputError(f"{source} has a position that is not a number.")


def _hovernet(content: Json, source: str) -> Points:
    rows = []
    try:
        for identity, nucleus in content["nuc"].items():
            x, y = nucleus["centroid"]
            ring = [[a + 0.5, b + 0.5] for a, b in nucleus.get("contour") or []]
            feature = json.dumps(
                {"geometry": {"type": "Polygon", "coordinates": [ring + ring[:1]]}}
            )
            kind = nucleus.get("type")
            rows.append(
                (
                    identity,
                    x + 0.5,
                    y + 0.5,
                    "" if kind is None else str(kind),
                    feature if len(ring) > 2 else "",
                )
            )
        magnification = float(content.get("mag") or 0) or None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source} is not HoVer-Net's JSON ({type(error).__name__}: {error})."
        ) from error
    table = pd.DataFrame(rows, columns=["id", "x", "y", "class", "feature"])
    _check_positions(table, source)
    return Points(source, table, table[["class"]], magnification=magnification)


def read_points(text: str, source: str) -> Points:
    """The nuclei of a file. Beside detections or points, outlined annotations are regions."""
    objects = _parse(text, source)
    if isinstance(objects, dict):
        return _hovernet(objects, source)
    kinds = {"detection", "point"} & {item.kind for item in objects} or {"annotation"}
    rows = []
    for item in objects:
        for n, (x, y) in enumerate(item.centres if item.kind in kinds else (), start=1):
            rows.append(item.columns | {"x": x, "y": y, "feature": item.text})
            if len(item.centres) > 1:  # each point becomes an object of its own
                rows[-1] |= {
                    "feature": "",
                    "id": item.columns["id"] and f"{item.columns['id']}-{n}",
                }
    frame = pd.DataFrame(rows, columns=None if rows else ["id", "x", "y", "class", "feature"])
    _check_positions(frame, source)
    own = [name for name in ("image", "id", "x", "y", "feature") if name in frame]
    table = frame[[*own, "class"]].drop(columns=[] if frame.id.astype(bool).any() else ["id"])
    return Points(source, table, frame.drop(columns=own), tool="qupath")


def read_region(text: str, source: str) -> Any:
    """The union of a file's outlined annotations, as a Shapely geometry."""
    objects = [
        item
        for item in _parse(text, source)
        if isinstance(item, _Object) and item.kind == "annotation"
    ]
    if not objects:
        raise InputError(f"{source} has no annotation with an area.")
    return shapely.union_all(
        [_repaired(shape(json.loads(item.text)["geometry"])) for item in objects]
    )


def move(feature: str, factor: float, offset: np.ndarray) -> str:
    """A feature with its outlines scaled, then shifted."""
    item = json.loads(feature)
    for key in {"geometry", "nucleusGeometry"} & item.keys():
        item[key] = mapping(shapely.transform(shape(item[key]), lambda xy: xy * factor + offset))
    return json.dumps(item)


def _uuid(image: str, identity: str) -> str:
    try:
        return str(uuid.UUID(identity))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{image}/{identity}"))


def features(
    nuclei: pd.DataFrame,
    outlines: list[str],
    classes: list[str],
    origin: np.ndarray,
    seen: dict[str, int],
) -> Iterator[str]:
    """Each row of a prediction table as a QuPath detection.

    `outlines` are in QuPath's coordinates. `seen` counts the ids of the file so far.
    """
    rgb = {name: ImageColor.getrgb(colour) for name, colour in colours(classes).items()}
    scores = [f"p_{name}" for name in classes]
    left, top = origin.tolist()
    for values, outline in zip(
        zip(*(nuclei[c].tolist() for c in nuclei), strict=True), outlines, strict=True
    ):
        row = dict(zip(nuclei.columns, values, strict=True))
        point = {
            "type": "Point",
            "coordinates": [round(row.pop("x") - left, 6), round(row.pop("y") - top, 6)],
        }
        item = json.loads(outline) if outline else {"geometry": point}
        for key in {"geometry", "nucleusGeometry"} & item.keys():
            if "Polygon" in item[key]["type"] and not (drawn := shape(item[key])).is_valid:
                item[key] = mapping(_repaired(drawn))
        old, name, identity = item.get("properties") or {}, row.pop("class"), str(row["id"])
        seen[identity] = seen.get(identity, 0) + 1  # QuPath needs unique ids; users' may repeat
        unique = identity if seen[identity] == 1 else f"{identity}/{seen[identity]}"
        item |= {"type": "Feature", "id": _uuid(row.pop("image"), unique)}
        item["properties"] = {
            k: v for k, v in old.items() if k not in ("object_type", "color", "colorRGB")
        } | {
            "objectType": "cell" if "nucleusGeometry" in item else "detection",
            "classification": {"name": name, "color": rgb[name]},
            "measurements": _measurements(old) | {key: row.pop(key) for key in scores},
            "metadata": {
                key: str(value) for key, value in row.items() if not pd.isna(value) and value != ""
            },
        }
        yield json.dumps(item)
