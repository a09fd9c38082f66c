"""Writing nuclei as QuPath's detections."""

import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from PIL import ImageColor
from shapely.geometry import mapping, shape

from dvcnn_lib.apply.formats.geojson import GEOMETRY_KEYS, Json, measurements, repaired
from dvcnn_lib.apply.formats.tables import RESULT_COLUMNS
from dvcnn_lib.data.colours import colours

#: Properties of a given feature that ours replace.
REPLACED = ("object_type", "color", "colorRGB", "measurements", "metadata")


def _without_nulls(values: Json) -> Json:
    """QuPath rejects a whole file for one null."""
    return {name: value for name, value in values.items() if value is not None}


def _uuid(image: str, identity: str) -> str:
    """The id itself if it is a UUID, as QuPath demands, and else one made from it."""
    try:
        return str(uuid.UUID(identity))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{image}/{identity}"))


def _given_feature(text: str) -> Json:
    """The user's feature, without what QuPath would refuse."""
    item = _without_nulls(json.loads(text))
    for key in GEOMETRY_KEYS:
        if key in item and "Polygon" in item[key]["type"]:
            outline = shape(item[key])
            if not outline.is_valid:
                item[key] = mapping(repaired(outline))
    return item


def _properties(item: Json, classification: Json, probabilities: Json, own: Json) -> Json:
    """`own` has the user's id and columns. Without any, there is no `metadata` to upset 0.5."""
    given = _without_nulls(item.get("properties", {}))
    properties = {name: value for name, value in given.items() if name not in REPLACED}
    kept = {
        name: value
        for name, value in _without_nulls(measurements(given)).items()
        if name not in probabilities
    }
    metadata = {
        name: str(value)
        for name, value in own.items()
        if not _is_blank(value) and name not in properties and name not in kept
    }
    properties["objectType"] = "cell" if "nucleusGeometry" in item else "detection"
    properties["classification"] = classification
    properties["measurements"] = kept | probabilities
    if metadata:
        properties["metadata"] = metadata
    return properties


def _is_blank(value: Any) -> bool:
    return np.ndim(value) == 0 and (pd.isna(value) or value == "")


def _records(table: pd.DataFrame) -> Iterator[Json]:
    for values in zip(*(table[name].tolist() for name in table), strict=True):
        yield dict(zip(table.columns, values, strict=True))


def features(
    tables: Iterable[pd.DataFrame],
    given: pd.DataFrame | None,
    classes: list[str],
    origin: np.ndarray,
) -> Iterator[str]:
    """Each row of one image's prediction tables, as the text of a feature.

    `given` has the `feature` and `has_id` of given nuclei, by the tables' index. `origin` is
    QuPath's, in our coordinates.
    """
    rgb = {name: ImageColor.getrgb(colour) for name, colour in colours(classes).items()}
    left, top = origin.tolist()
    uses: Counter[str] = Counter()  # QuPath needs unique ids, and users' may repeat
    for table in tables:
        texts = [""] * len(table) if given is None else given.feature[table.index].tolist()
        have_ids = [False] * len(table) if given is None else given.has_id[table.index].tolist()
        for row, text, has_id in zip(_records(table), texts, have_ids, strict=True):
            image, identity, x, y, name = (row.pop(column) for column in RESULT_COLUMNS)
            probabilities = {f"p_{label}": row.pop(f"p_{label}") for label in classes}
            point = {"type": "Point", "coordinates": [round(x - left, 6), round(y - top, 6)]}
            item: Json = _given_feature(text) if text else {"geometry": point}

            identity = unique = str(identity)
            if given is not None:
                uses[identity] += 1
                unique = identity if uses[identity] == 1 else f"{identity}/{uses[identity]}"
            item["type"] = "Feature"
            item["id"] = _uuid(image, unique)
            own = {"id": identity} | row if has_id and identity != item["id"] else row
            classification = {"name": name, "color": rgb[name]}
            item["properties"] = _properties(item, classification, probabilities, own)
            yield json.dumps(item)
