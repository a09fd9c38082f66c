"""HoVer-Net's JSON: `{"mag": 40, "nuc": {id: {"centroid", "contour", "type"}}}`."""

import json
from typing import Any

import pandas as pd

from dvcnn_lib.apply.formats.points import DETECTED, PIXEL_CENTRE, PointTable
from dvcnn_lib.errors import InputError


def _feature(contour: list[list[float]]) -> str:
    """An outline as GeoJSON text, or nothing if it encloses no area."""
    if len(contour) < 3:
        return ""
    ring = [[x + PIXEL_CENTRE, y + PIXEL_CENTRE] for x, y in [*contour, contour[0]]]
    return json.dumps({"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}})


def read_points(content: dict[str, Any], source: str) -> PointTable:
    """The nuclei of a parsed file."""
    records = []
    try:
        for identity, nucleus in content["nuc"].items():
            x, y = nucleus["centroid"]
            label = "" if nucleus.get("type") is None else str(nucleus["type"])
            outline = _feature(nucleus.get("contour") or [])
            records.append((identity, x + PIXEL_CENTRE, y + PIXEL_CENTRE, label, outline, DETECTED))
        magnification = float(content.get("mag") or 0) or None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source} is not HoVer-Net's JSON ({type(error).__name__}: {error})."
        ) from error
    rows = pd.DataFrame(records, columns=["id", "x", "y", "class", "feature", "kind"])
    return PointTable(source, rows, rows[["class"]], magnification=magnification)
